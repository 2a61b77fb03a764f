-- Made on first use, beside the journals. Amounts are in billionths, and times in milliseconds since 1970.
CREATE TABLE IF NOT EXISTS budget_accounts (
    account TEXT PRIMARY KEY,
    spent INTEGER NOT NULL,
    held INTEGER NOT NULL,
    low_under INTEGER,
    spent_under INTEGER,
    expires_at INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS budget_accounts_by_expiry ON budget_accounts (expires_at);

CREATE TABLE IF NOT EXISTS budget_holds (
    account TEXT NOT NULL REFERENCES budget_accounts ON DELETE CASCADE,
    id TEXT NOT NULL,
    amount INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    PRIMARY KEY (account, id)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS budget_holds_by_expiry ON budget_holds (account, expires_at);

CREATE TABLE IF NOT EXISTS budget_limits (owner TEXT PRIMARY KEY, amount INTEGER NOT NULL) WITHOUT ROWID;

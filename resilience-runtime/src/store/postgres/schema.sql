-- The tables of resilience-runtime's PostgreSQL store, format 1. The store makes them on first use if its role may.
-- Otherwise run this file once, with the application's search_path, and grant its role what it needs:
--
--   GRANT SELECT ON resilience_format TO app;
--   GRANT SELECT, INSERT, UPDATE, DELETE ON resilience_journals, resilience_entries, resilience_budget_accounts,
--       resilience_budget_holds, resilience_budget_limits TO app;
--
-- Times are milliseconds since 1970, amounts are billionths, and each bytea is UTF-8 text.

CREATE TABLE IF NOT EXISTS resilience_journals (
    prefix         text COLLATE "C" NOT NULL,
    id             text COLLATE "C" NOT NULL,
    tenant         bytea,
    function       bytea NOT NULL,
    key            bytea NOT NULL,
    fingerprint    text NOT NULL,
    status         text NOT NULL,
    awaiting_until bigint,          -- null unless the status is awaiting_approval
    length         bigint NOT NULL,
    token          text NOT NULL,
    lease_until    bigint,          -- null when released
    expires_at     bigint,          -- null while in doubt
    revision       bigint NOT NULL, -- grows with each write
    PRIMARY KEY (prefix, id)
);
CREATE INDEX IF NOT EXISTS resilience_journals_by_expiry ON resilience_journals (expires_at);
CREATE INDEX IF NOT EXISTS resilience_journals_awaiting ON resilience_journals (awaiting_until)
    WHERE awaiting_until IS NOT NULL;

CREATE TABLE IF NOT EXISTS resilience_entries (
    prefix   text COLLATE "C" NOT NULL,
    journal  text COLLATE "C" NOT NULL,
    position bigint NOT NULL,
    entry    bytea NOT NULL,
    PRIMARY KEY (prefix, journal, position),
    FOREIGN KEY (prefix, journal) REFERENCES resilience_journals ON DELETE CASCADE
);

CREATE TABLE IF NOT EXISTS resilience_budget_accounts (
    prefix      text COLLATE "C" NOT NULL,
    account     text COLLATE "C" NOT NULL,
    spent       bigint NOT NULL,
    held        bigint NOT NULL,
    low_under   bigint, -- the limits under which each alert was last raised
    spent_under bigint,
    expires_at  bigint NOT NULL,
    PRIMARY KEY (prefix, account)
);
CREATE INDEX IF NOT EXISTS resilience_budget_accounts_by_expiry ON resilience_budget_accounts (expires_at);

CREATE TABLE IF NOT EXISTS resilience_budget_holds (
    prefix     text COLLATE "C" NOT NULL,
    account    text COLLATE "C" NOT NULL,
    id         text COLLATE "C" NOT NULL,
    amount     bigint NOT NULL,
    expires_at bigint NOT NULL,
    PRIMARY KEY (prefix, account, id),
    FOREIGN KEY (prefix, account) REFERENCES resilience_budget_accounts ON DELETE CASCADE
);
CREATE INDEX IF NOT EXISTS resilience_budget_holds_by_expiry ON resilience_budget_holds (prefix, account, expires_at);

CREATE TABLE IF NOT EXISTS resilience_budget_limits (
    prefix text COLLATE "C" NOT NULL,
    owner  text COLLATE "C" NOT NULL,
    amount bigint NOT NULL,
    PRIMARY KEY (prefix, owner)
);

-- Last, since the store takes this table to mean that the others are there.
CREATE TABLE IF NOT EXISTS resilience_format (version bigint PRIMARY KEY);
INSERT INTO resilience_format SELECT 1 WHERE NOT EXISTS (SELECT FROM resilience_format);

-- Supabase grants each new table to the roles of its public HTTP API.
DO $$
DECLARE
    api_role name;
BEGIN
    FOR api_role IN SELECT rolname FROM pg_roles WHERE rolname IN ('anon', 'authenticated') AND rolname <> current_user
    LOOP
        EXECUTE format('REVOKE ALL ON resilience_format, resilience_journals, resilience_entries, '
            'resilience_budget_accounts, resilience_budget_holds, resilience_budget_limits FROM %I', api_role);
    END LOOP;
END
$$;

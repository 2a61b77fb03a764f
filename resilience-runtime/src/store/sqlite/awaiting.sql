-- The journals that have waited for approval. A row counts only while its journal's status says so.
CREATE TABLE IF NOT EXISTS awaiting (
    journal INTEGER PRIMARY KEY REFERENCES journals ON DELETE CASCADE,
    until   INTEGER NOT NULL
) STRICT;

CREATE INDEX IF NOT EXISTS awaiting_by_expiry ON awaiting (until);

CREATE TABLE journals (
    number      INTEGER PRIMARY KEY,
    id          TEXT NOT NULL UNIQUE,
    tenant      TEXT,
    function    TEXT NOT NULL,
    key         TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    status      TEXT NOT NULL,
    length      INTEGER NOT NULL,
    token       TEXT NOT NULL,
    lease_until INTEGER,
    expires_at  INTEGER
) STRICT;

CREATE INDEX journals_by_expiry ON journals (expires_at);

CREATE TABLE entries (
    journal  INTEGER NOT NULL REFERENCES journals ON DELETE CASCADE,
    position INTEGER NOT NULL,
    entry    TEXT NOT NULL,
    PRIMARY KEY (journal, position)
) STRICT;

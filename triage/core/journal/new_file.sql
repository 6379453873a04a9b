-- A new SQLite journal, as the migrations would make it. A new migration changes this file too, and a test compares them.
PRAGMA auto_vacuum=INCREMENTAL;
PRAGMA journal_mode=WAL;
BEGIN;

CREATE TABLE alembic_version (
    version_num VARCHAR(32) NOT NULL,
    CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO alembic_version VALUES ('0003');

CREATE TABLE events (
    id INTEGER NOT NULL,
    session_id TEXT NOT NULL,
    seq INTEGER NOT NULL,
    kind TEXT NOT NULL,
    body TEXT NOT NULL,
    hash TEXT NOT NULL,
    once TEXT,
    PRIMARY KEY (id),
    UNIQUE (session_id, seq),
    UNIQUE (once)
);
CREATE INDEX ix_events_kind ON events (kind);

CREATE TABLE tokens (
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    hash TEXT NOT NULL,
    created_at TEXT NOT NULL,
    PRIMARY KEY (name),
    UNIQUE (hash)
);

CREATE TABLE archived (
    session_id TEXT NOT NULL,
    events INTEGER NOT NULL,
    head_hash TEXT NOT NULL,
    last_id BIGINT NOT NULL,
    file TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    at TEXT NOT NULL,
    operator TEXT NOT NULL,
    remediations TEXT NOT NULL,
    signature TEXT NOT NULL,
    PRIMARY KEY (session_id)
);
CREATE INDEX ix_archived_last_id ON archived (last_id);

CREATE TRIGGER events_no_update BEFORE UPDATE ON events
BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END;

CREATE TRIGGER events_no_replace BEFORE INSERT ON events
WHEN EXISTS (SELECT 1 FROM events WHERE id = NEW.id OR once = NEW.once OR (session_id = NEW.session_id AND seq = NEW.seq))
BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END;

CREATE TRIGGER events_no_delete BEFORE DELETE ON events
WHEN NOT EXISTS (SELECT 1 FROM archived WHERE session_id = OLD.session_id AND events >= OLD.seq)
BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END;

CREATE TRIGGER archived_no_update BEFORE UPDATE ON archived
BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END;

CREATE TRIGGER archived_no_delete BEFORE DELETE ON archived
BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END;

CREATE TRIGGER archived_no_replace BEFORE INSERT ON archived
WHEN EXISTS (SELECT 1 FROM archived WHERE session_id = NEW.session_id OR rowid = NEW.rowid)
BEGIN SELECT RAISE(ABORT, 'the journal is append-only'); END;

COMMIT;

"""The two ways in which a SQLite journal comes to be, and the connections beneath it."""

import re
from contextlib import closing

import pytest

from tests.support.journal import finished, opened_app
from triage.core.journal.database import DatabaseError
from triage.core.journal.migrating import migrate_file
from triage.core.journal.schema import LATEST_REVISION, open_database
from triage.core.journal.sqlite import Sqlite


def described(database):
    with closing(database), database.transaction() as connection:
        statements = connection.column("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL")
        revisions = connection.column("SELECT version_num FROM alembic_version")
        return {re.sub(r"\s+", " ", sql) for sql in statements}, revisions, connection.scalar("PRAGMA journal_mode")


def test_a_new_file_is_what_the_migrations_would_make(tmp_path):
    migrate_file(migrated := Sqlite(tmp_path / "migrated.db"))
    new = described(open_database(tmp_path, None))
    assert new == described(migrated)
    assert new[1:] == ([LATEST_REVISION], "wal")


def test_a_transaction_that_fails_leaves_nothing(tmp_path):
    token = {"name": "ci", "role": "viewer", "hash": "a", "created_at": ""}
    with closing(open_database(tmp_path, None)) as database:
        with pytest.raises(DatabaseError, match="UNIQUE"), database.transaction() as connection:
            connection.insert("tokens", [token, token])
        with database.transaction() as connection:
            assert connection.run("SELECT * FROM tokens") == []


def test_a_read_that_is_left_halfway_hides_no_later_event(new_database):
    with opened_app() as app, opened_app() as other:
        session = finished(app)
        session.record(*[session.history[1].event] * 100)
        next(app.journal.verified(session.id))
        later = finished(other)
        assert app.journal.session_ids() == [session.id, later.id]
        assert list(app.journal.unverified([])) == []

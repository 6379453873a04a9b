"""Opens the database, and brings it up to date."""

from pathlib import Path

from triage.core.files import locked
from triage.core.journal.database import Database
from triage.core.journal.sqlite import Sqlite

LATEST_REVISION = "0003"


def open_database(home: Path, url: str | None) -> Database:
    with locked(home / "schema.lock"):
        return _open_postgres(url) if url else _open_sqlite(home / "journal.db")


def _open_sqlite(path: Path) -> Database:
    if not path.exists():
        path.touch(mode=0o600)
    database = Sqlite(path)
    with database.transaction() as connection:
        tables = connection.column("SELECT name FROM sqlite_master WHERE type = 'table'")
        if not tables:
            connection.driver.executescript(Path(__file__).with_name("new_file.sql").read_text())
            return database
        revision = "alembic_version" in tables and connection.scalar("SELECT version_num FROM alembic_version")
    if revision != LATEST_REVISION:
        from triage.core.journal.migrating import migrate_file

        migrate_file(database)
    return database


def _open_postgres(url: str) -> Database:
    from triage.core.journal.postgres import Postgres

    database = Postgres(url)
    with database.transaction() as connection:
        is_in_use = connection.scalar("SELECT to_regclass('alembic_version')")
        if not is_in_use or connection.scalar("SELECT version_num FROM alembic_version") != LATEST_REVISION:
            from triage.core.journal.migrating import migrate

            migrate(connection.driver)
    return database

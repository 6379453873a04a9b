"""The database, brought up to date when it is opened."""

import sqlite3
import time
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from triage.core.errors import JournalError, UsageError
from triage.core.extras import require_extra
from triage.core.files import locked
from triage.core.journal.packing import Body

LATEST_REVISION = "0003"
OUTAGE_SECONDS = 60

events = sa.Table(
    "events",
    sa.MetaData(),
    sa.Column("id", sa.BigInteger, primary_key=True),
    sa.Column("session_id", sa.Text),
    sa.Column("seq", sa.BigInteger),
    sa.Column("kind", sa.Text),
    sa.Column("body", Body),
    sa.Column("hash", sa.Text),
    sa.Column("once", sa.Text),
)
archived = sa.Table(
    "archived",
    sa.MetaData(),
    sa.Column("session_id", sa.Text),
    sa.Column("events", sa.BigInteger),
    sa.Column("head_hash", sa.Text),
    sa.Column("last_id", sa.BigInteger),
    *(sa.Column(name, sa.Text) for name in ("file", "sha256", "at", "operator", "remediations", "signature")),
)
tokens = sa.Table(
    "tokens", sa.MetaData(), *(sa.Column(name, sa.Text) for name in ("name", "role", "hash", "created_at"))
)
LINK_COLUMNS = (events.c.session_id, events.c.seq, events.c.kind, events.c.body, events.c.hash)


def open_database(home: Path, url: str | None) -> sa.Engine:
    with locked(home / "schema.lock"):
        engine = _postgres(url) if url else _sqlite(home / "journal.db")
        with engine.connect() as connection:
            if _revision(connection) != LATEST_REVISION:
                _migrate(connection)
    return engine


def _sqlite(path: Path) -> sa.Engine:
    if not path.exists():
        path.touch(mode=0o600)
    engine = sa.create_engine(
        sa.URL.create("sqlite", database=str(path)), connect_args={"timeout": 60}, max_overflow=-1
    )
    sa.event.listen(engine, "connect", _set_up_sqlite)
    return engine


def _set_up_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.execute("PRAGMA synchronous=FULL")
    connection.execute("PRAGMA journal_size_limit=8388608")  # or the log stays as long as it has ever been
    connection.text_factory = partial(str, encoding="utf-8", errors="replace")  # so a damaged row can be named


def _postgres(url: str) -> sa.Engine:
    require_extra("postgres", "psycopg", "procrastinate")
    import psycopg

    worked = False

    def connect() -> psycopg.Connection:
        """Once it has worked, it waits out a restart of the database."""
        nonlocal worked
        deadline = time.monotonic() + OUTAGE_SECONDS * worked
        while True:
            try:
                connection, worked = psycopg.connect(url, connect_timeout=10), True
                return connection
            except psycopg.ProgrammingError:  # its message may quote the password
                raise UsageError("TRIAGE_DATABASE_URL is not a PostgreSQL address. Correct it.") from None
            except psycopg.OperationalError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(0.3)

    return sa.create_engine("postgresql+psycopg://", creator=connect, pool_pre_ping=True, pool_size=3, max_overflow=-1)


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def _migrate(connection: sa.Connection) -> None:
    # Alembic is slow to import, and all but the first run can do without it.
    from alembic import command, config, util

    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA auto_vacuum=INCREMENTAL")  # it takes effect only in a new file
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        connection.exec_driver_sql("BEGIN")  # the driver opens no transaction for schema changes by itself
    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "triage.core.journal:migrations")
    try:
        command.upgrade(settings, "head")
    except util.CommandError as error:
        raise JournalError(f"The journal was written by a newer Triage ({error}). Upgrade to read it.") from error
    connection.commit()

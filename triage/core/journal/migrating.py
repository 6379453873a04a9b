"""Runs the migrations. Alembic is slow to import, so only a database that is behind loads this."""

import sqlalchemy as sa
from alembic import command, config, util

from triage.core.errors import JournalError
from triage.core.journal.database import DatabaseError
from triage.core.journal.sqlite import Sqlite


def migrate_file(database: Sqlite) -> None:
    engine = sa.create_engine("sqlite://", creator=database.connect, poolclass=sa.NullPool)
    try:
        with engine.begin() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            connection.exec_driver_sql("BEGIN")  # the driver opens no transaction for schema changes by itself
            migrate(connection)
    except sa.exc.DBAPIError as error:
        raise DatabaseError(error.orig) from error


def migrate(connection: sa.Connection) -> None:
    settings = config.Config(attributes={"connection": connection})
    settings.set_main_option("script_location", "triage.core.journal:migrations")
    try:
        command.upgrade(settings, "head")
    except util.CommandError as error:
        raise JournalError(f"The journal was written by a newer Triage ({error}). Upgrade to read it.") from error

"""Gives the room of deleted rows back to the filesystem. PostgreSQL's own vacuum sees to its tables."""

from triage.core.journal.sqlite import SqliteConnection
from triage.core.journal.store import Journal

_INCREMENTAL = 2
_WORTH_REWRITING = 0.1  # the share of a file that is free


def give_back(journal: Journal) -> None:
    """Its cost is that of the free pages. A file from an earlier release can only shrink by `rewrite_if_old`."""
    with journal.transaction() as connection:
        if not isinstance(connection, SqliteConnection):
            return
        # As a script, since the driver would stop a statement after its first page.
        connection.driver.executescript("PRAGMA incremental_vacuum")
        # Writers wait while the log is emptied, so a long reader is not waited for. The log then shrinks later.
        usual = connection.scalar("PRAGMA busy_timeout")
        connection.driver.executescript(
            f"PRAGMA busy_timeout=1000; PRAGMA wal_checkpoint(TRUNCATE); PRAGMA busy_timeout={usual}"
        )


def rewrite_if_old(journal: Journal) -> None:
    """Makes a file from an earlier release able to shrink in steps. It is copied once, while writers wait."""
    with journal.transaction() as connection:
        if not isinstance(connection, SqliteConnection):
            return
        mode, free, pages = (
            connection.scalar(f"PRAGMA {name}") for name in ("auto_vacuum", "freelist_count", "page_count")
        )
        if mode != _INCREMENTAL and free >= pages * _WORTH_REWRITING:
            connection.run(f"PRAGMA auto_vacuum={_INCREMENTAL}")
            connection.run("VACUUM")

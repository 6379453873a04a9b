"""The index's tables. They are in the journal's database but in no migration, since they can be dropped at any time."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager

from triage.core.journal.database import Connection

Transaction = Callable[[], AbstractContextManager[Connection]]

# Raise it when the tables, or what a row says of a session, change. It is part of every name, so releases that share
# a database each have an index of their own.
VERSION = 5
_PREFIX = f"index_v{VERSION}"

SESSIONS, REMEDIATIONS, BACKUPS = DERIVED = f"{_PREFIX}_sessions", f"{_PREFIX}_remediations", f"{_PREFIX}_backups"
CHANGES, SIGHTINGS, HOSTS = f"{_PREFIX}_changes", f"{_PREFIX}_sightings", f"{_PREFIX}_hosts"
TALLIES, TOTALS = f"{_PREFIX}_tallies", f"{_PREFIX}_totals"
# The sessions to read again. Triggers name any whose events or rows are changed or deleted, by whatever program.
STALE = f"{_PREFIX}_stale"
# The sessions whose sightings have been put off until someone asks about hosts.
UNSIGHTED = f"{_PREFIX}_unsighted"

_COLUMNS = {
    SESSIONS: (
        "session_id TEXT NOT NULL PRIMARY KEY",
        "number BIGINT",  # the id of its first event
        "attention BIGINT",  # the same, but higher than any other while it waits for a person
        "last_id BIGINT",  # of the last event that the index has taken in
        "last_hash TEXT",
        "host TEXT",  # in lower case
        "started DOUBLE PRECISION",
        "status TEXT",
        "waiting DOUBLE PRECISION",  # since when, for a person
        "outcome TEXT",
        "advice_id TEXT",
        "swept BOOLEAN",
        "finding_keys TEXT",  # each between line breaks
        "summary TEXT",  # as JSON
    ),
    REMEDIATIONS: ("session_id TEXT", "remediation_id TEXT"),
    BACKUPS: (
        "session_id TEXT",
        "host TEXT",
        "number BIGINT",  # its session's
        "place INTEGER",  # among that session's remediations
        "backup TEXT",  # as JSON
    ),
    CHANGES: (  # those that really ran
        "session_id TEXT",
        "host TEXT",
        "began DOUBLE PRECISION",
        "can_undo BOOLEAN",
        "change TEXT",  # as JSON
    ),
    TALLIES: ("session_id TEXT", "tally TEXT"),
    TOTALS: ("name TEXT NOT NULL PRIMARY KEY", "total BIGINT"),
    SIGHTINGS: (
        "session_id TEXT",
        "host TEXT",
        "position BIGINT",  # the id of its event
        "sighting TEXT",  # as JSON
        "folded BOOLEAN",  # whether the next column is up to date
        "standing TEXT",  # the host's after it, as JSON
    ),
    HOSTS: ("host TEXT NOT NULL PRIMARY KEY", "folded BOOLEAN", "standing TEXT"),  # after its last sighting
    STALE: ("session_id TEXT", "in_events BOOLEAN"),
    UNSIGHTED: ("session_id TEXT NOT NULL PRIMARY KEY",),
}
_ORDERS = {
    SESSIONS: (
        *("last_id", "number", "host, number", "status, number", "advice_id, number"),
        *("started, number", "host, started, number"),
        *("attention", "host, attention", "status, attention", "outcome, attention"),
        "status, waiting",
    ),
    REMEDIATIONS: ("session_id", "remediation_id"),
    BACKUPS: ("session_id", "number", "host, number"),
    CHANGES: ("session_id", "host, began", "host, can_undo, began"),
    TALLIES: ("session_id",),
    TOTALS: (),
    SIGHTINGS: ("session_id, host, position", "host, position", "host, folded, position"),
    HOSTS: ("folded",),
    STALE: ("session_id",),
    UNSIGHTED: (),
}
_TRIGGERS = {
    f"{_PREFIX}_after_{verb}_{table.removeprefix(f'{_PREFIX}_')}": (verb, table)
    for table in ("events", *DERIVED)
    for verb in ("update", "delete")
}
_SQLITE_OBJECTS = "SELECT name, type FROM sqlite_master WHERE type IN ('table', 'trigger')"
_POSTGRES_OBJECTS = (
    "SELECT tablename, 'table' FROM pg_tables WHERE schemaname = current_schema() UNION ALL "
    "SELECT tgname, 'trigger' FROM pg_trigger WHERE tgenabled = 'O' AND pg_table_is_visible(tgrelid) UNION ALL "
    "SELECT proname, 'function' FROM pg_proc WHERE proname ~ '^index_v' AND pg_function_is_visible(oid)"
)


def exist(connection: Connection) -> bool:
    """Without a trigger, a change to the events may have gone unnoticed."""
    return _objects(connection).keys() >= {*_COLUMNS, *_TRIGGERS}


def create_afresh(connection: Connection) -> None:
    """Also drops what earlier versions have left."""
    is_sqlite = connection.is_sqlite
    if is_sqlite:
        connection.run("BEGIN IMMEDIATE")  # the driver opens no transaction for schema changes by itself
    else:
        connection.run("SET LOCAL lock_timeout = '10s'")  # appends queue up behind it meanwhile
    for name, kind in _objects(connection).items():
        ours = re.fullmatch(r"index_v(\d+)_\w+", name)
        if ours and int(ours[1]) <= VERSION and (is_sqlite or kind != "trigger"):
            connection.run(f"DROP {kind} IF EXISTS {name} {'' if is_sqlite else 'CASCADE'}")
    for table, columns in _COLUMNS.items():
        connection.run(f"CREATE TABLE {table} ({', '.join(columns)})")
        for order in _ORDERS[table]:
            connection.run(f"CREATE INDEX {table}_by_{order.replace(', ', '_')} ON {table} ({order})")
    for name, (verb, table) in _TRIGGERS.items():
        _create_trigger(connection, name, verb, table)


def _create_trigger(connection: Connection, name: str, verb: str, table: str) -> None:
    in_events = table == "events"
    action = (
        f"INSERT INTO {STALE} SELECT OLD.session_id, {in_events} WHERE NOT EXISTS "
        f"(SELECT 1 FROM {STALE} WHERE session_id = OLD.session_id AND in_events = {in_events});"
    )
    trigger = f"CREATE TRIGGER {name} AFTER {verb} ON {table} FOR EACH ROW"
    if connection.is_sqlite:
        connection.run(f"{trigger} BEGIN {action} END")
        return
    connection.run(
        f"CREATE FUNCTION {name}_do() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {action} RETURN NULL; END $$"
    )
    connection.run(f"{trigger} EXECUTE FUNCTION {name}_do()")


def _objects(connection: Connection) -> dict[str, str]:
    query = _SQLITE_OBJECTS if connection.is_sqlite else _POSTGRES_OBJECTS
    return {name: kind for name, kind in connection.run(query)}  # noqa: C416

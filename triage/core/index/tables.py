"""The index's tables. They are in the journal's database but in no migration, since they can be dropped at any time."""

import re

import sqlalchemy as sa

# Raise it when the tables, or what a row says of a session, change. It is part of every name, so releases that share
# a database each have an index of their own.
VERSION = 1
_PREFIX = f"index_v{VERSION}"

_metadata = sa.MetaData()
_ORDERS = (
    *(("number",), ("host", "number"), ("status", "number"), ("advice_id", "number")),
    *(("started", "number"), ("host", "started", "number")),
    *(("attention",), ("host", "attention"), ("status", "attention"), ("outcome", "attention")),
)
sessions = sa.Table(
    f"{_PREFIX}_sessions",
    _metadata,
    sa.Column("session_id", sa.Text, primary_key=True),
    sa.Column("number", sa.BigInteger),  # the id of its first event
    sa.Column("attention", sa.BigInteger),  # the same, but higher than any other while it waits for a person
    sa.Column("last_id", sa.BigInteger, index=True),  # of the last event that the index has taken in
    sa.Column("last_hash", sa.Text),
    sa.Column("host", sa.Text),  # in lower case
    sa.Column("started", sa.Double),
    sa.Column("status", sa.Text),
    sa.Column("outcome", sa.Text),
    sa.Column("advice_id", sa.Text),
    sa.Column("swept", sa.Boolean),
    sa.Column("finding_keys", sa.Text),  # each between line breaks
    sa.Column("summary", sa.Text),  # as JSON
    *(sa.Index(f"{_PREFIX}_by_{'_'.join(columns)}", *columns) for columns in _ORDERS),
)
remediations = sa.Table(
    f"{_PREFIX}_remediations",
    _metadata,
    sa.Column("session_id", sa.Text, index=True),
    sa.Column("remediation_id", sa.Text, index=True),
)
backups = sa.Table(
    f"{_PREFIX}_backups",
    _metadata,
    sa.Column("session_id", sa.Text, index=True),
    sa.Column("host", sa.Text),
    sa.Column("number", sa.BigInteger, index=True),  # its session's
    sa.Column("place", sa.Integer),  # among that session's remediations
    sa.Column("backup", sa.Text),  # as JSON
    sa.Index(f"{_PREFIX}_backups_by_host", "host", "number"),
)
# The sessions to read again. Triggers name any whose events or rows are changed or deleted, by whatever program.
stale = sa.Table(
    f"{_PREFIX}_stale",
    _metadata,
    sa.Column("session_id", sa.Text, index=True),
    sa.Column("in_events", sa.Boolean),
)
DERIVED = (sessions, remediations, backups)

_TRIGGERS = {
    f"{_PREFIX}_after_{verb}_{table.removeprefix(f'{_PREFIX}_')}": (verb, table)
    for table in ("events", *(table.name for table in DERIVED))
    for verb in ("update", "delete")
}
_SQLITE_OBJECTS = "SELECT name, type FROM sqlite_master WHERE type IN ('table', 'trigger')"
_POSTGRES_OBJECTS = (
    "SELECT tablename, 'table' FROM pg_tables WHERE schemaname = current_schema() UNION ALL "
    "SELECT tgname, 'trigger' FROM pg_trigger WHERE tgenabled = 'O' AND pg_table_is_visible(tgrelid) UNION ALL "
    "SELECT proname, 'function' FROM pg_proc WHERE proname ~ '^index_v' AND pg_function_is_visible(oid)"
)


def exist(connection: sa.Connection) -> bool:
    """Without a trigger, a change to the events may have gone unnoticed."""
    return _objects(connection).keys() >= {*_metadata.tables, *_TRIGGERS}


def create_afresh(connection: sa.Connection) -> None:
    """Also drops what earlier versions have left."""
    is_sqlite = connection.dialect.name == "sqlite"
    if is_sqlite:
        connection.exec_driver_sql("BEGIN IMMEDIATE")  # the driver opens no transaction for schema changes by itself
    else:
        connection.exec_driver_sql("SET LOCAL lock_timeout = '10s'")  # appends queue up behind it meanwhile
    for name, kind in _objects(connection).items():
        ours = re.fullmatch(r"index_v(\d+)_\w+", name)
        if ours and int(ours[1]) <= VERSION and (is_sqlite or kind != "trigger"):
            connection.exec_driver_sql(f"DROP {kind} IF EXISTS {name} {'' if is_sqlite else 'CASCADE'}")
    _metadata.create_all(connection, checkfirst=False)
    for name, (verb, table) in _TRIGGERS.items():
        _create_trigger(connection, name, verb, table)


def _create_trigger(connection: sa.Connection, name: str, verb: str, table: str) -> None:
    in_events = table == "events"
    action = (
        f"INSERT INTO {stale.name} SELECT OLD.session_id, {in_events} WHERE NOT EXISTS "
        f"(SELECT 1 FROM {stale.name} WHERE session_id = OLD.session_id AND in_events = {in_events});"
    )
    trigger = f"CREATE TRIGGER {name} AFTER {verb} ON {table} FOR EACH ROW"
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql(f"{trigger} BEGIN {action} END")
        return
    connection.exec_driver_sql(
        f"CREATE FUNCTION {name}_do() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {action} RETURN NULL; END $$"
    )
    connection.exec_driver_sql(f"{trigger} EXECUTE FUNCTION {name}_do()")


def _objects(connection: sa.Connection) -> dict[str, str]:
    query = _SQLITE_OBJECTS if connection.dialect.name == "sqlite" else _POSTGRES_OBJECTS
    return {name: kind for name, kind in connection.exec_driver_sql(query)}  # noqa: C416

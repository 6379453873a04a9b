"""Installs Procrastinate's tables, or applies those of its own migrations that a database lacks.

Procrastinate records no version. So the last migration is noted as a comment on its table of jobs. Where that note is
missing or behind, the names and function bodies that each migration introduced show how far the database has come.
"""

import logging
import re
from pathlib import Path

import psycopg
from procrastinate.schema import SchemaManager
from psycopg import errors, sql

from triage.core.errors import JournalError

log = logging.getLogger("triage")
_NOTE = "Triage has migrated this through "
_NAMES = re.compile(
    r"\b(?:CREATE (?:OR REPLACE |UNIQUE )?(?:TABLE|FUNCTION|INDEX|TRIGGER|TYPE)|ADD (?:COLUMN|VALUE)|RENAME TO)"
    r" (?:IF NOT EXISTS )?'?(\w+)",
    re.IGNORECASE,
)
_BODIES = re.compile(r"(\$\w*\$)(.*?)\1", re.DOTALL)
_ALREADY_DONE = (errors.UndefinedColumn, errors.UndefinedFunction, errors.UndefinedObject, errors.DuplicateFunction)
_FUNCTIONS = "SELECT proname, prosrc FROM pg_proc WHERE proname ~ '^procrastinate_' AND pg_function_is_visible(oid)"
_OTHER_NAMES = """
    WITH tables AS (SELECT oid, relname FROM pg_class WHERE relname ~ 'procrastinate_' AND pg_table_is_visible(oid)),
         types AS (SELECT oid, typname FROM pg_type WHERE typname ~ '^procrastinate_' AND pg_type_is_visible(oid))
    SELECT relname FROM tables UNION SELECT typname FROM types
    UNION SELECT attname FROM pg_attribute WHERE attrelid = 'procrastinate_jobs'::regclass AND NOT attisdropped
    UNION SELECT tgname FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM tables) AND NOT tgisinternal
    UNION SELECT enumlabel FROM pg_enum WHERE enumtypid IN (SELECT oid FROM types)
"""


def bring_up_to_date(conninfo: str) -> list[str]:
    """Returns the migrations that it applied. Each is applied with its note, or not at all."""
    files = sorted(Path(SchemaManager.get_migrations_path()).glob("*.sql"))
    migrations = {file.name: file.read_text(encoding="utf-8") for file in files}
    with psycopg.connect(conninfo, autocommit=True) as connection:
        connection.execute("SELECT pg_advisory_lock(hashtext('triage queue schema'))")  # it ends with the connection
        if connection.execute("SELECT to_regclass('procrastinate_jobs')").fetchone() == (None,):
            _apply(connection, SchemaManager.get_schema(), files[-1].name)
            return []
        applied: list[str] = []
        for name, leaves_a_sign in _missing(connection, migrations).items():
            # One that only drops things, and finds them gone, may have been the last before any note was made.
            if _apply(connection, migrations[name], name, may_be_done=not (applied or leaves_a_sign)):
                log.warning("Applied Procrastinate's migration %s.", name)
                applied.append(name)
        return applied


def _missing(connection: psycopg.Connection, migrations: dict[str, str]) -> dict[str, bool]:
    """In order, each with whether the database would show that it had been applied."""
    functions = connection.execute(_FUNCTIONS).fetchall()
    names = {name for (name,) in connection.execute(_OTHER_NAMES)} | {name for name, _ in functions}
    present = names | {_squeezed(body) for _, body in functions}
    (comment,) = connection.execute("SELECT obj_description('procrastinate_jobs'::regclass, 'pg_class')").fetchall()[0]
    reached = comment.removeprefix(_NOTE) if comment and comment.startswith(_NOTE) else ""
    known: set[str] = set()
    leaves_a_sign = {}
    for name, script in migrations.items():
        introduced = _signs_of(script) - known
        known |= {*introduced, *re.findall(r"\w+", script)}
        leaves_a_sign[name] = bool(introduced)
        if introduced & present:
            reached = max(reached, name)
    is_newer = any(re.search(r"_v\d+$", name) and name not in known for name, _ in functions)
    return {} if is_newer else {name: leaves_a_sign[name] for name in migrations if name > reached}


def _signs_of(script: str) -> set[str]:
    names = _NAMES.findall(" ".join(re.sub(r"--.*", "", script).split()))
    return {*map(str.lower, names), *(_squeezed(body) for _, body in _BODIES.findall(script))}


def _squeezed(body: str) -> str:
    return "".join(re.sub(r"--.*", "", body).split())


def _apply(connection: psycopg.Connection, script: str, name: str, *, may_be_done: bool = False) -> bool:
    try:
        with connection.transaction():
            connection.execute(script.encode())
            connection.execute(sql.SQL("COMMENT ON TABLE procrastinate_jobs IS {}").format(_NOTE + name))
    except psycopg.Error as error:
        if may_be_done and isinstance(error, _ALREADY_DONE):
            return False
        why = str(error).partition("\n")[0]
        raise JournalError(
            f"The queue's tables cannot be brought up to Procrastinate's {name}: {why}. That step changed nothing. "
            "Check that the user in TRIAGE_DATABASE_URL owns them, and start again."
        ) from error
    return True

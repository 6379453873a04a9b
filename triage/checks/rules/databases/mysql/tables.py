"""Tables that are damaged or cannot be opened, and those that have run out of ids."""

import re

from triage.checks.engine import Cause, Reading
from triage.checks.facts.mysql_rows import Table
from triage.checks.repairs.mysql import identifier, no_longer_lists
from triage.checks.rulebook.databases import DB_CORRUPT, DB_SCHEMA, DB_WRAPAROUND
from triage.checks.rules.databases.mysql.inside import Inside
from triage.core.models import Impact
from triage.core.regex import Regex

_DAMAGED = Regex(r"(?i)crashed|corrupt|Incorrect (?:key )?file|Incorrect information|try to repair|checksum")
SMALL_TABLE = 2**28  # bytes; it is copied in seconds
_BUSY = Regex(r"Lock wait timeout|interrupted|being modified by concurrent DDL")


def examine(inside: Inside) -> Reading[None]:
    if any(session.waits_for_a_table for session in inside.sessions):  # the query could only join the queue
        inside.case.unchecked(f"the tables of {inside.server.name}", "some are locked just now. Look again later.")
        return
    tables = (yield from inside.server.ask(Table)).seen
    shut = [table for table in tables if table.error and not _BUSY.search(table.error)]
    inside.report(DB_CORRUPT, [_unopened(table) for table in shut if _DAMAGED.search(table.error)])
    inside.report(DB_SCHEMA, [_unopened(table) for table in shut if not _DAMAGED.search(table.error)])
    counted = sorted((own for own in tables if own.next_id and own.last_id), key=lambda own: own.last_id - own.next_id)
    is_at_the_end = any(table.next_id >= table.last_id for table in counted)
    inside.report(
        DB_WRAPAROUND, [_out_of_ids(inside, table) for table in counted], Impact.SERVICE_DOWN if is_at_the_end else None
    )


def _unopened(table: Table) -> Cause:
    advice = "" if _DAMAGED.search(table.error) else "See to its files and their owner, or restore it from a backup."
    return Cause(f'the table {table.name} cannot be opened: "{table.error}"', table.evidence, advice)


def _out_of_ids(inside: Inside, table: Table) -> Cause:
    summary = (
        f"the AUTO_INCREMENT column {table.name}.{table.column} is at {table.next_id}, "
        f"and {table.type} ends at {table.last_id}"
    )
    advice = (
        f"Run `ALTER TABLE {table.name} MODIFY {table.column} BIGINT UNSIGNED NOT NULL AUTO_INCREMENT`, and widen the "
        "columns that refer to it. That copies the table, and holds up its writes meanwhile."
    )
    cause = Cause(summary, table.evidence, advice)
    is_quick = table.stands_alone and table.size < SMALL_TABLE and table.next_id >= table.last_id
    # A replica must get the change from its source.
    if not is_quick or inside.channels.whole or not re.fullmatch(r"\w+\.\w+ \w+", f"{table.name} {table.column}"):
        return cause
    name = ".".join(map(identifier, table.name.split(".")))
    wide = "BIGINT UNSIGNED" if "unsigned" in table.type else "BIGINT"
    change = f"ALTER TABLE {name} MODIFY {identifier(table.column)} {wide} NOT NULL AUTO_INCREMENT"
    return cause.mended(
        f"Widen {table.name}.{table.column} to {wide}",
        inside.server.running(f"SET SESSION lock_wait_timeout = 5; {change}"),
        verify=no_longer_lists(inside.server, Table, table.name),
        effect="Ids go on from where they are. A client that keeps them in fewer bits must be changed too.",
        undo="It cannot be narrowed again once a larger id has been given out.",
    )

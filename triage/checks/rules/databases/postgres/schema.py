"""Ids that run out or collide, indexes that cannot be used, and pages that fail their checksum."""

import re

from triage.checks.engine import Cause, Reading, together
from triage.checks.facts.postgres_log import Entry
from triage.checks.facts.postgres_rows import (
    Counter,
    Database,
    InvalidIndex,
    KeyCounter,
    Prepared,
    PublishedTable,
    Session,
    Slot,
)
from triage.checks.repairs.postgres import PATIENTLY, literal, no_longer_lists, shows, sql
from triage.checks.rulebook.databases import DB_CORRUPT, DB_REFUSES_WRITES, DB_SCHEMA, DB_WRAPAROUND
from triage.checks.rules.databases.postgres.inside import MOST_DATABASES, Inside
from triage.core.models import Impact
from triage.core.regex import Regex
from triage.core.text import plural

# These three are the defaults of check_postgres.
_OLD_IDS = 1_300_000_000
_NEAR_ITS_END, _AT_ITS_END = 0.85, 0.95
_SMALL_TABLE = 2**28  # bytes; it is rewritten in seconds
_ENDS = {"smallint": 2**15 - 1, "integer": 2**31 - 1}
_NO_IDENTITY = Regex(r'cannot (?:update|delete from) table "([^"]++)" because it does not have a replica identity')
_DUPLICATE = Regex(r'duplicate key value violates unique constraint "([^"]++)"')


def examine(inside: Inside) -> Reading[None]:
    inside.report(DB_CORRUPT, [_damaged(own) for own in inside.databases.values() if own.checksum_failures])
    old = [own for own in inside.databases.values() if max(own.xid_age, own.multixact_age) >= _OLD_IDS]
    if old:
        oldest = max(old, key=lambda database: max(database.xid_age, database.multixact_age))
        inside.report(DB_WRAPAROUND, [(yield from _wraparound(inside, oldest))])
    names = inside.open_databases
    if unread := names[MOST_DATABASES:]:
        why = f"only the {MOST_DATABASES} busiest were entered, which leaves {plural(len(unread), 'database')}."
        inside.case.unchecked(f"sequences, indexes and policies in {inside.cluster.name}", why)
    yield from _sequences(inside, names[:MOST_DATABASES])
    yield from _indexes(inside, names[:MOST_DATABASES])
    yield from _collisions(inside)
    yield from _unidentified(inside)


def _damaged(database: Database) -> Cause:
    failures = plural(database.checksum_failures, "checksum failure")
    return Cause(f"the database {database.name} has had {failures}, the last within a week", database.evidence)


def _wraparound(inside: Inside, database: Database) -> Reading[Cause]:
    kind = "transaction" if database.xid_age >= database.multixact_age else "multixact"
    age = max(database.xid_age, database.multixact_age)
    summary = f"the database {database.name} has used {age:,} of the 2.1 billion {kind} ids before wraparound"
    prepared, slots = (yield from inside.cluster.ask(Prepared)).seen, (yield from inside.cluster.ask(Slot)).seen
    transactions: list[Session | Prepared] = [*inside.sessions, *prepared]
    holders = [str(row) for row in transactions if row.xid_age > age / 2]
    holders += [f"the replication slot {slot.name}" for slot in slots if slot.xid_age > age / 2]
    holders += [str(setting) for setting in inside.set_to("autovacuum") if not setting.is_on]
    detail = f"Vacuum is held back by {'; '.join(holders[:3])}." if holders else ""
    advice = "End whatever holds vacuum back. Then run `vacuumdb --all`, without --full, as the superuser."
    for slot in [slot for slot in slots if slot.xid_age > age / 2][:1]:
        advice += (
            f" If the slot's consumer cannot catch up, `SELECT pg_drop_replication_slot({literal(slot.name)})` ends "
            "its hold, and loses every change that the consumer has not read."
        )
    return Cause(summary, database.evidence, advice, detail)


def _sequences(inside: Inside, databases: list[str]) -> Reading[None]:
    answers = yield from together(inside.cluster.ask(Counter, database) for database in databases)
    causes, fullest = [], 0.0
    for database, counters in zip(databases, answers, strict=True):
        if unread := sum(not counter.is_read for counter in counters.seen):
            inside.case.unchecked(
                f"sequences in {database}", f"there are too many to lock, and {unread:,} went unread."
            )
        for counter in sorted(counters.seen, key=_used, reverse=True):
            if counter.is_read and _used(counter) >= _NEAR_ITS_END:
                causes.append(_running_out(inside, database, counter))
                fullest = max(fullest, _used(counter))
    impact = Impact.FAILURE_IMMINENT if fullest >= _AT_ITS_END else Impact.DEGRADED
    inside.report(DB_WRAPAROUND, causes, Impact.SERVICE_DOWN if fullest >= 1 else impact)


def _used(counter: Counter) -> float:
    return (counter.last - counter.least) / max(counter.most - counter.least, 1)


def _running_out(inside: Inside, database: str, counter: Counter) -> Cause:
    summary = f"the sequence {counter.name} in {database} is at {counter.last:,}, and its maximum is {counter.most:,}"
    steps = [f"ALTER SEQUENCE {counter.name} AS bigint NO MAXVALUE"]
    advice = f"In {database}, run `{steps[0]}`"
    if is_narrow := counter.most == _ENDS.get(counter.column_type):
        steps.insert(0, f"ALTER TABLE {counter.table} ALTER COLUMN {counter.column} TYPE bigint")
        advice += (
            f" and `{steps[0]}`, which locks the table while it is rewritten. Widen the columns that refer to it too"
        )
    detail = f"It numbers {counter.table}.{counter.column}, of type {counter.column_type}." if counter.table else ""
    cause = Cause(summary, counter.evidence, f"{advice}.", detail)
    # A MAXVALUE that is not a type's own end may be a range that was agreed on.
    is_quick = counter.stands_alone and counter.table_size < _SMALL_TABLE and _used(counter) >= 1
    if not (is_quick if is_narrow else counter.column_type == "bigint" and counter.most in _ENDS.values()):
        return cause
    return cause.mended(
        f"Widen {counter.name}{' and its column' if is_narrow else ''} to bigint",
        sql(inside.cluster, "SET lock_timeout = '5s'", "; ".join(steps), database=database),
        verify=no_longer_lists(inside.cluster, Counter, database, counter.name),
        effect="Ids go on from where they are. A client that keeps them in 32 bits must be changed too.",
        undo="It cannot be narrowed again once a larger id has been given out.",
    )


def _indexes(inside: Inside, databases: list[str]) -> Reading[None]:
    if inside.server.is_standby:  # it cannot tell one that the primary is building
        return
    answers = yield from together(inside.cluster.ask(InvalidIndex, database) for database in databases)
    causes = [
        _invalid(inside, name, index) for name, found in zip(databases, answers, strict=True) for index in found.seen
    ]
    inside.report(DB_SCHEMA, causes)


def _invalid(inside: Inside, database: str, index: InvalidIndex) -> Cause:
    rebuild = f"REINDEX INDEX CONCURRENTLY {index.name}"
    advice = f"In {database}, run `{rebuild}`, or drop it if it is a leftover."
    detail = "No query uses it, as after a CREATE INDEX CONCURRENTLY that failed."
    if index.is_unique:
        detail += " It is unique, so duplicate rows may be why."
    cause = Cause(f"the index {index.name} on {index.table} in {database} is invalid", index.evidence, advice, detail)
    if index.is_unique or re.search(r"_cc(?:new|old)\d*\"?$", index.name):  # a rebuild that fails leaves one more
        return cause
    return cause.mended(
        f"Build the index {index.name} again",
        sql(inside.cluster, PATIENTLY, rebuild, database=database),
        verify=no_longer_lists(inside.cluster, InvalidIndex, database, index.name),
        effect="Queries use it again. Reads and writes go on while it is built.",
        undo=f"No row changes. `DROP INDEX CONCURRENTLY {index.name}` removes it.",
    )


def _unidentified(inside: Inside) -> Reading[None]:
    """A table with no key takes no update once it is published."""
    refused: dict[str, dict[str, Entry]] = {}
    for entry in inside.logged(_NO_IDENTITY.pattern):
        for database in inside.meant_by(entry):
            refused.setdefault(database, {})[_NO_IDENTITY.findall(entry.text)[0]] = entry
    answers = yield from together(inside.cluster.ask(PublishedTable, database) for database in refused)
    causes = [
        _without_identity(inside, database, table).citing(*refused[database][table.name].line.evidence)
        for database, tables in zip(refused, answers, strict=True)
        for table in tables.seen
        if table.name in refused[database] and not table.has_identity
    ]
    inside.report(DB_REFUSES_WRITES, causes)


def _without_identity(inside: Inside, database: str, table: PublishedTable) -> Cause:
    alter, cluster = f"ALTER TABLE {table.full_name} REPLICA IDENTITY", inside.cluster
    summary = f"the table {table.full_name} has no replica identity, and is in the publication {table.publications}"
    advice = f"In {database}, give it a primary key, or run `{alter} FULL`. To drop the publication would end its feed."
    return Cause(summary, table.evidence, advice, "So every UPDATE and DELETE on it is refused.").mended(
        f"Let whole rows identify those of {table.full_name}",
        sql(cluster, "SET lock_timeout = '5s'", f"{alter} FULL", database=database),
        verify=shows(cluster, PublishedTable, database, full_name=table.full_name, has_identity=True),
        effect="Its changes are taken and published. They need more WAL than with a primary key.",
        undo_commands=[sql(cluster, f"{alter} {'DEFAULT' if table.is_default else 'NOTHING'}", database=database)],
    )


def _collisions(inside: Inside) -> Reading[None]:
    """As after rows were loaded with their ids."""
    violated: dict[str, set[str]] = {}
    for entry in inside.logged(_DUPLICATE.pattern):
        for database in inside.meant_by(entry):
            violated.setdefault(database, set()).update(_DUPLICATE.findall(entry.text))
    answers = yield from together(inside.cluster.ask(KeyCounter, database) for database in violated)
    causes = [
        _overtaken(inside, database, counter)
        for database, counters in zip(violated, answers, strict=True)
        for counter in counters.seen
        if counter.is_overtaken and counter.index in violated[database]
    ]
    inside.report(DB_SCHEMA, causes, Impact.SERVICE_DOWN)


def _overtaken(inside: Inside, database: str, counter: KeyCounter) -> Cause:
    name, cluster = literal(counter.name), inside.cluster
    summary = f"the sequence {counter.name} in {database} is behind the ids in {counter.table}.{counter.column}"
    highest = f"greatest(max({counter.column}), (SELECT last_value FROM {counter.name}))"
    advance = f"SELECT setval({name}, {highest}) > 0 AS done FROM ONLY {counter.table}"
    detail = f"Inserts fail with a duplicate key in {counter.index}."
    return Cause(summary, counter.evidence, f"In {database}, run `{advance}`.", detail).mended(
        f"Move {counter.name} past the highest id",
        sql(cluster, advance, database=database),
        verify=shows(cluster, KeyCounter, database, name=counter.name, is_overtaken=False),
        undo="Set the sequence back, after which inserts collide again.",
        undo_commands=[sql(cluster, f"SELECT setval({name}, {counter.last or counter.start})", database=database)],
    )

"""Row security that lets no row through for a role. A read then finds nothing, and no error is logged."""

from triage.checks.engine import Cause, Reading, together
from triage.checks.facts.postgres_rows import GuardedTable
from triage.checks.repairs.postgres import identifier
from triage.checks.rulebook.databases import DB_SCHEMA
from triage.checks.rules.databases.postgres.inside import MOST_DATABASES, Inside
from triage.core.models import Impact
from triage.core.regex import Regex

_VIOLATION = Regex(r'new row violates row-level security policy for table "([^"]++)"')


def examine(inside: Inside) -> Reading[None]:
    names = inside.open_databases[:MOST_DATABASES]
    answers = yield from together(inside.cluster.ask(GuardedTable, database) for database in names)
    refused = {(entry.role, _VIOLATION.findall(entry.text)[0]) for entry in inside.logged(_VIOLATION.pattern)}
    connected = {(session.role, session.database) for session in inside.sessions}
    in_use, idle = [], []
    for database, tables in zip(names, answers, strict=True):
        for table in tables.seen:
            is_blind = "SELECT" in table.barred
            is_refused = "INSERT" in table.barred and (table.role, table.name) in refused
            is_granted = table.is_owner or table.is_named_in_a_grant
            is_an_application = inside.databases[database].owner == table.role or (table.role, database) in connected
            if is_refused or (is_blind and is_granted and is_an_application):
                in_use.append(_without_a_policy(database, table))
            elif is_blind and table.is_named_in_a_grant and inside.case.symptom:
                idle.append(_without_a_policy(database, table))
    inside.report(DB_SCHEMA, in_use or idle, Impact.SERVICE_DOWN if in_use else None)


def _without_a_policy(database: str, table: GuardedTable) -> Cause:
    """Which rows a role should see is for a person to say."""
    summary = (
        f"row-level security is on for {table.full_name} in {database}, "
        f"and no policy lets the role {table.role} {', '.join(table.barred)} any row"
    )
    detail = "The rows are still there: reads skip them with no error, and inserts are refused."
    if table.is_owner:
        detail += " FORCE ROW LEVEL SECURITY makes that hold for the table's owner too."
    policy = identifier(f"{table.role}_all")
    advice = (
        f"If that role should have every row, run `CREATE POLICY {policy} ON {table.full_name} "
        f"TO {identifier(table.role)} USING (true)` in {database}; if not, give a narrower condition. To disable row "
        "security would show every row to every role with a grant."
    )
    return Cause(summary, table.evidence, advice, detail)

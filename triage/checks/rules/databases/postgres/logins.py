"""Clients that are turned away at the door: by their role, their database, pg_hba.conf or their password."""

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import takewhile

from triage.checks.engine import Cause, Reading
from triage.checks.facts.postgres_rows import Database, Role
from triage.checks.facts.store_clients import Heard, heard_about
from triage.checks.repairs.postgres import altered, identifier, literal, shows
from triage.checks.rulebook.applications import APP_DEPENDENCY
from triage.checks.rulebook.databases import DB_LOGIN
from triage.checks.rules.databases.postgres import hba
from triage.checks.rules.databases.postgres.inside import AGAIN, Inside
from triage.core.models import Impact
from triage.core.regex import Regex
from triage.core.text import plural

_BY_METHOD = Regex(r'(?P<method>\w++) authentication failed for user "(?P<role>[^"]*+)"')
_MATCHED = Regex(
    r'Connection matched (?:file "(?P<file>[^"]++)"|pg_hba\.conf) line (?P<line>\d++)(?:: ")?(?P<words>[^"#]*+)'
)
_GRACE = timedelta(days=90)
_OFTEN = 5  # failures of a role that may be a person's


def examine(inside: Inside) -> Reading[None]:
    failures: dict[str, list[int]] = {}
    for position, entry in enumerate(inside.log):
        if entry.level == "FATAL" and (failed := _BY_METHOD.match(entry.text)):
            failures.setdefault(failed["role"], []).append(position)
    if any(role.name in failures and not role.has_expired for role in inside.roles.values()):
        failures = _without_restarted_clients(inside, failures, (yield from heard_about(inside.cluster.service)))
    causes = [_shut_out(inside, role, failures.get(role.name, [])) for role in inside.roles.values()]
    causes += [_closed(inside, database) for database in inside.databases.values() if not database.is_open]
    causes += yield from hba.refusals(inside)
    if turned_away := [cause for cause in causes if cause]:
        inside.report(DB_LOGIN, turned_away)
    else:
        inside.report(DB_LOGIN, _barred_in_silence(inside), Impact.DEGRADED)


def _without_restarted_clients(inside: Inside, failures: dict[str, list[int]], heard: Heard) -> dict[str, list[int]]:
    """A client here that has restarted since the last refusal may have the right password now."""
    told = heard.from_clients(r"password authentication failed for user \W{1,2}(?P<role>[\w.-]++)")
    restarted = {said.found["role"]: heard.running_for[said.service] for said in told}
    lapsed = {role.name for role in inside.roles.values() if role.has_expired}
    return {
        role: positions
        for role, positions in failures.items()
        if role in lapsed or inside.log[positions[-1]].line.age <= restarted.get(role, math.inf) + 2
    }


def _shut_out(inside: Inside, role: Role, failures: Sequence[int]) -> Cause | None:
    if not role.may_log_in:
        refusals = inside.logged(f'role "{re.escape(role.name)}" is not permitted to log in')
        return _may_not_log_in(inside, role).citing(*refusals[-1].line.evidence) if refusals else None
    if not failures:
        return None
    last = inside.log[failures[-1]]
    if role.has_expired:
        return _expired(inside, role).citing(*last.line.evidence)
    return _not_authenticated(inside, role, failures)


def _may_not_log_in(inside: Inside, role: Role) -> Cause:
    alter = f"ALTER ROLE {identifier(role.name)}"
    advice = f"Unless it was shut out on purpose, run `{alter} LOGIN`."
    cause = Cause(f"the role {role.name} is NOLOGIN, so it is not permitted to log in", role.evidence, advice)
    if role.is_superuser or not inside.owns_a_database(role.name):
        return cause
    verify = shows(inside.cluster, Role, name=role.name, may_log_in=True)
    title = f"Let the role {role.name} log in again"
    return altered(cause, inside.cluster, title, f"{alter} LOGIN", undo=f"{alter} NOLOGIN", verify=verify)


def _expired(inside: Inside, role: Role) -> Cause:
    alter = f"ALTER ROLE {identifier(role.name)} VALID UNTIL"
    until = f"{datetime.fromtimestamp(inside.server.now, UTC) + _GRACE:%Y-%m-%d}"
    summary = f"the password of the role {role.name} has expired (VALID UNTIL {role.valid_until})"
    cause = Cause(summary, role.evidence, f"Give it a new password, or run `{alter} '{until}'`.")
    if role.is_superuser or not inside.owns_a_database(role.name):
        return cause
    verify = shows(inside.cluster, Role, name=role.name, may_log_in=True, has_expired=False)
    title = f"Keep the password of {role.name} valid until {until}, which leaves time to change it"
    undo = f"{alter} {literal(role.valid_until)}"
    return altered(cause, inside.cluster, title, f"{alter} '{until}'", undo=undo, verify=verify)


def _not_authenticated(inside: Inside, role: Role, failures: Sequence[int]) -> Cause | None:
    """A person mistypes now and then, and strangers guess at the superuser."""
    last = inside.log[failures[-1]]
    following = inside.log[failures[-1] + 1 : failures[-1] + 3]
    details = [entry for entry in following if entry.level == "DETAIL" or "Connection matched" in entry.text]
    said = " ".join(entry.text.strip() for entry in details)
    attempts = inside.attempts(len(failures))
    if role.is_superuser or attempts < (AGAIN if inside.owns_a_database(role.name) else _OFTEN):
        return None
    got_in_since = any(session.role == role.name and session.age < last.line.age for session in inside.sessions)
    is_about_the_rule = not last.text.startswith("password")
    if got_in_since or "has an expired password" in said or (is_about_the_rule and inside.has_reloaded_since(last)):
        return None
    detail = f"It has failed {plural(attempts, 'time')} lately."
    summary = last.text
    if rule := _MATCHED.search(said):
        words = " ".join(takewhile(lambda word: "=" not in word, rule["words"].split()))  # an option may be a secret
        place = f"{rule['file'] or 'pg_hba.conf'} line {rule['line']}"
        detail += f" The method is chosen by {place}, `{words}`, since the first line that fits decides."
        summary += f", by {place}" if is_about_the_rule else ""
    if reason := re.search(r"User \S++ (?:has no password assigned|does not have a valid SCRAM \w++)", said):
        detail += f" The server adds: {reason[0]}."
    advice = f"Give the client the password that {role.name} has now, or set it anew with psql's `\\password`."
    if is_about_the_rule:
        advice = (
            f"Narrow that line of pg_hba.conf to those it is meant for, or put one for {role.name} above it that asks "
            "for what the client can give, such as scram-sha-256. Then reload."
        )
    deeper = [] if is_about_the_rule else [APP_DEPENDENCY.anywhere]
    return Cause(summary, [*last.line.evidence, *role.evidence], advice, detail, deeper)


def _closed(inside: Inside, database: Database) -> Cause | None:
    refusals = inside.logged(f'database "{re.escape(database.name)}" is not currently accepting')
    if not refusals or database.is_template or database.name == "postgres":  # which Triage itself has tried
        return None
    alter = f"ALTER DATABASE {identifier(database.name)} ALLOW_CONNECTIONS"
    verify = shows(inside.cluster, Database, name=database.name, is_open=True)
    cause, title = _takes_none(database).citing(*refusals[-1].line.evidence), f"Open the database {database.name} again"
    return altered(cause, inside.cluster, title, f"{alter} true", undo=f"{alter} false", verify=verify)


def _takes_none(database: Database) -> Cause:
    summary = f"the database {database.name} is not accepting connections (ALLOW_CONNECTIONS false)"
    advice = f"Unless it is closed on purpose, run `ALTER DATABASE {identifier(database.name)} ALLOW_CONNECTIONS true`."
    return Cause(summary, database.evidence, advice)


def _barred_in_silence(inside: Inside) -> list[Cause]:
    """Nobody has been turned away lately, but the next to come will be."""
    in_use = {session.role for session in inside.sessions}
    expired = [role for role in inside.roles.values() if role.has_expired and role.may_log_in and role.name in in_use]
    closed = [
        own for own in inside.databases.values() if not (own.is_open or own.is_template or own.name == "postgres")
    ]
    return [*(_expired(inside, role) for role in expired), *map(_takes_none, closed)]

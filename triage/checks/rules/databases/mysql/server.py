"""One MariaDB or MySQL server, from inside if it lets Triage in."""

import re
from dataclasses import replace

from triage.checks.engine import Case, Cause, Reading, gather, separately, unless_incomplete
from triage.checks.facts.mysql import Greeting, complaint_of
from triage.checks.facts.mysql_rows import Account, Session
from triage.checks.facts.peers import programs_connected_to
from triage.checks.facts.store_clients import heard_about
from triage.checks.rulebook.databases import DB_CONNECTIONS, DB_SETTING, DB_UNRESPONSIVE
from triage.checks.rules.databases.folders import obstacle_at
from triage.checks.rules.databases.mysql import (
    characters,
    connections,
    locks,
    logins,
    replication,
    settings,
    statements,
    tables,
)
from triage.checks.rules.databases.mysql.inside import Inside
from triage.checks.rules.databases.stopped import unless_stopped
from triage.core.models import Impact

_AREAS = (locks, connections, logins, settings, statements, replication, tables, characters)
_SILENT = r"Lost connection to|Can't connect to|Can't create a new thread"
_NO_TEMPORARY_FILE = r"(?:write to file|writing file|full writing) '(/[^']*)/[^/']*'"
_STARTING_SECONDS = 60


def examine_server(case: Case, greeting: Greeting) -> Reading[None]:
    server = greeting.server
    if not greeting.variables:
        yield from _judge_from_outside(case, greeting)
        return
    sessions, accounts, channels, heard = yield from gather(
        server.ask(Session), server.ask(Account), server.channels(), heard_about(server.service)
    )
    inside = Inside(case, server, greeting.variables, sessions.seen, accounts.seen, channels, heard)
    yield from separately(area.examine(inside) for area in _AREAS)


def _judge_from_outside(case: Case, greeting: Greeting) -> Reading[None]:
    service, output = greeting.server.service, greeting.output
    greeting.admit_gap(case)
    if connections.FULL in output.stderr:
        programs = yield from programs_connected_to(process.pid for process in service.processes)
        summary = "all of max_connections are in use, even the one kept for root"
        cause = Cause(summary + (f", most by {programs}" if programs else ""), output.quote_matching(connections.FULL))
        case.report(DB_CONNECTIONS.finding(service.name, cause))
    elif unwritten := re.search(_NO_TEMPORARY_FILE, output.stderr):
        cause = Cause(
            f'its tmpdir {unwritten[1]} takes no file: "{complaint_of(output)}"', output.quote_matching("^ERROR")
        )
        if obstacle := (yield from unless_incomplete(obstacle_at(unwritten[1], service, "tmpdir"))):
            cause = replace(obstacle.citing(*cause.evidence), summary=f"{cause.summary}; {obstacle.summary}")
        case.report(DB_SETTING.finding(service.name, cause, impact=Impact.SERVICE_DOWN))
    elif output.timed_out or re.search(_SILENT, output.stderr):
        evidence = output.quote_timeout() if output.timed_out else output.quote_matching(_SILENT)
        silence = Cause(f'a query over {greeting.server.socket} got "{complaint_of(output)}"', evidence)
        cause = unless_stopped(silence, service.processes)
        if cause != silence or service.main.age >= _STARTING_SECONDS:
            case.report(DB_UNRESPONSIVE.finding(service.name, cause))

"""One PostgreSQL cluster, from inside if it lets Triage in."""

import re
from dataclasses import replace

from triage.checks.engine import Case, Cause, Reading, gather, separately, unless_incomplete
from triage.checks.facts.postgres import Cluster, Greeting, complaint_of
from triage.checks.facts.postgres_log import entries_of
from triage.checks.facts.postgres_rows import Database, Role, Server, Session, Setting
from triage.checks.facts.postgres_titles import clients_in
from triage.checks.repairs.restarts import restart_of
from triage.checks.rulebook.databases import DB_CONNECTIONS, DB_UNRESPONSIVE
from triage.checks.rulebook.disks import DISK_FULL
from triage.checks.rules.databases.postgres import (
    connections,
    grants,
    hba,
    lock_table,
    locks,
    logins,
    policies,
    replication,
    schema,
    settings,
    wal,
)
from triage.checks.rules.databases.postgres.inside import Inside
from triage.checks.rules.databases.stopped import unless_stopped
from triage.core.models import Verification

_AREAS = (locks, connections, logins, grants, policies, settings, lock_table, replication, wal, schema)
_SILENT = r"timeout expired|server closed the connection|could not fork|the database system is|FATAL: +could not"
_MEMORY_IS_GONE = r'could not open shared memory segment "[^"]++": No such file'
_STARTING_SECONDS = 60


def examine_cluster(case: Case, greeting: Greeting) -> Reading[None]:
    if greeting.server is None:
        yield from _judge_from_outside(case, greeting)
        return
    inside = yield from _look_inside(case, greeting, greeting.server)
    yield from separately(area.examine(inside) for area in _AREAS)


def _look_inside(case: Case, greeting: Greeting, server: Server) -> Reading[Inside]:
    cluster = greeting.cluster
    (sessions, roles, databases, changed), log = yield from gather(
        gather(cluster.ask(Session), cluster.ask(Role), cluster.ask(Database), cluster.ask(Setting)),
        unless_incomplete(entries_of(cluster.service)),
    )
    return Inside(
        case,
        cluster,
        server,
        sessions.seen,
        {role.name: role for role in roles.seen},
        {database.name: database for database in databases.seen},
        changed.seen,
        log or [],
    )


def _judge_from_outside(case: Case, greeting: Greeting) -> Reading[None]:
    cluster, output = greeting.cluster, greeting.output
    if re.search(connections.FULL, output.stderr):
        case.report(DB_CONNECTIONS.finding(cluster.name, (yield from connections.by_titles(greeting))))
    elif output.timed_out:
        cause = Cause("it let Triage in, and answered no query", output.quote_timeout())
        case.report(DB_UNRESPONSIVE.finding(cluster.name, cause))
    elif re.search(_SILENT, output.stderr) and not _is_shut_by_design(greeting):
        case.report(DB_UNRESPONSIVE.finding(cluster.name, _silence(greeting)))
    else:
        hba.report_from_outside(case, cluster, (yield from unless_incomplete(entries_of(cluster.service))) or [])
    greeting.admit_gap(case)


def _is_shut_by_design(greeting: Greeting) -> bool:
    """It has only just been started, or is a standby that takes no queries."""
    cluster, said = greeting.cluster, greeting.output.stderr
    if not re.search(r"is (?:starting up|not yet accepting|not accepting)", said):
        return False
    is_streaming = any("walreceiver" in process.command for process in cluster.processes)
    return is_streaming or "Hot standby mode is disabled" in said or cluster.service.main.age < _STARTING_SECONDS


def _silence(greeting: Greeting) -> Cause:
    output = greeting.output
    summary = f'psql said "{complaint_of(output)}"'
    has_crashed = "in recovery mode" in output.stderr
    cause = Cause(summary, output.quote_matching(_SILENT), caused_by=[DISK_FULL.anywhere] if has_crashed else [])
    if re.search(_MEMORY_IS_GONE, output.stderr):
        return _without_shared_memory(cause, greeting.cluster)
    return unless_stopped(cause, greeting.cluster.processes)


def _without_shared_memory(cause: Cause, cluster: Cluster) -> Cause:
    """Only a start makes it anew."""
    detail = "Its files in /dev/shm were deleted while it ran, as by a cleaning job or by RemoveIPC in logind.conf."
    advice = "Restart it, which rolls back what is not committed. Then keep whatever deleted them out of /dev/shm."
    cause = replace(cause, advice=advice, detail=detail)
    is_at_work = any(client.state != "idle" for client in clients_in(cluster.processes))
    if is_at_work or cluster.name != cluster.service.name:
        return cause
    return cause.mended(
        f"Restart {cluster.name}, which lets nobody in and has no transaction open",
        restart_of(cluster.service),
        verify=Verification(command=cluster.command_for(Server), expect='"is_standby"'),
        effect="It shuts down cleanly, and takes connections again. Whatever deleted the files may do so again.",
    )

"""What the log says that the workers were refused lately, whichever page was asked for."""

from collections.abc import Collection
from dataclasses import replace

from triage.checks.engine import Reading, separately
from triage.checks.facts.nginx_log import Logged
from triage.checks.facts.paths import is_plain, lineage
from triage.checks.facts.permissions import EXECUTE, WRITE, way_to
from triage.checks.repairs.permissions import is_published, shut_out, unpublished
from triage.checks.rulebook.web import WEB_FILES
from triage.checks.rules.web.server import Server
from triage.core.regex import Regex

# A temporary file for an upload or a response, or an entry of a cache.
_SPOOLED = Regex(r"(.+?)(?:/[\da-f]{1,2})*/(?:\d{10}|[\da-f]{32}[\d.]*)|(/var/(?:lib|cache)/nginx/\w+)/.*")
_MOST_FOLLOWED = 200


def report_denials(server: Server) -> Reading[None]:
    known = set(WEB_FILES.subjects_in(server.case.findings))
    entries = (entry for entry in reversed(server.log) if entry.is_denial and is_plain(entry.path))
    denials = {_spool_of(entry.path) or entry.path: entry for entry in entries if known.isdisjoint(lineage(entry.path))}
    if len(denials) > _MOST_FOLLOWED:
        reason = f"Of {len(denials):,}, only {_MOST_FOLLOWED} were followed. Mend those, and run Triage again."
        server.case.unchecked("files that nginx was denied", reason)
    config = server.config.seen
    passwords = {config.resolved(line.value) for line in config.top.within("auth_basic_user_file")}
    followed = list(denials.values())[-_MOST_FOLLOWED:]
    yield from separately(_report(server, entry, passwords) for entry in followed)


def _spool_of(path: str) -> str:
    spooled = _SPOOLED.fullmatch(path)
    return (spooled[1] or spooled[2]) if spooled else ""


def _report(server: Server, entry: Logged, passwords: Collection[str]) -> Reading[None]:
    spool = _spool_of(entry.path)
    is_needed = spool or entry.path in passwords or is_published(entry.path)
    if not server.worker or not (is_needed or server.case.suspected):
        return
    way = yield from way_to(spool or entry.path)
    if not way or not way.end:
        return
    if spool:
        cause = yield from shut_out(way, server.worker, WRITE | EXECUTE, denied=True)
    else:
        cause = yield from unpublished(way, server.worker, denied=True)
    if cause:
        detail = "Its workers were refused lately, and the permissions are still the same."
        cause = replace(cause.citing(*entry.evidence), detail=detail, fix=cause.fix if is_needed else None)
        server.report(WEB_FILES.finding(way.path, cause, site="nginx", trouble="fails some requests"))

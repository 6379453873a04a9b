"""An upstream on another host. It is never sent anything, so the log and the routes must tell."""

from dataclasses import replace

from triage.checks.engine import Cause, Reading, command
from triage.checks.facts.addresses import dialled
from triage.checks.facts.hosts import Entry, Hosts
from triage.checks.facts.nginx_sites import Upstream
from triage.checks.facts.routes import no_way_to
from triage.checks.facts.sockets import Listener
from triage.checks.repairs import edits
from triage.checks.repairs.nginx_edits import RELOAD
from triage.checks.rules.web.server import Server
from triage.checks.rules.web.vacancies import pointed_at
from triage.core.models import Verification


def looked_up(server: Server, upstream: Upstream, hosts: Hosts | None) -> Upstream:
    """With the address in place of its name, if /etc/hosts rightly says that it is this machine."""
    entry = hosts.entry_for(upstream.host) if hosts else None
    if server.is_own(upstream.host) or not entry or not server.is_own(entry.address):
        return upstream
    local = replace(upstream, host=entry.address)
    return local if server.listener_for(local) or not _served_here(server, upstream) else upstream


def cause_elsewhere(server: Server, upstream: Upstream, hosts: Hosts | None) -> Reading[Cause | None]:
    entry = hosts.entry_for(upstream.host) if hosts else None
    address = entry.address if entry else upstream.host
    blocked = yield from no_way_to(address)
    complaints = server.logged_of_upstream(upstream, r"(?:failed|timed out) \(")
    is_astray = bool(blocked) or server.is_own(address)
    if not is_astray and not (server.failure_of(upstream) and (complaints or upstream.alone)):
        return None
    place = upstream.place
    cause = Cause(
        f"{upstream.directive.where} passes to {place}, which {'cannot be reached' if blocked else 'fails'}",
        (*blocked, *(complaints[0].evidence if complaints else ())),
        f"Check that {place} is the right address, that its service runs, and the route and firewall to it.",
    )
    local = _served_here(server, upstream) if is_astray else None
    if hosts and entry:
        return _mapped_astray(cause, upstream.host, hosts, entry, local)
    if not local:
        return cause
    cause = replace(cause.citing(*local.evidence), summary=f"{cause.summary}, while this machine serves {local.place}")
    # One of several servers that is down is no reason to send its share here.
    return (yield from pointed_at(cause, upstream, local.place)) if upstream.alone else cause


def _served_here(server: Server, upstream: Upstream) -> Listener | None:
    return next((listener for listener in server.listeners_on(upstream.port) if listener.process != "nginx"), None)


def _mapped_astray(cause: Cause, name: str, hosts: Hosts, entry: Entry, local: Listener | None) -> Cause:
    summary = f"{cause.summary}; /etc/hosts line {entry.number} maps {name} to {entry.address}"
    cause = replace(cause.citing(*hosts.file.quote(entry.number)), summary=summary)
    if not local or len(entry.names) > 2:
        return cause
    right = dialled(local.host).strip("[]")
    title = f"Map {name} to {right}, where {local.process or 'a program'} serves that port"
    check = Verification(command=command("getent", "-s", "files", "hosts", name), expect=right)
    return cause.mended(title, edits.substitute(hosts.file, entry.number, entry.address, right), *RELOAD, verify=check)

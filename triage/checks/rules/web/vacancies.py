"""Why nothing listens at an upstream: its unit is down, or it listens somewhere else."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from triage.checks.engine import Cause, Reading, command, first_of, together, unless_incomplete
from triage.checks.facts.addresses import dialled
from triage.checks.facts.nginx_sites import Upstream
from triage.checks.facts.sockets import Listener
from triage.checks.facts.units import Unit
from triage.checks.repairs.nginx_edits import RELOAD, changed
from triage.checks.repairs.restarts import listens, restart_steps
from triage.checks.repairs.spelling import meant
from triage.checks.repairs.stateful import holds_state, may_restart
from triage.checks.rulebook.services import UNIT_CRASH_LOOP, UNIT_FAILED, UNIT_MASKED, UNIT_STOPPED, UNIT_STUCK
from triage.checks.rules.web.server import Server, grouped
from triage.checks.rules.web.units import Units, units_for, words_in
from triage.core.models import Verification
from triage.core.text import some

_UNIT_FAULTS = UNIT_FAILED, UNIT_CRASH_LOOP, UNIT_STUCK, UNIT_STOPPED, UNIT_MASKED
_SYSTEM_SOCKET = re.compile(r"/run/(?:systemd|user|udev|dbus|lvm)/|/tmp/ssh-")


@dataclass(frozen=True)
class _Spare:
    """The applications that no site passes to."""

    listeners: Sequence[Listener]
    by_service: Mapping[str, list[Listener]]
    by_word: Mapping[str, list[Listener]]
    wanted_by_one: bool  # only one upstream is without a listener


def causes_of_vacancy(server: Server, upstreams: Sequence[Upstream]) -> Reading[list[Cause]]:
    """They are taken together, so that the units are searched once."""
    if not upstreams:
        return []
    units = yield from unless_incomplete(units_for(server, upstreams))
    spare = _spare(server, wanted_by_one=len(upstreams) == 1)
    return (yield from together(_cause(server, upstream, units, spare) for upstream in upstreams))


def pointed_at(cause: Cause, upstream: Upstream, place: str) -> Reading[Cause]:
    directive = upstream.directive
    edit = yield from changed(directive, upstream.written, f"unix:{place}" if place.startswith("/") else place)
    check = Verification(command=command("grep", "-F", place, directive.path), expect=place)
    return cause.mended(f"Point {directive.where} at {place}", edit, *RELOAD, verify=check)


def _cause(server: Server, upstream: Upstream, units: Units | None, spare: _Spare) -> Reading[Cause]:
    cause = yield from _on_another_address(server, upstream)
    if units and not cause:
        cause = _owner_is_stopped(upstream, units) or _owner_is_deaf(server, upstream, units, spare)
        cause = cause or (yield from first_of([_moved(server, upstream, units, spare)]))
    if cause:
        return cause
    where, place = upstream.directive.where, upstream.place
    advice = f"Start what should serve {place}, or correct {where}."
    if others := [f"{server.name_of(listener)} on {listener.place}" for listener in spare.listeners[:5]]:
        advice += f" No site was seen to use {some(others, 5)}."
    return Cause(f"{where} passes to {place}, where nothing listens", advice=advice)


def _on_another_address(server: Server, upstream: Upstream) -> Reading[Cause | None]:
    for listener in server.listeners_on(upstream.port):
        if listener.process != "nginx" and listener.place not in server.uses:
            passes = f"{upstream.directive.where} passes to {upstream.place}"
            cause = Cause(f"{passes}, but {server.name_of(listener)} listens on {listener.place}", listener.evidence)
            return (yield from pointed_at(cause, upstream, listener.place))
    return None


def _owner_is_stopped(upstream: Upstream, units: Units) -> Cause | None:
    """Beside an owner that runs, one that is not enabled is its predecessor. Among several such, none is chosen."""
    owners = units.owners[upstream.place]
    stopped = [owner for owner in owners if owner.unit["ActiveState"] != "active"]
    stopped.sort(key=lambda owner: not owner.unit.name.endswith(".socket"))
    needed = [owner for owner in stopped if _is_meant_to_run(owner.unit)]
    if not needed and len({owner.unit.stem for owner in owners}) == 1:
        needed = stopped
    return _stopped(upstream, needed[0].unit).citing(*needed[0].proof) if needed else None


def _owner_is_deaf(server: Server, upstream: Upstream, units: Units, spare: _Spare) -> Cause | None:
    for owner in units.owners[upstream.place]:
        unit = owner.unit
        has_moved = unit.name in spare.by_service and unit["NeedDaemonReload"] != "yes"
        if unit["ActiveState"] != "active" or has_moved:
            continue
        summary = f"{unit.name} runs, but does not listen on {upstream.place} as it is set up to"
        cause = Cause(summary, owner.proof, f"Read the log of {unit.name}.", caused_by=_faults_of(unit))
        main = server.processes.get(unit.number("MainPID"))
        if holds_state(unit.name) or (main and not may_restart(main)):
            return cause
        return cause.mended(f"Restart {unit.name}", *restart_steps(unit), verify=listens(upstream.place))
    return None


def _moved(server: Server, upstream: Upstream, units: Units, spare: _Spare) -> Reading[Cause | None]:
    related = [one for owner in units.owners[upstream.place] for one in spare.by_service.get(owner.unit.name, [])]
    related = related or [one for word in sorted(units.words[upstream.place]) for one in spare.by_word.get(word, [])]
    if not related and len(namesakes := units.namesakes[upstream.place]) == 1:
        return _namesake_is_stopped(upstream, namesakes[0])
    likely = related or _only_candidates(upstream, units, spare)
    is_clear = len({listener.port or listener.host for listener in likely}) == 1
    # With part of the configuration unread, another site may be using it.
    if not (is_clear and server.config.whole and (yield from _could_serve(upstream, likely[0], bool(related)))):
        return None
    found = likely[0]
    passes = f"{upstream.directive.where} passes to {upstream.place}, where nothing listens"
    cause = Cause(f"{passes}, while {server.name_of(found)} listens on {found.place}", found.evidence)
    return (yield from pointed_at(cause, upstream, found.place))


def _only_candidates(upstream: Upstream, units: Units, spare: _Spare) -> Sequence[Listener]:
    """With no name to go by: the address that was mistyped, or else all there is if no service is stopped."""
    if not spare.wanted_by_one:
        return []
    alike = [listener for listener in spare.listeners if bool(listener.port) == bool(upstream.port)]
    by_address = grouped(alike, lambda listener: [str(listener.port or listener.host)])
    if slip := meant(str(upstream.port or upstream.host), by_address):
        return by_address[slip]
    return (alike or spare.listeners) if units.none_is_idle else []


def _could_serve(upstream: Upstream, listener: Listener, is_related: bool) -> Reading[bool]:
    if listener.port and upstream.passed.name == "proxy_pass":
        answer = yield from replace(upstream.request, place=listener.place).send()
        return bool(answer and answer.status)
    is_beside = not listener.port and posixpath.dirname(listener.host) == posixpath.dirname(upstream.host)
    return is_related or is_beside or (upstream.passed.name == "fastcgi_pass" and "php" in listener.process)


def _namesake_is_stopped(upstream: Upstream, unit: Unit) -> Cause:
    if _is_meant_to_run(unit):
        return _stopped(upstream, unit)
    summary = f"{upstream.directive.where} passes to {upstream.place}, where nothing listens, and {unit.name} is off"
    advice = f"If {unit.name} should serve {upstream.place}, start and enable it. It may be off on purpose."
    return Cause(summary, unit.quote("Id", "ActiveState", "UnitFileState"), advice, caused_by=_faults_of(unit))


def _stopped(upstream: Upstream, unit: Unit) -> Cause:
    summary = f"{unit.name}, which serves {upstream.place} for {upstream.directive.where}, is not running"
    cause = Cause(summary, unit.quote("Id", "ActiveState"), caused_by=_faults_of(unit))
    if unit["ActiveState"] != "inactive" or unit["LoadState"] == "masked":
        return replace(cause, advice=f"Find out why with `systemctl status {unit.name}`.")
    steps, check = restart_steps(unit), listens(upstream.place)
    if unit["UnitFileState"] == "disabled":
        enable = command("systemctl", "enable", unit.name)
        return cause.mended(f"Enable and start {unit.name}", enable, *steps, verify=check)
    return cause.mended(f"Start {unit.name}", *steps, verify=check)


def _is_meant_to_run(unit: Unit) -> bool:
    return unit["UnitFileState"].startswith("enabled") or unit["ActiveState"] != "inactive"


def _faults_of(unit: Unit) -> list[str]:
    return [rule.on(unit.name) for rule in _UNIT_FAULTS]


def _spare(server: Server, *, wanted_by_one: bool) -> _Spare:
    used = {use.port or use.host for uses in server.upstreams.values() for use in uses}
    used |= {site.port for site in server.configured_sites}
    spare = [
        one for one in server.listeners.seen if (one.port or one.host) not in used and _is_application(server, one)
    ]
    by_service = grouped(spare, lambda listener: [server.service_of(listener)])
    by_word = grouped(spare, lambda listener: words_in(f"{server.service_of(listener)} {listener.host}"))
    return _Spare(spare, by_service, by_word, wanted_by_one)


def _is_application(server: Server, listener: Listener) -> bool:
    if listener.kind == "udp" or listener.is_infrastructure or holds_state(server.name_of(listener)):
        return False
    return server.is_own(dialled(listener.host)) if listener.port else not _SYSTEM_SOCKET.match(listener.host)

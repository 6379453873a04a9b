"""A service that cannot have its port, and who may be stopped for its sake."""

import re
from collections.abc import Sequence
from dataclasses import replace

from triage.checks.engine.cause import Cause
from triage.checks.engine.reading import Reading, command, gather, read
from triage.checks.facts.files import stat_files
from triage.checks.facts.paths import paths_in
from triage.checks.facts.processes import Process, Processes, processes
from triage.checks.facts.sockets import Listener, listeners
from triage.checks.facts.unit_files import files_of, ports_of, setting, sources_of
from triage.checks.facts.units import Unit, show
from triage.checks.repairs import edits
from triage.checks.repairs.restarts import override, withdraw
from triage.checks.repairs.stateful import holds_state, may_stop
from triage.checks.rules.services.attempt import Attempt
from triage.core.redaction import MARKER

_IN_USE = r"(?i)address (?:already )?in use|EADDRINUSE|port .{0,20}(?:in use|taken|already allocated)"
# Where a process ends up that somebody started by hand, and that nothing will start again.
_UNMANAGED = re.compile(r"|init\.scope|session-\w+\.scope|(?:sshd?|dropbear|crond?|atd|\S*getty)[@.].*")
_SAME_IN_A_COPY = ("User", "Group", "WorkingDirectory", "EnvironmentFiles")


def port_taken(attempt: Attempt) -> Reading[Cause | None]:
    if not (said := attempt.said(_IN_USE)):
        return None
    unit = attempt.unit
    sources, sockets = yield from gather(sources_of(unit), listeners())
    settings = "\n".join([*unit.command_lines, *(line for file in sources for line in file.lines if line[:1] != "#")])
    told = " ".join(entry.text for entry in attempt.own_words)
    ports = re.findall(r"(?i)(?::|port )(\d{2,5})\b", said.entry.text) or [
        *re.findall(r"(?i)(?:[\d\]*]:|::|port |', )(\d{2,5})\b", told),
        *re.findall(r"(?<![\w.])(\d{2,5})\b(?!\.)", settings),
    ]
    by_port = {str(listener.port): listener for listener in reversed(sockets.seen) if listener.port}
    if holder := next((by_port[port] for port in ports if port in by_port), None):
        return (yield from _held(holder, unit)).citing(*said.evidence, *holder.evidence)
    named = [path for path in paths_in(settings) if path.endswith((".sock", ".socket"))]
    if stale := (yield from _stale_socket([*attempt.paths_named_in(said.entry), *named])):
        return stale.citing(*said.evidence)
    if not ports or not sockets.is_whole:
        return None
    return Cause("its port was taken when it last started, and is free now", said.evidence).mended(f"Start {unit.name}")


def _stale_socket(paths: Sequence[str]) -> Reading[Cause | None]:
    for path, file in (yield from stat_files(paths)).items():
        if file.is_socket and (bound := (yield from read("ss -Hlx"))).ok and path not in bound.stdout:
            cause = Cause(f"the stale socket {path} is left over, and nothing listens on it", file.evidence)
            return cause.mended(f"Remove the stale socket {path}", command("rm", path))
    return None


def _held(listener: Listener, unit: Unit) -> Reading[Cause]:
    port = listener.port
    advice = f"Decide which of the two should have port {port}, and move or stop the other. Do not use `fuser -k`."
    table = yield from processes()
    holders = [table.seen[pid] for pid in listener.pids if pid in table.seen]
    if not holders:
        holder = listener.process or "another process, which only root can name"
        return Cause(f"port {port} is already held by {holder}", advice=advice)
    first = max(holders, key=lambda process: process.parent not in listener.pids)
    owner = f", {first.service}" if first.service else ""
    cause = Cause(f"port {port} is already held by `{first.command[:160]}` (pid {first.pid}{owner})", advice=advice)
    if not table.is_whole or len(holders) < len(listener.pids):
        return cause
    if first.service in ("", unit.name):
        return _stray(cause, holders, unit, table.whole)
    for other in (yield from show(first.service)):
        moved = yield from _moved_there(cause, unit, port)
        cause = moved or (yield from _rival(cause, other, unit, table.whole))
    return cause


def _stray(cause: Cause, holders: Sequence[Process], unit: Unit, table: Processes) -> Cause:
    """A process that no other service manages."""
    if not any(process.unit for process in table.values()):
        return cause  # this ps cannot tell what manages a process
    for process in holders:
        is_leftover = process.unit == unit.name and process.command.endswith(tuple(unit.command_lines[-1:]))
        is_unmanaged = process.unit == unit.name or _UNMANAGED.fullmatch(process.unit)
        if not (is_unmanaged and may_stop(process)) and not (is_leftover and _holds_no_state([process])):
            return cause
    cause = replace(cause, detail="No other service manages that process, so nothing will start it again.")
    pids = [process.pid for process in holders]
    return cause.mended(f"Stop pid {pids[0]}", command("kill", *pids), "sleep 1")


def _rival(cause: Cause, other: Unit, unit: Unit, table: Processes) -> Reading[Cause]:
    """Stopping a unit ends all its processes, so each of them counts."""
    members = [process for process in table.values() if process.unit == other.name]
    if other["TriggeredBy"] or not _holds_no_state(members):
        return cause
    is_copy = yield from _is_exact_copy(other, unit)
    if other["UnitFileState"] in ("disabled", "transient") and (is_copy or all(map(may_stop, members))):
        return cause.mended(f"Stop {other.name}, which is not enabled", command("systemctl", "stop", other.name))
    if is_copy and other["UnitFileState"] == unit["UnitFileState"] == "enabled":
        return cause.mended(f"Stop and disable {other.name}", command("systemctl", "disable", "--now", other.name))
    return cause


def _holds_no_state(members: Sequence[Process]) -> bool:
    return not any(holds_state(process.command, process.unit) for process in members)


def _is_exact_copy(other: Unit, unit: Unit) -> Reading[bool]:
    if not unit.command_lines or other.command_lines != unit.command_lines:
        return False
    theirs, ours = yield from gather(_environment_of(other), _environment_of(unit))
    is_known = ours is not None and MARKER not in " ".join([*ours, *unit.command_lines])
    return is_known and theirs == ours and all(other[name] == unit[name] for name in _SAME_IN_A_COPY)


def _environment_of(unit: Unit) -> Reading[list[str] | None]:
    """The lines that set it, or None if they cannot be compared: a specifier such as %i differs from unit to unit."""
    files = yield from files_of(unit)
    pattern = r"^\s*+(?:\w*Environment|\w*(?:Directory|Image))\s*+="
    lines = [file.line(number).strip() for file in files for number in file.matching(pattern)]
    is_literal = not any("%" in line or line.endswith("\\") for line in lines)
    return lines if files and is_literal and all(file.output.ok for file in files) else None


def _moved_there(cause: Cause, unit: Unit, port: int) -> Reading[Cause | None]:
    dropins = (yield from files_of(unit))[1:]
    if not (place := setting(dropins, "Environment|ExecStart|ListenStream", str(port))):
        return None
    file, number = place
    name = file.line(number).partition("=")[0].strip()
    edit = edits.comment_out(file, number) if name == "Environment" else withdraw(file, name)
    cause = replace(cause, summary=f"{cause.summary}, and the drop-in {file.path} moves it to that port")
    return cause.citing(*file.quote(number)).mended(f"Take port {port} out of {file.path}", edit)


def unless_superseded(cause: Cause, unit: Unit, others: Sequence[Unit]) -> Reading[Cause]:
    """The cause without its fix, if the unit has been switched off and something else has taken over its port."""
    if not cause.fix or not unit["UnitFileState"].startswith(("disabled", "masked")):
        return cause
    ports = yield from ports_of(unit)
    if not ports or not (successor := (yield from _successor(unit, ports, others))):
        return cause
    advice = f"It seems to be off on purpose. Move it to another port, or the other program, before you start {unit.name}."
    return Cause(f"{cause.summary}, and {successor.summary}", (*cause.evidence, *successor.evidence), advice)


def _successor(unit: Unit, ports: set[int], others: Sequence[Unit]) -> Reading[Cause | None]:
    # A unit that failed did try to start, and then `port_taken` has judged the holder.
    for listener in (yield from listeners()).whole if unit["ActiveState"] == "inactive" else ():
        if listener.port in ports:
            return Cause(f"{listener.process or 'another program'} holds port {listener.port}", listener.evidence)
    for other in others:
        is_enabled_but_down = other["UnitFileState"] == "enabled" and other["ActiveState"] != "active"
        if is_enabled_but_down and (shared := ports & (yield from ports_of(other))):
            summary = f"{other.name}, which is enabled, is set up for port {min(shared)} too"
            return Cause(summary, other.quote("Id", "UnitFileState"))
    return None


def unprivileged(attempt: Attempt) -> Reading[Cause | None]:
    unit = attempt.unit
    denied = attempt.said(r"(?i)permission denied(?!: ')|EACCES")
    if unit.user == "root" or not denied or not attempt.said(r"(?i)\bbind|listen"):
        return None
    words = " ".join([denied.entry.text, *unit.command_lines, *(file.content for file in (yield from sources_of(unit)))])
    ports = re.findall(r"(?i)(?:[\d\]*]:|port\W{1,3}|-p |['\"], ?)(\d{2,5})\b(?!\.)", words)
    if not (low := next((port for port in ports if int(port) < 1024), None)):
        return None
    summary = f"the user {unit.user} may not bind port {low} without CAP_NET_BIND_SERVICE"
    advice = "Grant that one capability, or use a port above 1023. Do not run it as root instead."
    grant = override(unit.name, "AmbientCapabilities", "CAP_NET_BIND_SERVICE")
    return Cause(summary, denied.evidence, advice).mended(f"Let {unit.name} bind low ports", *grant)

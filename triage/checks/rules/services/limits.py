"""A service that ran out of something, or out of time. A fix raises a limit, and never lifts it."""

import posixpath
import re
from collections.abc import Sequence

from triage.checks.engine import Cause, Fact, Reading, command, read, read_all
from triage.checks.facts.memory import parse_meminfo
from triage.checks.facts.paths import is_shared, paths_in
from triage.checks.facts.space import parse_df
from triage.checks.facts.texts import Text
from triage.checks.facts.unit_files import Setting, files_of, setting, sources_of
from triage.checks.facts.units import Unit
from triage.checks.repairs import edits
from triage.checks.repairs.restarts import override
from triage.checks.rulebook.disks import DISK_FULL, DISK_INODES
from triage.checks.rules.services.attempt import Attempt
from triage.core.values import value_class


@value_class
class _Limit:
    settings: str
    signs: str
    what: str
    floor: int  # what is ample for a small service


_MIB = 2**20
_DESCRIPTORS = _Limit("LimitNOFILE", r"(?i)too many open files|EMFILE|error 24\b", "file descriptors", 8192)
_LIMITS = (
    _DESCRIPTORS,
    _Limit(
        "TasksMax|LimitNPROC",
        r"(?i)(?:cannot|can't|failed to|unable to) (?:fork|(?:start|create) (?:new |native )*thread)"
        r"|fork: |fork failed|Resource temporarily unavailable|pthread_create",
        "tasks",
        512,
    ),
    _Limit("MemoryMax|MemoryLimit", r"oom-kill|OOM killer", "memory", 256 * _MIB),
    _Limit(
        "LimitAS|LimitDATA",
        r"(?i)MemoryError|cannot allocate|out of memory|failed to map segment|bad_alloc|status=11/SEGV",
        "memory",
        1024 * _MIB,
    ),
    _Limit("LimitFSIZE", r"(?i)file too large|XFSZ|file size limit", "room in a file", 1024 * _MIB),
    _Limit("TimeoutStartSec|TimeoutSec", r"(?i)start(?:-pre)? operation timed out", "time to start", 90),
)
_FACTORS = {"": 1, "K": 2**10, "M": _MIB, "G": 2**30, "s": 1, "ms": 0, "min": 60}
_ADVICE = "If its use grows without end, find the leak. Otherwise raise the limit; do not remove it."
_MOST_PLACES = 20
_FULL_PERCENT = 95


def exceeded(attempt: Attempt) -> Reading[Cause | None]:
    unit = attempt.unit
    for limit in _LIMITS:
        said = attempt.said(limit.signs)
        if not said and not re.search(limit.signs, unit["Result"]):
            continue
        place = setting((yield from files_of(unit)), limit.settings)
        cause = (yield from _raised(limit, place, unit)) if place else _default_raised(limit, unit)
        if cause:
            return cause.citing(*(said.evidence if said else unit.quote("Result")))
    return None


def _default_raised(limit: _Limit, unit: Unit) -> Cause | None:
    if limit is not _DESCRIPTORS or not 0 < unit.number("LimitNOFILESoft") < limit.floor:
        return None
    summary = f"it ran out of file descriptors at the default LimitNOFILE={unit['LimitNOFILESoft']}"
    cause = Cause(summary, unit.quote("LimitNOFILESoft"), _ADVICE)
    return cause.mended(f"Raise LimitNOFILE to {limit.floor}", *override(unit, "LimitNOFILE", limit.floor))


def _raised(limit: _Limit, place: Setting, unit: Unit) -> Reading[Cause | None]:
    name, value = place.name, place.value
    if not (amount := re.fullmatch(r"(\d{1,15})(K|M|G|s|ms|min|)(?::\w+)?", value)):
        return None
    cause = Cause(f"it ran out of {limit.what} at {name}={value}, set in {place.path}", place.evidence, _ADVICE)
    present = int(amount[1]) * _FACTORS[amount[2]]
    new = max(2 * present, limit.floor)
    if name.startswith("Timeout") and present >= limit.floor:
        return None  # it hangs, and more time would not help
    if name.startswith("Memory"):
        memory = parse_meminfo((yield from read("cat /proc/meminfo")))
        if not memory or memory.available < new:
            return cause.citing(*memory.evidence) if memory else cause
    written = f"{new // _MIB}M" if limit.floor >= _MIB else str(new)
    if not place.path.startswith("/etc/"):  # the next upgrade of its package would undo an edit
        return cause.mended(f"Raise {name} to {written}", *override(unit, name, written))
    edit = edits.rewrite(place.file, {place.number: f"{name}={written}"})
    return cause.mended(f"Raise {name} to {written} in {place.path}", edit)


def starved(attempt: Attempt) -> Reading[Cause | None]:
    unit = attempt.unit
    if not (said := attempt.said(r"(?i)no space left on device|ENOSPC|disk (?:is )?full")):
        return None
    sources = yield from sources_of(unit)
    mentioned = [path for file in sources for path in paths_in(file.content) if not is_shared(path)]
    paths = [*attempt.paths_named_in(said), *mentioned][:_MOST_PLACES] or ["/"]
    paths = list(dict.fromkeys([*paths, *map(posixpath.dirname, paths)]))
    blocks, inodes = yield from read_all(command("df", "-P", *paths), command("df", "-Pi", *paths))
    usages = Fact([*parse_df(blocks), *parse_df(inodes)], [blocks, inodes])
    if full := next((usage for usage in usages.seen if usage.percent >= _FULL_PERCENT and not usage.is_image), None):
        return Cause(
            f"there is no space left on {full.target}",
            said.evidence + full.evidence,
            f"Make room on {full.target}, then start {unit.name}.",
            caused_by=[DISK_FULL.on(full.target), DISK_INODES.on(full.target)],
        )
    if not usages.whole:
        return None
    return attempt.worth_a_start(Cause("it ran out of disk space, and there is room again", said.evidence))


def mistyped(attempt: Attempt) -> Reading[Cause | None]:
    """systemd waits for a signal of readiness that the program never gives."""
    unit = attempt.unit
    waited = attempt.said(r"start operation timed out", by_systemd=True)
    if unit["Type"] not in ("forking", "notify") or not (waited or unit["SubState"] == "start"):
        return None
    files = yield from files_of(unit)
    if not (place := setting([file for file in files if file.path.startswith("/etc/")], "Type", unit["Type"])):
        return None
    if unit["PIDFile"] and (said := attempt.said(r"Can't open PID file|PID file .* not readable")):
        summary = f"systemd waits for the PIDFile {unit['PIDFile']}, which the program does not write"
        return Cause(summary, said.evidence, "Set PIDFile to the file that the program writes.")
    if (yield from _may_only_be_slow(unit, files)):
        return None
    awaited = "go into the background" if unit["Type"] == "forking" else "report that it is ready"
    evidence = place.evidence + (waited.evidence if waited else ())
    cause = Cause(f"{place.path} has Type={unit['Type']}, but the program does not {awaited}", evidence)
    return cause.mended(f"Set Type=simple in {place.path}", edits.rewrite(place.file, {place.number: "Type=simple"}))


def _may_only_be_slow(unit: Unit, files: Sequence[Text]) -> Reading[bool]:
    signs = r"[a-z0-9] &( |$)|fork|daemon" if unit["Type"] == "forking" else "NOTIFY_SOCKET|sd_notify|systemd-notify"
    programs = [path for path in paths_in(" ".join(unit.command_lines[-1:])) if "/python" not in path][:3]
    if not programs or not (yield from read(command("grep", "-lsE", "-D", "skip", "-e", signs, *programs))).stdout:
        return False
    return unit["Type"] == "notify" or setting(files, "TimeoutStartSec|TimeoutSec") is not None


def cut_short(attempt: Attempt) -> Reading[Cause | None]:
    for sign, name in (("reached runtime time limit", "RuntimeMaxSec"), ("Watchdog timeout", "WatchdogSec")):
        said = attempt.said(sign, by_systemd=True)
        if said and (place := setting((yield from files_of(attempt.unit)), name)):
            summary = f"systemd ended it because of {name}={place.value} in {place.path}"
            advice = "If it hangs, find out why. If it was working, the limit is wrong for it."
            return Cause(summary, said.evidence + place.evidence, advice)
    return None

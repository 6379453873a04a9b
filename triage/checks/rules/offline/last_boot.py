"""What the journal says went wrong in the system's last boot."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from triage.checks.engine import Case, Cause, Check, Fact, Reading, command, gather, read, read_all, separately
from triage.checks.facts.files import stat_files
from triage.checks.facts.fstab import FSTAB
from triage.checks.facts.journal import Entry, parse_journal
from triage.checks.rulebook.boot import BOOT_EMERGENCY, BOOT_MOUNT, BOOT_PANIC
from triage.checks.rulebook.disks import FSTAB_BROKEN
from triage.checks.rulebook.services import UNIT_FAILED
from triage.checks.rules.offline.layout import layout
from triage.core.models import Finding, Impact
from triage.core.regex import Regex

_NAME = "last boot"
_MOST_EVENTS = 20_000
_MOST_UNITS = 100
_JOURNAL = "journalctl -b -q -o short-unix"
_TELLING = (
    "Kernel panic|Emergency (Mode|Shell)|Multi-User System|Failed (to mount|with result)|Dependency failed for"
    "|Timed out waiting for device|: Mounted "
)
_EVENTS = f"{_JOURNAL} -t systemd -t kernel | grep -E {command(_TELLING)} | tail -n {_MOST_EVENTS}"
_MOUNT = Regex(r"(Failed to mount|Dependency failed for|Mounted) (?:\S+\.mount - )?(/(?!(?:proc|sys|dev|run)/).*?)\.?")
_FAILED = Regex(r"([\w@:.\\-]+\.service): Failed with result '([\w-]+)'\.")


def examine(case: Case) -> Reading[None]:
    system, files, (ending, events) = yield from gather(
        layout(case), stat_files([FSTAB]), read_all(f"{_JOURNAL} -n 1", _EVENTS)
    )
    if system.hides(case, _NAME, "/var/log/journal"):
        return
    if ending.missing or ending.denied:
        case.unchecked(_NAME, ending, package="systemd")
        return
    if not (last := Fact(parse_journal(ending), [ending]).whole):
        case.unchecked(_NAME, "/var/log/journal holds no record. Look in /var/log/syslog or messages.")
        return
    case.describe("Last boot", f"its journal ends at {datetime.fromtimestamp(last[0].time, UTC):%Y-%m-%d %H:%M} UTC")
    entries = parse_journal(events)
    if panic := next((entry for entry in entries if entry.by == "kernel" and "Kernel panic" in entry.text), None):
        case.report(BOOT_PANIC.finding("kernel", Cause(panic.text, panic.evidence)))
    if len(events.lines) >= _MOST_EVENTS:
        case.unchecked("the start of the last boot", "its journal is too long. Read `journalctl -b`.")
    entries = list(filter(_is_from_init, entries))
    case.report(*_halts(entries, edited=FSTAB in files and files[FSTAB].modified > last[0].time))
    units = list(dict.fromkeys(found[1] for entry in entries if (found := _FAILED.fullmatch(entry.text))))
    if len(units) > _MOST_UNITS:
        case.unchecked(f"{len(units) - _MOST_UNITS} more failed units", "there are too many. Read `journalctl -b`.")
    yield from separately(_failed_unit(case, unit) for unit in units[:_MOST_UNITS])


def _is_from_init(entry: Entry) -> bool:
    return entry.by == "systemd" and entry.pid <= 1  # and not from a user's own systemd


def _halts(entries: Sequence[Entry], *, edited: bool) -> Iterator[Finding]:
    """The mounts that never came up, and emergency mode, unless the boot went on from there."""
    last_word: dict[str, Entry] = {}
    emergency = None
    for entry in entries:
        if found := _MOUNT.fullmatch(entry.text):
            last_word[found[2]] = entry
        elif re.match(r"(?:Reached target|Started) .*(?:Emergency|Multi-User)", entry.text):
            emergency = entry if "Emergency" in entry.text else None
    failed = {place: entry for place, entry in last_word.items() if not entry.text.startswith("Mounted")}
    waits = [quote for entry in entries if entry.text.startswith("Timed out waiting") for quote in entry.evidence][:3]
    since = f" {FSTAB} has been edited since, so this may be mended already." if edited else ""
    for place, entry in failed.items():
        evidence, detail = (*entry.evidence, *waits), f"systemd said: {entry.text}{since}"
        yield BOOT_MOUNT.finding(place, Cause(evidence=evidence, detail=detail, caused_by=[FSTAB_BROKEN.on(place)]))
    if emergency:
        causes = [rule.on(place) for rule in (FSTAB_BROKEN, BOOT_MOUNT) for place in failed]
        impact = Impact.DEGRADED if edited and failed else Impact.SERVICE_DOWN
        yield BOOT_EMERGENCY.finding("last", Cause(evidence=emergency.evidence, caused_by=causes), impact=impact)


def _failed_unit(case: Case, unit: str) -> Reading[None]:
    journal = yield from read(f"{_JOURNAL} -n 40 --unit={command(unit)}")
    entries = Fact(parse_journal(journal), [journal]).whole
    failure, stopping = None, False
    for entry in filter(_is_from_init, entries):
        if entry.text.startswith(("Start", "Finished", "Stopping")) and "repeated too quickly" not in entry.text:
            failure, stopping = None, entry.text.startswith("Stopping")
        elif _FAILED.fullmatch(entry.text) and not stopping:  # many end badly when the machine shuts down
            failure = entry
    if not failure:
        return
    said = [entry for entry in entries if not _is_from_init(entry) and entry.time <= failure.time][-3:]
    cause = Cause(
        "it did not start again in the last boot",
        [quote for entry in (failure, *said) for quote in entry.evidence],
        "Once the system boots, run Triage against it: a service is best diagnosed where it runs.",
        f"Its last words were: {' / '.join(entry.text for entry in said)[:500]}" if said else failure.text,
    )
    case.report(UNIT_FAILED.finding(unit, cause, impact=Impact.DEGRADED))


# No fix changes what has happened.
CHECK = Check(_NAME, examine, r"boot|emergency|panic|crash", rerun=False)

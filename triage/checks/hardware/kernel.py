"""Turns the signs in the kernel log into findings: one for each cause, weighed by its age."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from triage.checks.base import Case, Check, Format
from triage.checks.engine.thresholds import Thresholds
from triage.checks.hardware import board_signs, drive_signs, software_signs, storage_signs
from triage.checks.hardware.kernel_lines import LOOKS_LIKE, UNSTAMPED, Log, parse_lines, read_log
from triage.checks.hardware.layout import Layout, drive_of, read_layout
from triage.checks.hardware.other_errors import other_errors, sounds_wrong
from triage.checks.hardware.rule import drive_keys
from triage.checks.hardware.signs import DAY, HOUR, Event, events_in
from triage.checks.reading import Reading, read, together
from triage.core.events import Read
from triage.core.models import Finding, Impact, Level
from triage.core.text import plural, size_in_words

_HARDWARE = (*drive_signs.SIGNS, *storage_signs.SIGNS, *board_signs.SIGNS)
_PORT = re.compile(r"ata\d+|\d+:\d+:\d+:\d+|")  # the kernel often names only where a drive is plugged in
_STACKED = ("dm-", "md")
_BURST = 15  # lines
# For each rule, those whose findings would explain it, whatever their subject.
_EXPLAINED_BY = {
    "board.machine_check": ("memory.uncorrected",),
    "memory.corrected": ("memory.uncorrected", "board.machine_check"),
    "board.pcie_corrected": ("board.pcie_uncorrected",),
    "board.throttled": ("board.overheated",),
    "kernel.hung_task": (
        "nfs.not_responding",
        "disk.offline",
        "disk.unreadable",
        "zfs.down",
        "lvm.thin_full",
        "kernel.oops",
    ),
    "kernel.lockup": ("kernel.oops",),
    "kernel.warning": ("kernel.oops", "kernel.lockup", "fs.read_only"),
    "kernel.oops": ("memory.uncorrected", "board.machine_check"),
    "kernel.segfaults": ("memory.uncorrected",),
    "memory.allocation_failed": ("memory.oom_kill",),
    "net.link_flapping": ("net.card_hung",),
}
_WAITS = {
    "an NFS server": r"\b(?:nfs|rpc)_\w+\+0x",
    "a disk": r"\b(?:io_schedule|jbd2_|xlog_|blk_mq_|md_write_start|wait_on_page|txg_wait)\w*\+0x",
    "a lock in the kernel": r"(?:mutex_lock|rwsem_down)[\w.]*\+0x",
}


def _named(events: list[Event], ports: dict[str, str]) -> Iterator[Event]:
    """Gives each event the subject under which it is reported."""
    drives = {
        it.position: it.subject for it in events if it.sign.rule.name.startswith("disk.") and it.subject[:2] == "sd"
    }
    ports = dict(ports)
    for event in events:
        if event.sign.rule.name.startswith("disk.") and _PORT.fullmatch(event.subject):
            burst = (drives[at] for at in range(event.position, event.position + _BURST) if at in drives)
            if drive := next(burst, None):
                ports.setdefault(event.subject, drive)
    first = {event.sign.rule: event.subject for event in reversed(events) if event.subject}
    for event in events:
        subject = event.subject or first.get(event.sign.rule, event.sign.subject)
        if event.sign.rule.name.startswith("disk."):
            subject = drive_of(ports.get(event.subject, subject))
        yield replace(event, subject=subject)


def _findings(log: Log, events: Iterable[Event], layout: Layout, ports: dict[str, str]) -> list[Finding]:
    groups: dict[tuple[str, str], list[Event]] = defaultdict(list)
    for event in _named(sorted(events, key=lambda it: it.position), ports):
        groups[event.sign.rule.name, event.subject].append(event)
    # Of each rule's subjects, the likeliest cause: a real device before one built on others, then the last to appear.
    latest = dict(sorted(groups, key=lambda it: (not it[1].startswith(_STACKED), groups[it][-1].position)))
    dropped = _dropped_by_arrays(log) if "raid.failed" not in latest and "fs.read_only" not in latest else set()
    findings = []
    for (name, subject), group in groups.items():
        sign, age = group[-1].sign, log.age(group[-1].line)
        impact = sign.rule.impact if age <= sign.fresh else Impact.DEGRADED
        culprit, mounts = subject, []
        causes = [f"{rule}:{latest[rule]}" for rule in _EXPLAINED_BY.get(name, ()) if rule in latest]
        if name.startswith("disk."):
            culprit, causes = layout.label(subject), drive_keys([subject], before=name)
            if subject.startswith(_STACKED):
                causes += _causes_beneath(subject, layout, latest)
            if impact is Impact.DATA_AT_RISK:
                mounts = layout.endangered_by(subject)
                if subject in dropped and name != "disk.unreadable" and not mounts:
                    impact = Impact.REDUNDANCY_LOST
        elif name.startswith("fs."):
            device, mounts = subject, layout.mounted_from(subject)
            if layout.mounts and not mounts and age > DAY:
                continue  # it has long been unmounted
            subject, culprit = (mounts[0], f"{mounts[0]} ({device})") if mounts else (device, device)
            graver = {"fs.corrupt": ["fs.read_only"], "fs.needs_check": ["fs.read_only", "fs.corrupt"]}
            graver["fs.mount_failed"] = graver["fs.needs_check"]
            causes = [f"{rule}:{subject}" for rule in graver.get(name, [])]
            if impact is Impact.DATA_AT_RISK:
                causes = _causes_beneath(device, layout, latest) + causes
        elif name.startswith("raid."):
            causes = drive_keys(sorted(dropped)) + ([f"raid.failed:{subject}"] if name == "raid.degraded" else [])
        finding = sign.rule.finding(
            subject,
            (quote for event in (*group[:2], *group[-2:]) for quote in event.line.evidence),
            f"{_particulars(name, group[-1], log)} {_when(len(group), age, log)}".strip(),
            culprit=culprit,
            impact=impact,
            caused_by=causes,
            endangers=mounts if impact.level is Level.EMERGENCY else (),
        )
        findings.append(finding)
    return findings


def _dropped_by_arrays(log: Log) -> set[str]:
    found = (re.search(r"Disk failure on (\w+)", line.message) for line in log.lines)
    return {drive_of(it[1]) for it in found if it}


def _causes_beneath(device: str, layout: Layout, latest: dict[str, str]) -> list[str]:
    parts = layout.beneath(device)
    causes = [f"raid.failed:{part}" for part in parts] + drive_keys(sorted(parts, key=lambda it: it == device))
    if not layout.mounts and device.startswith(_STACKED):  # a paste does not say what lies beneath
        rules = ("lvm.thin_full", "raid.failed", "disk.unreadable", "disk.offline", "disk.io_errors")
        causes = [f"{rule}:{latest[rule]}" for rule in rules if rule in latest] + causes
    return causes


def _particulars(rule: str, event: Event, log: Log) -> str:
    if rule == "memory.oom_kill":
        report = "\n".join(line.message for line in log.lines[max(event.position - 3, 0) : event.position + 1])
        held = re.search(r"anon-rss:(\d{1,15})kB", event.line.message)
        size = f" It held {size_in_words(int(held[1]) * 1024)}." if held else ""
        if re.search("Memory cgroup out of memory|CONSTRAINT_MEMCG|as a result of limit", report):
            group = re.search(r"(?:oom_memcg=|limit of )([^\s,]+)", report)
            limited = group[1] if group else "its cgroup"
            return f"It reached the memory limit of {limited}; the machine may have plenty.{size}"
        return f"The whole machine ran out of memory.{size}"
    if rule == "kernel.hung_task":
        stack = "\n".join(line.message for line in log.lines[event.position : event.position + 30])
        return next(
            (f"Its stack shows it waiting for {what}." for what, it in _WAITS.items() if re.search(it, stack)), ""
        )
    return ""


def _when(count: int, age: float, log: Log) -> str:
    said = f"The kernel log has {plural(count, 'line')} about it"
    if not log.uptime:
        return f"{said}."
    size, unit = (DAY, "day") if age >= 2 * DAY else (HOUR, "hour") if age >= 2 * HOUR else (60, "minute")
    return f"{said}, the last {plural(int(age // size), unit)} ago."


def _examine_hardware(case: Case) -> Reading[None]:
    log, layout = yield from _log_and_layout()
    if log.unread:
        case.unchecked("kernel log", log.unread.model_copy(update={"command": "dmesg", "exit_code": 1}), emergency=True)
    events = list(events_in(log, _HARDWARE))
    ports: dict[str, str] = {}
    if any(event.subject and _PORT.fullmatch(event.subject) for event in events):
        links = yield from read("ls -l /sys/block")
        for path in re.findall(r"-> (\S+)", links.stdout):
            *folders, device = path.split("/")
            ports |= {folder: device for folder in folders if _PORT.fullmatch(folder)}
    case.report(*_findings(log, events, layout, ports))


def _log_and_layout() -> Reading[tuple[Log, Layout]]:
    readings: Sequence[Reading[Log | Layout]] = (read_log(), read_layout())
    log, layout = yield from together(readings)
    assert isinstance(log, Log)
    assert isinstance(layout, Layout)
    return log, layout


def _examine_software(case: Case) -> Reading[None]:
    log = yield from read_log()
    case.report(*_findings(log, events_in(log, software_signs.SIGNS), Layout(), {}))


def _judge_paste(out: Read, _: Thresholds) -> list[Finding] | None:
    log, signs = Log(parse_lines(out)), (*_HARDWARE, *software_signs.SIGNS)
    if findings := _findings(log, events_in(log, signs), Layout(), {}):
        return findings
    if not log.lines:  # with no filter, an empty journal means only that it could not be read
        return [] if "-- No entries --" in out.stdout and re.search(r" (?:-p|--priority)", out.command) else None
    ours = [line for line in log.lines if not line.program]
    stamped = sum(line.stamped for line in ours)
    if not (stamped * 3 >= len(ours) if stamped else ours and re.search(UNSTAMPED, out.stdout, re.MULTILINE)):
        return None
    # What another program complains of is beyond these rules, and must not pass for health.
    complaints = any(sounds_wrong(line.program) for line in log.lines)
    return other_errors(log, signs) or (None if complaints else [])


# What the log says of hardware stands whatever is fixed, and folds into the drives' findings; so it is read once.
CHECKS = [
    Check("kernel log", _examine_hardware, r"i/o|read-?only|corrupt|kernel|reboot", emergency=True, rerun=False),
    Check("kernel events", _examine_software, r"kill|oom|hang|hung|stuck|freez|crash|nfs|drop"),
]
FORMAT = Format(
    "dmesg",
    r"^dmesg\b|^journalctl\b.* (?:-[a-z]*k|--dmesg)|\bkern\.log",
    f"{LOOKS_LIKE}|{UNSTAMPED}",
    _judge_paste,
)

"""What a person wants to know first: what this machine is, how busy, and what changed lately."""

import re

from triage.checks.engine import Case, Check, Output, Reading, gather, read_all
from triage.checks.facts.files import in_container
from triage.checks.facts.load import parse_stalls
from triage.checks.facts.memory import parse_meminfo
from triage.checks.facts.processes import Processes, processes
from triage.checks.facts.texts import Excerpts
from triage.checks.facts.vitals import cores, vitals
from triage.core.text import duration, plural, size_in_words, some

_PACKAGES = (
    "grep -shE ' (install|upgrade|remove) |(Installed|Upgraded|Updated|Erased?): ' "
    "/var/log/dpkg.log /var/log/yum.log /var/log/dnf.rpm.log | tail -n 200"
)
_ETC = "find /etc -xdev -type f -mmin -2880 -printf '%TY-%Tm-%Td %TH:%TM %p\\n' | sort -r | head -n 40"
_BOOTS = "last -n 5 --time-format iso reboot"
_CHANGES_BY_ITSELF = re.compile(r"(?:-|\.cache|\.lock|/adjtime|/mtab|/\.updated|/machine-id)$|^/etc/\.git/")


def examine(case: Case) -> Reading[None]:
    counters, table, container = yield from gather(vitals(), processes(), in_container())
    packages, etc, boots = yield from read_all(_PACKAGES, _ETC, _BOOTS, timeout=5)
    whose = " (the host's)" if container else ""
    started = re.findall(r"^reboot .*?(\d{4}-\d\d-\d\d)T(\d\d:\d\d)", boots.seen, re.MULTILINE)
    picture = {
        "System": _system(counters, container),
        **{label: text + whose for label, text in _figures(counters).items()},
        "Top processes": _top(table.seen),
        "Last package change": _last_package_change(packages),
        "Changed in /etc": _last_edits(etc),
        "Last boots": ", ".join(f"{day} {time}" for day, time in started[:3]),
    }
    for label, text in picture.items():
        if text:
            case.describe(label, text)


def _system(counters: Excerpts, container: bool) -> str:
    if not (kernel := counters.first("/proc/sys/kernel/osrelease")):
        return ""
    release = counters.lines.get("/etc/os-release", [])
    names = [line.partition("=")[2].strip("\"' \r") for line in release if line.startswith("PRETTY_NAME=")]
    place = ", in a container" if container else ""
    return ", ".join([*names, f"Linux {kernel}", plural(cores(counters), "core")]) + place


def _figures(counters: Excerpts) -> dict[str, str]:
    figures = {}
    if uptime := counters.numbers("/proc/uptime"):
        figures["Uptime"] = duration(uptime[0])
    if loads := counters.numbers("/proc/loadavg")[:3]:
        figures["Load"] = ", ".join(f"{load:.2f}" for load in loads) + " over 1, 5 and 15 minutes"
    if not (source := counters.sources.get("/proc/meminfo")):
        return figures
    if memory := parse_meminfo(source):
        swap = f"{size_in_words(memory.swap_total - memory.swap_free)} of {size_in_words(memory.swap_total)} swap used"
        available = f"{size_in_words(memory.available)} of {size_in_words(memory.total)} available"
        figures["Memory"] = f"{available}, {swap if memory.swap_total else 'no swap'}"
    if waits := [f"{stall.resource} {stall.percent:.0f}%" for stall in parse_stalls(source) if not stall.of_all_tasks]:
        figures["Pressure"] = f"{', '.join(waits)} of the last minute spent waiting"
    return figures


def _top(table: Processes) -> str:
    busy = [process for process in table.values() if process.cpu >= 5 and process.age >= 5]
    busiest = sorted(busy, key=lambda process: -process.cpu)[:2]
    largest = sorted(table.values(), key=lambda process: -process.memory)[:3]
    shares = [f"{process.name} {process.cpu:.0f}% CPU" for process in busiest]
    return ", ".join(shares + [f"{process.name} {size_in_words(process.memory)}" for process in largest])


def _last_package_change(log: Output) -> str:
    changes = re.findall(r"^(\d{4}-\d\d-\d\d|\w{3} [ \d]\d)\S* (?:\S+ )?\w+:? (?:\d+:)?([^\s:]+)", log.seen, re.M)
    if not changes:
        return ""
    last_day, _ = changes[-1]
    names = dict.fromkeys(re.split(r"-\d", name)[0] for day, name in reversed(changes) if day == last_day)
    return f"{last_day}: {some(list(names))}"


def _last_edits(listing: Output) -> str:
    rows = re.findall(r"^(\S+ \S+) (/.*)", listing.seen, re.MULTILINE)
    edits = {path.removeprefix("/etc/"): when for when, path in rows if not _CHANGES_BY_ITSELF.search(path)}
    if not edits:
        return ""
    return f"{', '.join(list(edits)[:3])}{' and more' if len(edits) > 3 else ''} (latest {max(edits.values())})"


CHECK = Check("overview", examine)

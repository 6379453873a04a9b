"""What a person wants to know first: what this machine is, how busy, and what changed lately."""

from collections.abc import Sequence

from triage.checks.engine import Case, Check, Reading, gather
from triage.checks.facts.changes.change import Change, Period, without_gaps
from triage.checks.facts.changes.summary import summarised
from triage.checks.facts.changes.timeline import changes_in, glance, lately
from triage.checks.facts.files import in_container
from triage.checks.facts.load import parse_stalls
from triage.checks.facts.memory import parse_meminfo
from triage.checks.facts.processes import Processes, processes
from triage.checks.facts.services import Service, services
from triage.checks.facts.texts import Excerpts
from triage.checks.facts.vitals import cores, vitals
from triage.core.text import duration, plural, size_in_words, some

_MOST_SERVICES = 12
_LATEST = 4  # changes that are named


def examine(case: Case) -> Reading[None]:
    recent = without_gaps(_lately(has_symptom=bool(case.symptom)))
    counters, table, container, changes = yield from gather(vitals(), processes(), in_container(), recent)
    serving = yield from services()
    whose = " (the host's)" if container else ""
    picture = {
        "System": _system(counters, container),
        **{label: text + whose for label, text in _figures(counters).items()},
        "Serving": _serving(serving.seen),
        "Top processes": _top(table.seen),
        **changes,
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


def _serving(everything: Sequence[Service]) -> str:
    """Those that listen come first."""
    own = sorted((service for service in everything if not service.is_base), key=lambda service: not service.listeners)
    return some([_with_listeners(service) for service in own], _MOST_SERVICES)


def _with_listeners(service: Service) -> str:
    ports = sorted({listener.port for listener in service.listeners} - {0})
    paths = [listener.host for listener in service.listeners if not listener.port]
    places = some([f":{port}" for port in ports] or paths[:1], 3)
    return service.name.removesuffix(".service") + (f" ({places})" if places else "")


def _top(table: Processes) -> str:
    busy = [process for process in table.values() if process.cpu >= 5 and process.age >= 5]
    busiest = sorted(busy, key=lambda process: -process.cpu)[:2]
    largest = sorted(table.values(), key=lambda process: -process.memory)[:3]
    shares = [f"{process.name} {process.cpu:.0f}% CPU" for process in busiest]
    return ", ".join(shares + [f"{process.name} {size_in_words(process.memory)}" for process in largest])


def _lately(has_symptom: bool) -> Reading[dict[str, str]]:
    """The whole timeline is read only for someone who has something to explain."""
    if not (period := (yield from lately())):
        return {}
    packages, edits, boots = yield from glance(period)
    latest = summarised((yield from changes_in(period)))[-_LATEST:] if has_symptom else []
    return {
        "Last package change": _last_package_change(packages, period),
        "Changed in /etc": _last_edits(edits, period),
        "Last boots": ", ".join(period.stamp(boot.at) for boot in boots[:3]),
        "Latest changes": "; ".join(f"{period.stamp(change.at)} {change.what}" for change in reversed(latest)),
    }


def _last_package_change(changes: Sequence[Change], period: Period) -> str:
    if not changes:
        return ""
    last_day = period.local(changes[-1].at).date()
    names = dict.fromkeys(change.name for change in reversed(changes) if period.local(change.at).date() == last_day)
    return f"{last_day}: {some(list(names))}"


def _last_edits(latest_first: Sequence[Change], period: Period) -> str:
    if not latest_first:
        return ""
    names = ", ".join(change.name.removeprefix("/etc/") for change in latest_first[:3])
    return f"{names}{' and more' if len(latest_first) > 3 else ''} (latest {period.stamp(latest_first[0].at)})"


CHECK = Check("overview", examine)

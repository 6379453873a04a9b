"""The kernel often names only where a drive is plugged in, or a part of the drive. This finds the drive."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from triage.checks.engine import Reading, read
from triage.checks.facts.block_devices import drive_of
from triage.checks.rulebook.drives import FOLDING_ORDER
from triage.checks.signs.matching import Event
from triage.core.regex import Regex

_PORT = Regex(r"ata\d+|\d+:\d+:\d+:\d+")
_BURST = 15  # lines


def drives_by_port(events: Sequence[Event]) -> Reading[dict[str, str]]:
    """Asks the machine only if an event names a port."""
    if not any(_PORT.fullmatch(event.subject) for event in events):
        return {}
    links = yield from read("ls -l /sys/block", about="drives")
    ports: dict[str, str] = {}
    for path in re.findall(r"-> (\S+)", links.seen):
        *folders, device = path.split("/")
        ports |= dict.fromkeys(filter(_PORT.fullmatch, folders), device)
    return ports


def traced_to_drives(events: Sequence[Event], ports: Mapping[str, str]) -> list[Event]:
    drives = {**_named_just_after(list(filter(_is_about_a_drive, events))), **ports}
    return [
        replace(event, subject=drive_of(drives.get(event.subject, event.subject)))
        if _is_about_a_drive(event)
        else event
        for event in events
    ]


def _named_just_after(events: Sequence[Event]) -> dict[str, str]:
    """For a port, or for no name at all, the drive that the same burst of errors goes on to name."""
    named = {event.position: event.subject for event in events if event.subject.startswith("sd")}
    drives: dict[str, str] = {}
    for event in events:
        if not event.subject or _PORT.fullmatch(event.subject):
            burst = range(event.position, event.position + _BURST)
            if drive := next(filter(None, map(named.get, burst)), None):
                drives.setdefault(event.subject, drive)
    return drives


def _is_about_a_drive(event: Event) -> bool:
    return event.sign.rule in FOLDING_ORDER

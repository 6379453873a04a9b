"""Finds signs in a log, and gathers the lines that tell of one trouble."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from triage.checks.engine import Cause, Rule
from triage.checks.facts.log import Line, Log
from triage.checks.signs.sign import DAY, HOUR, Sign
from triage.core.models import Impact
from triage.core.text import plural

_NEARBY = 12  # lines


@dataclass(frozen=True)
class Event:
    sign: Sign
    subject: str  # empty if the line names none
    position: int
    line: Line


@dataclass(frozen=True)
class Trouble:
    """All the events of one rule about one subject."""

    rule: Rule
    subject: str
    events: Sequence[Event]
    log: Log

    @property
    def last(self) -> Event:
        return self.events[-1]

    @property
    def impact(self) -> Impact:
        if self.last.line.age > self.last.sign.fresh:
            return Impact.DEGRADED
        return self.last.sign.impact or self.rule.impact

    def cause(self, detail: str = "", caused_by: Sequence[str] = ()) -> Cause:
        """Quotes the first and the last lines, and says how many there are."""
        evidence = [quote for event in (*self.events[:2], *self.events[-2:]) for quote in event.line.evidence]
        count = f"The {self.log.name} log has {plural(len(self.events), 'line')} about it"
        when = f", the last {_in_words(self.last.line.age)} ago" if self.last.line.age else ""
        return Cause(self.last.sign.meaning, evidence, detail=f"{detail} {count}{when}.".strip(), caused_by=caused_by)


def events_in(log: Log, signs: Iterable[Sign]) -> list[Event]:
    """Those that still count, in the log's order."""
    text = "\n".join(line.message for line in log.lines)
    events = []
    for sign in signs:
        # On most logs, most patterns need not even be compiled.
        possible = [pattern for pattern in sign.patterns if text and fixed_part(pattern) in text]
        if possible and (log.pasted or not sign.pasted_only):
            events += _events_of(sign, re.compile("|".join(possible)), log)
    return sorted(events, key=lambda event: event.position)


def first_sign(signs: Iterable[Sign], line: str) -> Sign | None:
    """For a log whose lines each stand alone. Only the patterns count."""
    return next((sign for sign in signs if re.search("|".join(sign.patterns), line)), None)


def troubles_in(log: Log, events: Sequence[Event]) -> list[Trouble]:
    """An event that names no subject joins the first of its rule that does."""
    first_named = {event.sign.rule: event.subject for event in reversed(events) if event.subject}
    groups: dict[tuple[Rule, str], list[Event]] = defaultdict(list)
    for event in events:
        rule = event.sign.rule
        groups[rule, event.subject or first_named.get(rule) or event.sign.subject or log.name].append(event)
    return [Trouble(rule, subject, group, log) for (rule, subject), group in groups.items()]


def fixed_part(pattern: str) -> str:
    """The longest plain text that every match holds."""
    outline, groups = re.sub(r"\[(?:\\.|[^\]\\])+\]|\\(?:x\w\w|u\w{4}|.)", ".", pattern), 1
    while groups:
        outline, groups = re.subn(r"\([^()]*\)", ".", outline)
    return "" if "|" in outline else max(re.split(r".(?:[?*+]|\{[\d,]+\})[+?]?|[.^$]", outline), key=len)


def _events_of(sign: Sign, pattern: re.Pattern[str], log: Log) -> list[Event]:
    by_subject: dict[str, list[Event]] = defaultdict(list)
    for position, line in enumerate(log.lines):
        if found := pattern.search(line.message):
            if line.age <= sign.kept and _fits_context(sign, log, position):
                by_subject[_subject(found)].append(Event(sign, _subject(found), position, line))
        elif by_subject and sign.cleared_by and (found := re.search(sign.cleared_by, line.message)):
            by_subject.pop(_subject(found), None)
    least = sign.least if log.pasted else max(sign.least, sign.least_live)
    return [event for events in by_subject.values() if len(events) >= least for event in events]


def _subject(found: re.Match[str]) -> str:
    return next(filter(None, found.groups()), "")


def _fits_context(sign: Sign, log: Log, position: int) -> bool:
    def is_near(pattern: str) -> bool:
        return any(map(re.compile(pattern).search, log.around(position, _NEARBY, _NEARBY)))

    if sign.not_near and is_near(sign.not_near):
        return False
    return not sign.near or is_near(sign.near)


def _in_words(seconds: float) -> str:
    for size, unit in ((DAY, "day"), (HOUR, "hour")):
        if seconds >= 2 * size:
            return plural(int(seconds // size), unit)
    return plural(int(seconds // 60), "minute")

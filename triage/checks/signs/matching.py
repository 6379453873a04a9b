"""Finds signs in a log, and gathers the lines that tell of one trouble."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import accumulate

from triage.checks.engine import Cause, Rule
from triage.checks.facts.log import Line, Log
from triage.checks.signs.sign import DAY, HOUR, Sign
from triage.core.models import Impact
from triage.core.text import plural
from triage.core.values import value_class

_NEARBY = 12  # lines

Filter = Callable[[Sign, Line, re.Match[str]], bool]


@value_class
class Event:
    sign: Sign
    subject: str  # empty if the line names none
    position: int
    line: Line


@value_class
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
        sign = self.last.sign
        return Cause(sign.meaning, evidence, sign.advice, f"{detail} {count}{when}.".strip(), caused_by)


def events_in(log: Log, signs: Iterable[Sign], is_meant: Filter | None = None) -> list[Event]:
    """Those that still count, in the log's order. `is_meant` can turn a match down."""
    places: dict[str, list[int]] = defaultdict(list)
    for position, line in enumerate(log.lines):
        places[line.message].append(position)
    messages = list(places)
    text, ends = "\n".join(messages), list(accumulate(len(message) + 1 for message in messages))
    events = []
    for sign in (sign for sign in signs if text and (log.pasted or not sign.pasted_only)):
        # On most logs, most patterns need not even be compiled.
        possible = {index for pattern in sign.patterns for index in _holding(fixed_part(pattern), text, ends)}
        if positions := sorted(position for index in possible for position in places[messages[index]]):
            events += _events_of(sign, log, positions, is_meant)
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


@cache
def fixed_part(pattern: str) -> str:
    """The longest plain text that every match holds."""
    outline, groups = re.sub(r"\[(?:\\.|[^\]\\])+\]|\\(?:x\w\w|u\w{4}|.)", ".", pattern), 1
    while groups:
        outline, groups = re.subn(r"\([^()]*\)", ".", outline)
    return "" if "|" in outline else max(re.split(r".(?:[?*+]|\{[\d,]+\})[+?]?|[.^$]", outline), key=len)


def _holding(part: str, text: str, ends: Sequence[int]) -> Iterator[int]:
    """The numbers of the lines of a text that hold this part. `ends` says where each next line begins."""
    place = text.find(part)
    while place >= 0:
        index = bisect_right(ends, place)
        yield index
        place = text.find(part, ends[index])


def _events_of(sign: Sign, log: Log, positions: Sequence[int], is_meant: Filter | None) -> list[Event]:
    pattern = re.compile("|".join(sign.patterns))
    events = []
    for position in positions:
        line = log.lines[position]
        found = pattern.search(line.message) if line.age <= sign.kept else None
        if found and _fits_context(sign, log, position) and (is_meant is None or is_meant(sign, line, found)):
            events.append(Event(sign, _subject(found), position, line))
    events = _uncleared(sign, log, events) if events and sign.cleared_by else events
    counts = Counter(event.subject for event in events)
    least = sign.least if log.pasted else max(sign.least, sign.least_live)
    return [event for event in events if counts[event.subject] >= least]


def _uncleared(sign: Sign, log: Log, events: Sequence[Event]) -> list[Event]:
    pattern, own = re.compile(sign.cleared_by), {event.position for event in events}
    cleared = {
        _subject(found): position
        for position in range(events[0].position, len(log.lines))
        if position not in own and (found := pattern.search(log.lines[position].message))
    }
    return [event for event in events if event.position > max(cleared.get(event.subject, -1), cleared.get("", -1))]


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

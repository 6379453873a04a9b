"""The views with which a model starts, each cut down to its most telling lines."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from triage.agent.views import show_view
from triage.checks.views.logs import HARMLESS
from triage.core.errors import Refused, TargetError
from triage.core.text import plural
from triage.remediation.workbench import Workbench

_WHOLE_VIEW = 1_000_000  # characters; the latest changes come last, so they must not be cut before the choice is made
_MOST_GAPS = 5
_FEW = 4
_SECONDS = {"s": 1, "minutes": 60, "hours": 3600, "days": 86400}
_LAST_LOGGED = re.compile(r", last (\d+) (s|minutes|hours|days) ago: ")
_CHANGE = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d  (\w+): (.*)")
# Triage's own doings are told as the machine's past, and enabling a unit also makes a link for each run level.
_TOLD_OTHERWISE = re.compile(r"\S+ \S+  (?:triage: |difference: found by Triage|file: /etc/rc\w\.d/[SK]\d\d)")

Ranks = dict[int, tuple[float, ...]]  # by the line's number; the lowest is kept first, and one with none is left out


class _Block(NamedTuple):
    """A service's heading, and the lines under it."""

    numbers: list[int]
    is_suspected: bool


def excerpts(bench: Workbench) -> dict[str, list[str]]:
    """By the tag that each is to stand in."""
    if not bench.platform.has_views:
        return {}
    state = bench.session.state
    named = [state.created.symptom, *(f"{finding.key} {finding.title}" for finding in state.open_findings)]
    suspects = {_stem(word) for word in re.findall(r"[\w@.-]+", " ".join(named))}
    return {
        "services": _excerpt(bench, "services", 3500, lambda lines: _rank_services(lines, suspects)),
        "errors": _excerpt(bench, "logs.errors", 4000, lambda lines: _rank_errors(lines, suspects)),
        "changes": _excerpt(bench, "changes", 2000, _rank_changes),
    }


def clipped(text: str, limit: int = 300) -> str:
    """On one line. What is left of it can still be quoted, since evidence is matched whatever its spaces."""
    line = " ".join(text.split())
    return line if len(line) <= limit else line[:limit] + " [...]"


def _excerpt(bench: Workbench, name: str, budget: int, rank: Callable[[Sequence[str]], Ranks]) -> list[str]:
    try:
        read = show_view(bench, name, cap=_WHOLE_VIEW)
    except (Refused, TargetError) as error:
        return [f"The view {name} could not be read: {clipped(bench.reader.redactor.redact(str(error)))}"]
    lines = read.stdout.split("\n") if read.stdout else []
    ranks = rank(lines)
    kept: dict[int, str] = {}
    for number in sorted(ranks, key=ranks.__getitem__):
        line = ("  " if lines[number].startswith(" ") else "") + clipped(lines[number], 400)
        budget -= len(line) + 1
        if budget < 0:
            break
        kept[number] = line
    shown = [f"`{read.command}` shows{':' if kept else ' nothing.'}", *(kept[number] for number in sorted(kept))]
    if len(kept) < len(ranks) or read.cut:
        left_out = "more" if read.cut else plural(len(ranks) - len(kept), "more line")
        shown.append(f"[It has {left_out}, which read_view gives.]")
    gaps = read.note.splitlines()
    more_gaps = [f"And {len(gaps) - _MOST_GAPS:,} more that were not checked."] if gaps[_MOST_GAPS:] else []
    return [*shown, *map(clipped, gaps[:_MOST_GAPS]), *more_gaps]


def _stem(name: str) -> str:
    return name.lower().rstrip(".").removesuffix(".service").partition("@")[0]


def _blocks(lines: Sequence[str], suspects: set[str]) -> Iterator[_Block]:
    starts = [number for number, line in enumerate(lines) if not (number and line.startswith(" "))]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=False):
        yield _Block(list(range(start, end)), _stem(lines[start].partition(":")[0]) in suspects)


def _rank_services(lines: Sequence[str], suspects: set[str]) -> Ranks:
    """All about those that a finding or the symptom names. Of the rest, the names, then the links, then the files."""
    ranks: Ranks = {}
    for block in _blocks(lines, suspects):
        heading, *details = block.numbers
        ranks[heading] = (not block.is_suspected, 0, heading)
        for number in details:
            is_a_link = lines[number].startswith(("  listens on:", "  is set to use:", "  connects to:"))
            if lines[number] != f"  unit: {lines[heading].partition(':')[0]}":
                ranks[number] = (not block.is_suspected, 1 if is_a_link else 2, number)
    return ranks


def _rank_errors(lines: Sequence[str], suspects: set[str]) -> Ranks:
    """Each service's latest error before any service's second, so that a noisy one does not crowd out the others."""
    ranks: Ranks = {}
    for block in _blocks(lines, suspects):
        latest = _LAST_LOGGED.search(lines[block.numbers[1]]) if block.numbers[1:] else None
        age = int(latest[1]) * _SECONDS[latest[2]] if latest else math.inf
        for depth, number in enumerate(block.numbers):
            ranks[number] = (0 if block.is_suspected and depth <= _FEW else max(depth, 1), age, number)
            if lines[number].startswith(f"  {HARMLESS}"):
                ranks[number] = (math.inf, age, number)
    return ranks


def _rank_changes(lines: Sequence[str]) -> Ranks:
    """The latest few of each kind, and then the latest of all but logins and plain starts."""
    ranks: Ranks = {}
    counts: Counter[str] = Counter()
    for number, line in reversed(list(enumerate(lines))):
        if not (change := _CHANGE.match(line)):
            ranks[number] = (0, number)
        elif not _TOLD_OTHERWISE.match(line):
            counts[change[1]] += 1
            is_routine = change[1] == "login" or change[2].endswith(" was started")
            ranks[number] = (min(counts[change[1]], _FEW + 2 if is_routine else _FEW + 1), -number)
    return ranks

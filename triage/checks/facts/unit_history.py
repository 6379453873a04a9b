"""What became of each unit, by what systemd logged."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from triage.checks.facts.journal import Entry
from triage.checks.facts.unit_states import State
from triage.checks.facts.units import NAME
from triage.core.regex import Regex

FAILED = Regex(rf"(?:Unit )?({NAME}):? (?:Failed with result|(?:Unit )?entered failed)")
_ALSO_FAILED = Regex(
    rf"({NAME}):? (?:[Ss]tart request repeated|Failed at step|(?:[Mm]ain|[Cc]ontrol) process exited, code=(?:dumped"
    rf"|killed, status=(?:9|11|6)/|exited,? status=(?!0|143|130)))|Failed to start (?:({NAME})|(.+?)\.?$)"
)
_RESTARTED = Regex(rf"({NAME}): Scheduled restart job, restart counter is at (\d{{1,9}})")
_STARTED = Regex(rf"(?:Started|Finished) (?!Session |User Manager)(?:({NAME}))?")
_NEARBY = 60  # entries


def states_in(notes: Sequence[Entry]) -> list[State]:
    """Of each unit that failed at some time. An excerpt may lack systemd's verdict, and then lesser signs count."""
    states: dict[str, State] = {}
    failures: Counter[str] = Counter()
    counted: dict[str, int] = {}
    lacks_a_verdict = not any(FAILED.match(note.text) for note in notes)
    for note in notes:
        if failed := FAILED.match(note.text):
            states[failed[1]] = State(failed[1], note.evidence, "failed")
            failures[failed[1]] += 1
        elif again := _RESTARTED.match(note.text):
            counted[again[1]] = int(again[2])
        elif lacks_a_verdict and (failed := _ALSO_FAILED.match(note.text)):
            name = failed[1] or failed[2] or next(iter(states), failed[3])
            states[name] = State(name, note.evidence, "failed")
        elif started := _STARTED.match(note.text):
            # Older versions give only the description, which is enough if the log is of one unit.
            name = started[1] or (next(iter(states)) if len(states) == 1 else "")
            if name in states:
                states[name] = replace(states[name], active="active")
    return [replace(state, restarts=max(failures[name], counted.get(name, 0))) for name, state in states.items()]


def entries_by_unit(entries: Sequence[Entry]) -> dict[str, Sequence[Entry]]:
    """In a log of many units: those of the program that is named like a unit, shortly before that last failed."""
    ends = {failed[1]: place for place, entry in enumerate(entries) if (failed := FAILED.match(entry.text))}
    return {
        name: [entry for entry in entries[max(end - _NEARBY, 0) : end] if _is_of(name, entry)]
        for name, end in ends.items()
    }


def _is_of(unit: str, entry: Entry) -> bool:
    return entry.text.startswith(f"{unit}: ") if entry.is_systemds else entry.by[:3] == unit[:3]

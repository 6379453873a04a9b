"""When a unit began to fail."""

from collections.abc import Sequence

from triage.checks.engine import Reading, command, lines_of, read
from triage.checks.facts.changes.change import without_gaps
from triage.checks.facts.journal import Entry, parse_journal
from triage.core.regex import Regex

_ONE_PAGE = 150  # entries; with so many, earlier ones may be missing
_MOST_NOTES = 20_000
_A_GOOD_RUN = 120  # seconds
_ENDED_WELL = Regex(r": (?:Deactivated successfully|Succeeded)\.")


def failing_since(unit: str, entries: Sequence[Entry]) -> Reading[int]:
    """The first failure since it last ran well, from the end of its journal. 0 if that cannot be told."""
    began, is_certain = _first_failure(entries)
    if is_certain or not began or len(entries) < _ONE_PAGE:
        return began
    asked = command("journalctl", f"UNIT={unit}", "_PID=1", "-b", "-n", _MOST_NOTES, "-o", "short-unix", "--no-pager")
    notes = yield from without_gaps(read(asked, timeout=10))
    began, is_certain = _first_failure(parse_journal(notes))
    return began if is_certain or (notes.is_whole and len(lines_of(notes.seen)) < _MOST_NOTES) else 0


def _first_failure(entries: Sequence[Entry]) -> tuple[int, bool]:
    """Its time, and whether a good run was seen before it."""
    began = 0
    for note in reversed([entry for entry in entries if entry.is_systemds]):
        if "Failed with result" in note.text:
            began = note.time
        elif began and _shows_a_good_run(note, began):
            return began, True
    return began, False


def _shows_a_good_run(note: Entry, failed_at: int) -> bool:
    if note.text.startswith("Started "):
        return failed_at - note.time > _A_GOOD_RUN
    return _ENDED_WELL.search(note.text) is not None

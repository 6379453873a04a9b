"""What `journal archive` did, and what `journal verify` found of the archives."""

from pathlib import Path

from triage.app.archiving import Reason, Tally
from triage.app.audit import Verified
from triage.cli.screen import Screen
from triage.core.text import plural, size_in_words, some

_REASONS = {
    Reason.RECENT: "too recent",
    Reason.OPEN: "still open, or in use",
    Reason.UNDOABLE: "can still be undone, or has a backup or snapshot",
    Reason.ACCEPTANCE: "holds an acceptance that still counts",
    Reason.DAMAGED: "does not verify",
}


def show_tally(screen: Screen, tally: Tally, folder: Path, *, dry_run: bool) -> None:
    sessions = plural(tally.archived, "session")
    if dry_run:
        screen.say(f"Would archive {sessions}. Nothing was changed.")
    elif tally.archived:
        screen.say(f"Archived {sessions} ({size_in_words(tally.archive_bytes)}) to {folder}")
    else:
        screen.say("Archived 0 sessions.")
    if not tally.kept:
        return
    screen.say(f"Kept {plural(tally.kept.total(), 'session')}:")
    width = len(f"{max(tally.kept.values()):,}")
    for reason, words in _REASONS.items():
        if count := tally.kept[reason]:
            example = "" if reason is Reason.RECENT else f" ({tally.examples[reason]}{', ...' if count > 1 else ''})"
            screen.say(words, (example, "dim"), label=f"  {count:>{width},}", indent=width + 4)
    if tally.kept[Reason.UNDOABLE]:
        screen.say("`triage backups` lists the backups, and `triage discard` lets one go.")


def show_archives(screen: Screen, verified: Verified, home: Path) -> None:
    if verified.archives:
        screen.say(
            f"Archived: {plural(verified.archives, 'session')}, each with its signed record and its file intact."
        )
    if verified.moved:
        screen.say(
            f"Archived and moved away: {plural(len(verified.moved), 'session')}, each with its signed record. "
            f"Not in {home} any more: {some(verified.moved, 2)}. Check each where it is now, with --file."
        )

"""The two-person rule: whoever is behind a change cannot also approve it."""

from triage.app.settings import Settings
from triage.core.progress import Progress
from triage.core.state import State


def part_in(name: str, progress: Progress, state: State) -> str:
    """What that person did to bring the change about, in words; empty if nothing."""
    created = state.created
    parts = {"wrote or amended this change": progress.writers}
    if progress.asked_for_by:  # an undo, in which whoever started the session had no hand
        parts["asked for this undo"] = (progress.asked_for_by,)
    else:
        parts["took this change up" if created.advice else "started this session"] = (created.operator,)
        parts["took this session over"] = (state.taken_over_by,)
        parts["wrote the message that led to this change"] = progress.prompted_by
    return next((part for part, names in parts.items() if name.lower() in map(str.lower, names)), "")


def why_not_approve(name: str, progress: Progress, state: State, settings: Settings) -> str:
    if settings.two_person and state.driver != "cli" and (part := part_in(name, progress, state)):
        return f"{name} {part}, so under the two-person rule someone else must approve."
    return ""

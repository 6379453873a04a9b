"""A person agrees with a model's dispute. That holds in one session, since the key may later stand for a real fault."""

from triage.core.errors import Conflict, NotFound, UsageError
from triage.core.events import FindingDismissed
from triage.core.models import Acceptance, Level
from triage.core.session import Session
from triage.core.text import one_line


def dismiss(session: Session, key: str, reason: str, by: str) -> None:
    state = session.state
    if key not in state.disputes:
        raise NotFound(
            f"The model has not disputed `{one_line(key, 80)}` in this session. "
            f"It has disputed: {', '.join(state.disputes) or 'nothing'}.",
            hint="For a known finding, use `triage accept`.",
        )
    finding = state.findings[key]
    if finding.level is Level.EMERGENCY and not reason:
        raise UsageError(
            f"{key} is an emergency. To dismiss it, check for yourself, and give your reason.", hint="Use --reason."
        )

    def still_counts() -> None:
        if key in state.resolved or state.acceptance_of(finding):
            raise Conflict(f"{key} no longer counts, so there is nothing to dismiss.")
        if state.findings[key].title != finding.title:
            raise Conflict(f"{key} has changed since it was shown. Look at it again.")

    agreement = Acceptance(
        key=key,
        host=state.created.target.name,
        level=finding.level,
        reason=reason or "The model's reason holds.",
        by=by,
        dismissed=True,
    )
    session.record(FindingDismissed(acceptance=agreement), require=still_counts)

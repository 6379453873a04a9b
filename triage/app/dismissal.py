"""A person's word that a finding is wrong or gone. It does not last, since the key may later stand for a real fault."""

from triage.app.records import Records
from triage.core.errors import Conflict, NotFound, UsageError
from triage.core.events import FindingDismissed
from triage.core.index import search
from triage.core.index.standing import Standing
from triage.core.models import Acceptance, Level
from triage.core.session import Session
from triage.core.text import one_line


def dismiss(records: Records, session: Session, key: str, reason: str, by: str) -> None:
    """For what the model disputes, and for what the host keeps because no later look could check it."""
    state = session.state
    if key not in state.disputes and not _is_unseen(records, session, key):
        raise NotFound(
            f"The model has not disputed `{one_line(key, 80)}` in this session. "
            f"It has disputed: {', '.join(state.disputes) or 'nothing'}.",
            hint="For a known finding, use `triage accept`.",
        )
    finding = state.findings[key]
    if key not in state.disputes and not reason:
        raise UsageError(
            f"No look has seen that {key} is gone. Check for yourself, and give your reason.", hint="Use --reason."
        )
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


def _is_unseen(records: Records, session: Session, key: str) -> bool:
    """Reported danger is not among these: it ends by a word in its session."""
    if key not in session.state.findings or key.startswith("danger."):
        return False
    (stored,) = records.index.ask(search.standing_of(session.state.created.target.name), of_hosts=True)
    return any(
        (fault.session_id, fault.key) == (session.id, key) and standing.is_unseen(fault)
        for standing in map(Standing.model_validate_json, stored)
        for fault in standing.faults
    )

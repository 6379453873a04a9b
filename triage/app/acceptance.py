"""A person's word that a finding or a gap is known, so that it stops counting on that host."""

from datetime import date

from triage.core.errors import NotFound, UsageError
from triage.core.events import FindingAccepted
from triage.core.models import Acceptance, Level
from triage.core.session import Session
from triage.core.text import one_line


def check_request(key: str, reason: str, until: date | None) -> None:
    if key.startswith("model:"):
        raise UsageError("A model's finding has no key that lasts from run to run, so it cannot be accepted.")
    if not reason.strip():
        raise UsageError("An acceptance needs a reason.", hint="Give it with --reason.")
    if until and until < date.today():
        raise UsageError("An acceptance's last day cannot be in the past.", hint="Correct --until.")


def accept(session: Session, key: str, reason: str, until: date | None, by: str) -> Acceptance:
    check_request(key, reason, until)
    state = session.state
    gaps = [] if key in state.findings else state.gaps_named(key)
    if not (gaps or key in state.findings):
        raise NotFound(f"This session has no finding or gap `{one_line(key, 80)}`. Give the key as its report has it.")
    if gaps and state.testimony.is_evidence:
        raise UsageError("Nothing tells one relayed machine from the next, so its gaps cannot be accepted.")
    key, level = (gaps[0].key, Level.ROUTINE) if gaps else (key, state.findings[key].level)
    if level is Level.EMERGENCY:
        raise UsageError(f"{key} is an emergency, and an emergency cannot be accepted. Deal with it instead.")
    acceptance = Acceptance(
        key=key,
        host=state.created.target.name,
        level=level,
        reason=reason,
        by=by,
        until=until,
        gap_reasons=tuple(gap.kind_of_reason for gap in gaps),
    )
    session.record(FindingAccepted(acceptance=acceptance))
    return acceptance

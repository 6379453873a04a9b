"""A report and a remediation as the service shows them: with what this caller can do about each part."""

from pydantic import Field

from triage.app.acceptance import can_accept
from triage.app.card import Row, card_of
from triage.app.offers import Offers
from triage.app.report import Report, ReportedFinding, ReportedGap, ReportedRemediation, reported_remediation
from triage.core.state import Progress


class ShownFinding(ReportedFinding):
    can_accept: bool


class ShownGap(ReportedGap):
    can_accept: bool


class ShownReport(Report):
    findings: list[ShownFinding]  # type: ignore[assignment]
    not_checked: list[ShownGap]  # type: ignore[assignment]
    can_talk: bool = Field(description="The service takes messages for it.")
    can_resume: bool
    is_answering: bool = Field(description="The model has yet to answer a message.")
    takes_photos: bool
    elsewhere: str = Field(description="Why the service cannot carry it on, or empty.")


class ShownRemediation(ReportedRemediation):
    rationale: str
    card: list[Row] = Field(description="All that the terminal's approval screen shows.")
    simulated: bool = Field(description="The session is a dry run.")
    why_not_approve: str = Field(description="Why this caller may not, or empty.")
    why_not_undo: str
    why_not_fix: str
    can_amend: bool
    can_withdraw: bool
    can_fix: bool
    taken_up_in: str | None = Field(description="The session that has this advice in hand, or has dealt with it.")


def shown_report(offers: Offers, *, with_related: bool = False) -> ShownReport:
    app, state = offers.app, offers.session.state
    report = app.report(offers.session, with_related=with_related)
    parts = {
        "findings": [ShownFinding(**dict(found), can_accept=can_accept(state, found.key)) for found in report.findings],
        "not_checked": [ShownGap(**dict(gap), can_accept=can_accept(state, gap.key)) for gap in report.not_checked],
    }
    return ShownReport(
        **dict(report) | parts,
        can_talk=not offers.why_not_talk(),
        can_resume=offers.can_resume,
        is_answering=bool(state.awaits_reply or state.undelivered) and state.is_live and app.wiring.uses_claude(state),
        takes_photos=app.wiring.takes_photos(state) and not offers.why_not_talk(),
        elsewhere=offers.elsewhere,
    )


def shown_remediation(offers: Offers, progress: Progress) -> ShownRemediation:
    dry_run, taken_up_in = offers.session.state.created.dry_run, offers.taken_up_in(progress)
    why_not_fix = offers.why_not_fix(progress) or offers.why_not_fix_there()
    return ShownRemediation(
        **dict(reported_remediation(progress)),
        rationale=progress.remediation.rationale,
        card=card_of(progress.remediation, dry_run=dry_run),
        simulated=dry_run,
        why_not_approve=offers.why_not_approve(progress),
        why_not_undo=offers.why_not_undo(progress),
        why_not_fix=why_not_fix,
        can_amend=not offers.why_not_amend(progress),
        can_withdraw=progress.is_unspent and not offers.why_not_withdraw(progress),
        can_fix=not (why_not_fix or taken_up_in),
        taken_up_in=taken_up_in,
    )

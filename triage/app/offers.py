"""What stands in the way of each thing that a person can do through the service.

Each answer is a sentence, or empty. A page shows it beforehand, and the action is refused with the same words.
"""

from dataclasses import dataclass
from functools import cached_property

from triage.app import takeover, two_person
from triage.app.operations import App
from triage.core.change import Status
from triage.core.errors import JournalError
from triage.core.progress import Progress, obstacle_to_undo
from triage.core.session import Session
from triage.core.tokens import Caller, Role
from triage.remediation import queue


@dataclass
class Offers:
    app: App
    session: Session
    caller: Caller

    @cached_property
    def elsewhere(self) -> str:
        return takeover.why_elsewhere(self.app, self.session, self.caller.name)

    @property
    def can_resume(self) -> bool:
        state = self.session.state
        is_left = state.driver != "service" and state.unsettled is not None
        has_stopped = state.status in ("stopped", "failed") or (state.status == "running" and state.driver != "service")
        return (is_left or has_stopped) and not (self.elsewhere or state.has_lost_its_change)

    def why_not_talk(self) -> str:
        if not self.elsewhere and self.session.state.driver != "service" and self.session.state.unsettled:
            # A mere message must not set off a change that was approved for somewhere else.
            return "This session has a change that is not settled, and is not carried on here yet. Carry it on first."
        return self.elsewhere

    def why_not_approve(self, progress: Progress) -> str:
        rule = two_person.why_not_approve(self.caller.name, progress, self.session.state, self.app.settings)
        return self.caller.why_not(Role.APPROVER) or rule

    def why_not_amend(self, progress: Progress) -> str:
        if progress.status is not Status.PENDING:
            return f"Only a change that waits can be amended. {queue.standing_of(progress)}"
        if not progress.remediation.can_be_amended:
            return "Triage worked this one out from its records, so it cannot be amended. Approve it or reject it."
        return self.caller.why_not(Role.OPERATOR) or self.elsewhere or self._why_no_change()

    def why_not_withdraw(self, progress: Progress) -> str:
        """Of the person. Whether there is anything to withdraw is the queue's to say."""
        if two_person.part_in(self.caller.name, progress, self.session.state):
            return self.caller.why_not(Role.OPERATOR)
        if progress.status is Status.PENDING:
            return "Only someone who asked for a change or wrote it can withdraw it. An approver can reject it."
        return self.caller.why_not(Role.APPROVER)

    def why_not_undo(self, progress: Progress) -> str:
        state, waiting = self.session.state, self.session.state.unsettled
        if obstacle := obstacle_to_undo(progress):
            return f"It cannot be undone: {obstacle}."
        if state.dangers:
            return "Danger was reported, so no change runs. Once it is over, say so in a message."
        if waiting and waiting.remediation.undoes != progress.remediation.id:
            return "Another change in this session is not settled yet. That comes first."
        if state.status == "running" and state.driver == "service":
            return "The session is at work. Try again once it waits or ends."
        return self.caller.why_not(Role.OPERATOR) or self.elsewhere or self._why_no_change()

    def why_not_fix(self, progress: Progress) -> str:
        state = self.session.state
        if any(other.remediation.amends == progress.remediation.id for other in state.remediations.values()):
            return "It was amended, and the amended change has taken its place."
        return queue.obstacle_to_taking_up(progress, state)

    def why_not_fix_there(self) -> str:
        return self.caller.why_not(Role.OPERATOR) or self._why_no_change()

    def taken_up_in(self, progress: Progress, *, dry_run: bool = False) -> str | None:
        """The session that has that advice in hand, or has dealt with it. A dry run deals with nothing."""
        if not progress.can_be_taken_up:
            return None
        for taker in self.app.records.summaries(advice_id=progress.remediation.id):
            if taker.dry_run == dry_run and (taker.is_open or (not dry_run and self._has_dealt(taker.session_id))):
                return taker.session_id
        return None

    def _has_dealt(self, session_id: str) -> bool:
        try:
            state = self.app.records.outline(session_id)
        except JournalError:
            return False
        changes = [progress for progress in state.changes if progress.remediation.is_a_change]
        if not changes:  # the fault was no longer there
            return state.status == "completed" and not (state.dangers or state.created.own_change)
        return any(progress.steps_begun and progress.status is not Status.ROLLED_BACK for progress in changes)

    def _why_no_change(self) -> str:
        return takeover.why_no_change(self.session.state.created.target, self.app.wiring.inventory)

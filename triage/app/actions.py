"""What a person does to a session through the service. The journal names them, and the inventory binds them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from triage.app import amendment, own_change, takeover
from triage.app.driver import Driver
from triage.app.offers import Offers
from triage.app.safety import safety_advice
from triage.app.service import Service
from triage.core.errors import Conflict, Forbidden, Held, Refused, TriageError, UsageError
from triage.core.events import QuestionAsked
from triage.core.progress import Progress
from triage.core.session import Session
from triage.core.tokens import Caller
from triage.remediation import queue
from triage.remediation.own import as_proposed

_PATIENCE = 2  # seconds; a worker that has just brought a session to a halt may still hold its lease


class Actions:
    def __init__(self, service: Service, session_id: str, caller: Caller) -> None:
        self._service, self._app, self._by = service, service.app, caller.name
        self.session = service.session(session_id)
        self.offers = Offers(service.app, self.session, caller)

    def remediation(self, remediation_id: str) -> Progress:
        return self._service.remediation(self.session, remediation_id)

    def fix(self, advised: Progress, authorization: str | None, dry_run: bool | None) -> tuple[Session, bool]:
        """The session that has the advice in hand, and whether this call started it."""
        created = self.session.state.created
        dry_run = created.dry_run if dry_run is None else dry_run  # a rehearsal does not turn real unasked
        _refuse(Conflict, self.offers.why_not_fix(advised))
        _refuse(Forbidden, self.offers.why_not_fix_there())
        host = takeover.host_for(created.target, self._service.inventory)
        assert host
        with self._app.journal.lease("advice", patience=30):  # the other click may have gone to another process
            if taker_id := self.offers.taken_up_in(advised, dry_run=dry_run):
                if not (taker := self._service.session(taker_id)).state.is_live:
                    raise Conflict(f"{taker.state.created.operator} has already taken this up, in session {taker_id}.")
                return taker, False
            with self._service.room_for_a_session():
                taker = self._app.start_fix(
                    self.session, advised, authorization, dry_run=dry_run, target=host.target, by=self._by
                )
        if taker.state.created.own_change:
            with self._app.drive(taker, _PATIENCE) as driver:
                own_change.propose_again(driver, advised, self._by)
            self._service.notify(taker)
        self._service.schedule(taker)
        return taker, True

    def amend(self, progress: Progress, digest: str, fields: Mapping[str, Any]) -> Progress:
        queue.expire_if_stale(self.session, progress)
        _refuse(Conflict, self.offers.why_not_amend(progress))
        if digest != progress.digest:
            raise Conflict("That amendment is not of the change that waits. Look at it again.")
        proposal = as_proposed(progress.remediation)
        if (amended := amendment.with_fields(proposal, fields)) == proposal:
            raise UsageError("Nothing in it was changed. Change a step or a check, or decide it as it is.")
        with self._driving() as driver:
            try:
                successor = own_change.amend(driver, progress, amended, self._by)
            except Refused as why:
                raise UsageError(f"Not amended. {why} The change still waits as it was.") from why
        self._service.notify(self.session)
        return successor

    def withdraw(self, progress: Progress) -> None:
        _refuse(Forbidden, self.offers.why_not_withdraw(progress))
        self._app.withdraw(self.session, progress, self._by)

    def propose_undo(self, progress: Progress) -> Progress:
        _refuse(Conflict, self.offers.why_not_undo(progress))
        with self._driving() as driver:
            was_waiting = self.session.state.unsettled
            undo = driver.propose_undo(progress.remediation.id, self._by)
        if undo is not was_waiting:
            self._service.notify(self.session)
        return undo

    def resume(self) -> None:
        state = self.session.state
        if state.driver == "service" and state.is_live and not state.ended:
            return  # as after a second click
        _refuse(Conflict, self.offers.elsewhere)
        if state.status == "completed":
            raise Conflict("This session has finished, so there is nothing to carry on. Send it a message instead.")
        with self._driving() as driver:
            driver.reopen(by=self._by)
        self._service.schedule(self.session)

    def say(self, text: str, photo: bytes | None, answers: int | None) -> None:
        """`answers` is the question's place in the journal, if the words are meant for that one alone."""
        message = self._app.typed(text)
        try:
            _refuse(Conflict, self.offers.why_not_talk())
            self._hand_over(message, photo, answers)
        except (Conflict, UsageError) as error:
            if not (advice := " ".join(safety_advice(text))):
                raise
            self._app.remark(self.session, message, self._by)
            raise type(error)(f"{advice} No change will run. {error.plain}") from error
        self._service.schedule(self.session)

    def _hand_over(self, message: str, photo: bytes | None, answers: int | None) -> None:
        state = self.session.state
        may_be_left = state.driver == "service" and photo is None
        if not (may_be_left and (state.status == "running" or state.testimony.is_asking_of_danger)):
            try:
                with self._driving() as driver:
                    self._require_open(answers)
                    return driver.reopen(message, self._by, photo)
            except Held:
                if not may_be_left:
                    raise
        self._require_open(answers)
        self._app.interject(self.session, message, self._by)

    def _require_open(self, question_seq: int | None) -> None:
        if question_seq is None:
            return
        self.session.refresh()
        asked = [recorded.seq for recorded in self.session.history if isinstance(recorded.event, QuestionAsked)]
        if not (self.session.state.question and asked[-1] == question_seq):
            raise Conflict("That question is no longer open, so your answer was not taken. Read what has come since.")

    @contextmanager
    def _driving(self) -> Iterator[Driver]:
        with self._app.drive(self.session, _PATIENCE) as driver:
            takeover.take_over(self._app, self.session, self._by)
            yield driver


def _refuse(kind: type[TriageError], why_not: str) -> None:
    if why_not:
        raise kind(why_not)

"""Moves one session forward. Pausing, resuming and recovering from a crash are all the same call."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from triage.agent.loop import Loop
from triage.app import alert_look
from triage.app.replies import reply_without_a_model
from triage.app.wiring import Wiring
from triage.core.change import Remediation
from triage.core.errors import (
    Abandoned,
    BrainError,
    Conflict,
    ContextFull,
    HostKeyChanged,
    JournalError,
    ModelRefused,
    NotFound,
    Refused,
    SpendLimitReached,
    Stopping,
    TargetError,
    TriageError,
    UsageError,
)
from triage.core.events import (
    CallAnswered,
    Connected,
    Ending,
    Event,
    MessageReceived,
    Notice,
    Replied,
    Said,
    SessionEnded,
    SessionResumed,
)
from triage.core.progress import Progress, obstacle_to_undo
from triage.core.session import Session
from triage.platforms import notice_for
from triage.remediation import queue
from triage.remediation.workbench import Workbench

_ENDINGS = [
    (ModelRefused, Ending.MODEL_REFUSED),
    (ContextFull, Ending.CONTEXT_FULL),
    (SpendLimitReached, Ending.SPEND_LIMIT),
    (BrainError, Ending.MODEL_FAILED),
    (TargetError, Ending.TARGET_LOST),
]


def _never() -> bool:
    return False


class Driver:
    """Holds the session's lease, and keeps its connection, for as long as the `with` block lasts."""

    def __init__(self, wiring: Wiring, session: Session, patience: float, afterwards: Callable[[], None]) -> None:
        self.session = session
        self._wiring, self._patience, self._afterwards = wiring, patience, afterwards
        self._held = ExitStack()

    def __enter__(self) -> "Driver":
        with self._held as held:
            held.enter_context(self.session.journal.lease(self.session.id, self._patience))
            self.session.refresh()
            self.transport = self._wiring.transport(self.session.state.created.target, self.session.state)
            held.callback(self.transport.close)
            self._held = held.pop_all()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._held.close()
        if failure is None:
            self._afterwards()

    def reopen(self, message: str = "", by: str = "", photo: bytes | None = None) -> None:
        """Lets a session that stopped early go on; with a message, one that finished too."""
        state, events = self.session.state, list[Event]()
        if state.has_lost_its_change and not message:
            raise Conflict(
                f"Session {self.session.id} stopped before it proposed anything, so nothing was changed.",
                hint="Run `triage do` or `triage edit` again.",
            )
        if photo is not None and not self._wiring.takes_photos(state):
            raise UsageError("Only a model can look at a photo, and only in a relay session. Describe it instead.")
        kept = "" if photo is None else self._wiring.photos.keep(photo)
        message = message or ("Here is a photo." if kept else "")
        reply = reply_without_a_model(message, state, self._wiring)
        if reply:
            events.append(Notice(text=reply))
        if reply and state.status == "completed" and not state.testimony.is_evidence:
            # Nothing could come of going on, and the session keeps its summary and its ending.
            return self.session.record(Said(text=message, by=by, reply=reply), *events)
        if self._is_at_rest() and (message or state.status in ("stopped", "failed")):
            events.append(SessionResumed(by="" if message else by))
        if message:
            said = state.testimony.answer(message, by).model_copy(update={"photo": kept, "reply": reply})
            events.append(said)
            asking = state.testimony.asking
            if asking is None and not state.dangers:  # while danger stands, words are for the danger screen alone
                events.append(MessageReceived(text=message, by=by))
            elif asking and not asking.topic:
                events.append(
                    CallAnswered(call_id=state.open_calls[0]["id"], text=f"The operator answers: {said.text}")
                )
        self.session.record(*events)

    def advance(self, *, think: bool = True, offer_undo: bool = False, stopping: Callable[[], bool] = _never) -> None:
        """Runs until the session ends or needs a person. Without `think`, it calls no brain."""
        session, state = self.session, self.session.state
        session.refresh()
        if waiting := state.unsettled:
            queue.expire_if_stale(session, waiting)
            if not self._wiring.may_write(state):
                queue.expire(session, waiting, "The inventory no longer allows changes to this host.")
        self._attend()  # safety advice must not wait for a connection
        while True:
            if alert_look.is_due(state):
                with self._named_endings():
                    alert_look.look(session, self.connect, self._wiring.redactor)
                self._attend()
            self._go_on(think, offer_undo, lambda: stopping() or alert_look.is_due(state) or state.only_awaits_a_look)
            if stopping():
                return
            if think and (self._deliver() or self._answer_aside()):
                self._attend()
            elif not alert_look.is_due(state):
                return

    def _go_on(self, think: bool, offer_undo: bool, stopping: Callable[[], bool]) -> None:
        def attend() -> bool:
            return self._attend() or (think and self._deliver())

        state, settings = self.session.state, self._wiring.settings
        if state.status == "running" and (think or state.unsettled or state.needs_sweep) and not stopping():
            with self._named_endings():
                bench = self.connect()
                brain = self._wiring.brain(bench) if think else None
                Loop(bench, brain, attend, settings.max_turns, offer_undo).run(stopping)
        elif state.testimony.is_asking_of_danger and state.needs_sweep and not state.ended:
            self._sweep_meanwhile()

    def _is_at_rest(self) -> bool:
        """It has ended, and no question or undo has been put to a person since."""
        state = self.session.state
        return bool(state.ended) and not (state.question or state.is_undoing)

    def _deliver(self) -> bool:
        """Gives the model the messages that came while it was at work. Returns whether there were any."""
        state = self.session.state
        if not state.undelivered or state.danger_is_possible:
            return False
        messages = [MessageReceived(text=said.text, by=said.by, said_at=seq) for seq, said in state.undelivered.items()]
        self.session.record(*([SessionResumed()] if self._is_at_rest() else []), *messages)
        return True

    def _answer_aside(self) -> bool:
        """Where the model has no next turn to answer a message in. A failure here leaves the change waiting."""
        session, state = self.session, self.session.state
        has_no_turn = state.status in ("awaiting_approval", "completed") and not state.danger_is_possible
        if not (state.awaits_reply and has_no_turn and state.briefing and self._wiring.uses_claude(state)):
            return False
        from triage.agent import aside

        take_turn = partial(self._wiring.model.take_turn_aside, session)
        try:
            reply = Replied(text=aside.answer(state, take_turn, self.connect))
        except Stopping:
            return False
        except BrainError as error:
            reply = Replied(text=self._wiring.redactor.redact(f"The model could not answer. {error}"), failed=True)
        session.record(reply)
        return True

    def advance_unattended(self, stopping: Callable[[], bool] = _never) -> None:
        """Journals any failure as the session's ending, so that it stops no other and is not tried again and again."""
        try:
            self.advance(stopping=stopping)
        except JournalError:
            raise
        except Exception as error:
            why = str(error) if isinstance(error, TriageError) else "Triage met a fault of its own; see its log."
            if not isinstance(error, TriageError):
                logging.getLogger("triage").exception("Session %s met a fault in Triage.", self.session.id)
            if not self.session.state.ended:
                self.session.record(SessionEnded(ending=Ending.ERROR, summary=self._wiring.redactor.redact(why)))
            elif waiting := self.session.state.unsettled:
                queue.expire(self.session, waiting, self._wiring.redactor.redact(why))

    def opening(self) -> str:
        """The first message, for someone else's agent."""
        from triage.agent.opening import opening

        return opening(self.connect())

    def call(self, tool: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        """Answers a tool call of someone else's agent. The answer, and whether it is an error."""
        from triage.agent.tools import Tools

        return Tools(self.connect()).answer_now(tool, arguments)

    @contextmanager
    def working(self) -> Iterator[Workbench]:
        """For what a person asked for, and no brain leads. A failure ends the session, and is raised too."""
        try:
            with self._named_endings():
                yield self.connect()
        except (UsageError, Refused, Abandoned) as error:
            self.session.record(SessionEnded(ending=Ending.ERROR, summary=self._wiring.redactor.redact(str(error))))
            raise
        if (ended := self.session.state.ended) and ended.ending is not Ending.FINISHED:
            raise TargetError(ended.summary)

    def fate_of(self, remediation_id: str) -> str:
        from triage.agent.results import describe_fate

        if not (progress := self.session.state.remediations.get(remediation_id)):
            raise NotFound(
                f"There is no such proposal. These are: {', '.join(self.session.state.remediations) or 'none'}."
            )
        return describe_fate(progress, self.session.state)

    def propose_undo(self, remediation_id: str, by: str = "") -> Progress:
        from triage.remediation import undo

        original = self.session.state.remediations[remediation_id]
        waiting = self.session.state.unsettled
        if waiting and waiting.remediation.undoes == remediation_id:
            return waiting
        if self.session.state.dangers:
            raise Conflict(
                "Danger was reported, so no change runs. Once it is over, say so in a message.",
                hint=f"For that: triage resume {self.session.id} --message 'It is safe now'",
            )
        if obstacle := obstacle_to_undo(original):
            raise Conflict(f"{remediation_id} cannot be undone: {obstacle}.")
        return self._propose(undo.prepare_undo, original, by)

    def propose_discard(self, remediation_id: str) -> Progress:
        from triage.remediation import undo

        return self._propose(undo.prepare_discard, self.session.state.remediations[remediation_id])

    def _attend(self) -> bool:
        state, settings = self.session.state, self._wiring.settings
        if not (state.testimony.statements or state.testimony.is_evidence):
            return False
        from triage.agent.interview import Interview

        keyless = not self._wiring.uses_claude(state)
        return Interview(self.session, self.connect, keyless, settings.escalation_contact, settings.thresholds).attend()

    def _sweep_meanwhile(self) -> None:
        """Reads go on while a question about danger stands. A machine that does not answer must not silence it."""
        try:
            self.connect().sweep()
        except TargetError as error:
            self.session.record(Notice(text=self._wiring.redactor.redact(str(error))))

    def _propose(
        self, prepare: Callable[[Workbench, Progress], Remediation], original: Progress, by: str = ""
    ) -> Progress:
        return queue.submit(self.session, prepare(self.connect(), original), asked_for_by=by)

    def connect(self) -> Workbench:
        session = self.session
        self._wiring.surroundings.busy(f"Connecting to {session.state.created.target.name}")
        try:
            identity = self.transport.connect()
        except HostKeyChanged:
            if waiting := session.state.unsettled:
                queue.expire(session, waiting, "The host key has changed since it was shown.")
            raise
        if identity != session.state.identity:
            is_first = session.state.identity is None
            session.record(Connected(identity=identity))
            if is_first and (notice := notice_for(session.state)):
                session.record(Notice(text=notice))
        return self._wiring.workbench(session, self.transport, identity)

    @contextmanager
    def _named_endings(self) -> Iterator[None]:
        try:
            yield
        except (BrainError, TargetError) as error:
            if self.session.state.ended:  # an undo, long after; the session's own ending stands
                raise
            ending = next(ending for kind, ending in _ENDINGS if isinstance(error, kind))
            summary = str(error)
            if ending is Ending.CONTEXT_FULL:
                summary = f"The conversation no longer fits the model: {error}."
            self.session.record(SessionEnded(ending=ending, summary=self._wiring.redactor.redact(summary)))
        except KeyboardInterrupt:
            # It may have struck between an append and the fold, so the journal is read afresh.
            session = Session(self.session.journal, self.session.id)
            if session.state.status == "running" and not session.state.ended:
                session.record(SessionEnded(ending=Ending.INTERRUPTED, summary="The operator interrupted it."))
            raise

"""The part of the conversation with a person that is code. It comes before any brain, and before any API call."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from triage.agent import emergency
from triage.checks.engine.explain import Explanation, explain
from triage.checks.formats import FORMATS
from triage.checks.thresholds import Thresholds
from triage.core import events as ev
from triage.core.models import Evidence, Finding, Impact
from triage.core.session import Session
from triage.core.state import State
from triage.core.testimony import PHOTO, Statement
from triage.interview import danger, facts, questions
from triage.interview.language import yes_or_no
from triage.remediation.workbench import Workbench

_TRIES = 3  # two answers in the person's own words, and one from fixed choices
_VAGUE = re.compile(
    r"[\W_]*|\W*(h+m+|u+[hm]+|eh|what|dunno|idk|maybe|perhaps|sort of|kind of|not sure|no idea)\b.{0,30}", re.I
)
_NO_MORE = re.compile(
    r"(done|no( more)?|none|nothing( else| more)?|skip|stop|quit|that'?s all|(i can'?t|there is no shell).{0,30})\W*",
    re.IGNORECASE,
)
_YES = re.compile(r"\W*(yes|yeah|yep)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Interview:
    session: Session
    connect: Callable[[], Workbench]
    keyless: bool
    contact: str | None
    thresholds: Thresholds

    def attend(self) -> bool:
        """Does what is due, and returns whether anything was."""
        session, state, told = self.session, self.session.state, self.session.state.testimony
        before = session.head
        while told.unheard:
            session.record(*self._hear(told.unheard[0]), ev.Heard(seq=told.unheard[0].seq))
        if not state.is_live:
            return session.head != before
        dangers = [it.impact for it in state.dangers]
        # A noisy drive does not end the session while a fire has yet to be ruled out.
        if Impact.PHYSICAL_DANGER in dangers or (dangers and not told.doubts):
            emergency.end_in_emergency(session, self.connect)
        elif state.question and (told.is_asking_of_danger or not told.doubts):  # danger goes before other questions
            return session.head != before
        elif told.agenda:
            topic = next(iter(told.doubts or told.agenda))
            self._ask(topic, told.agenda[topic])
        elif told.is_evidence and not state.needs_sweep:
            session.record(*self._lead())
        return session.head != before

    def _ask(self, topic: str, item: ev.Raised) -> None:
        told = self.session.state.testimony
        tries = told.tries[topic]
        if tries < _TRIES or topic in told.doubts:  # that question stands, and holds the writes, until answered
            question = questions.worded(item, told)
            return self.session.record(ev.QuestionAsked(question=question, topic=topic))
        if topic == "paste":
            return self.session.record(ev.Closed(topic=topic))
        summary = (
            "The answers stayed unclear, and Triage will not guess. If there may be smoke, heat or liquid, keep away. "
            f"Call {self.contact or 'whoever answers for this machine, or its maker'}."
        )
        self.session.record(ev.SessionEnded(ending=ev.Ending.UNCLEAR, summary=summary))

    def _lead(self) -> Iterator[ev.Event]:
        """With no model, code asks the questions. Either way, the rules judge the facts once all are in."""
        state, told = self.session.state, self.session.state.testimony
        due = [f"fact:{it}" for it in facts.TOPICS if it not in told.facts] + ["paste"]
        last = state.conversation[-1] if state.conversation else None
        if self.keyless and (topic := next((it for it in due if it not in told.closed), None)):
            yield ev.Raised(topic=topic)
        elif self.keyless or (isinstance(last, ev.TurnTaken) and not last.calls):
            known = {topic: (said[-1].value, said[-1].evidence) for topic, said in told.facts.items()}
            yield from _new(state, facts.findings_from(known))

    def _hear(self, said: Statement) -> Iterator[ev.Event]:
        state, told = self.session.state, self.session.state.testimony
        reported = [it.key.removeprefix("danger.") for it in state.dangers]
        if reported and not (said.asked or said.in_passing) and danger.takes_back(said.text, reported):
            yield ev.DangerWithdrawn(seq=said.seq)
            yield ev.Notice(text="The report of danger is taken back, so the session goes on.")
            yield from self._tell_the_model(f"The operator reported danger, and has taken that back: {said.text}")
        for mention in danger.screen(said.text):
            topic = f"danger:{mention.danger.code}"
            if mention.certain:
                yield ev.FindingRecorded(finding=emergency.finding_of(mention.danger, said.quoting(mention.quote)))
            elif topic not in (said.topic, *told.agenda):
                yield ev.Raised(topic=topic)
        if not said.topic and _YES.match(said.text):  # to a brain's own question, which may have been about danger
            yield from (ev.Raised(topic=f"danger:{it.danger.code}") for it in danger.screen(said.asked))
        if said.photo:
            yield ev.Raised(topic=f"photo:{said.photo}")
        if said.topic in told.agenda:
            yield from self._answered(told.agenda[said.topic], said)
        if told.is_evidence:
            yield from self._judged(said.text, said.asked.rpartition("\n")[2] if said.topic == "read" else "", said)
        if told.is_evidence and said.topic not in ("read", "paste"):
            for topic, value, quote in facts.stated(said.text):
                if topic != said.topic.partition(":")[2]:
                    yield from recorded(self.session.state, topic, value, said.quoting(quote))
            yield from self._if_vague_again(said)

    def _answered(self, item: ev.Raised, said: Statement) -> Iterator[ev.Event]:
        kind, _, subject = item.topic.partition(":")
        if kind in ("fact", "settle"):
            if value := facts.chosen(subject, said.text):
                yield ev.FactRecorded(topic=subject, value=value, evidence=said.quoting(said.text), settles=True)
                yield ev.Closed(topic=item.topic)
                yield from self._tell_the_model(f"Asked about {subject}, the person's last word is: {value}.")
        elif kind == "paste":
            if _NO_MORE.fullmatch(said.text):
                yield ev.Closed(topic=item.topic)
            elif "\n" in said.text:  # output, so the count of unclear answers starts again
                yield ev.Raised(topic=item.topic)
        elif (yes := danger.confirms(said.text) if kind == "danger" else yes_or_no(said.text)) is not None:
            yield ev.Closed(topic=item.topic)
            if kind == "danger" and yes:
                yield ev.FindingRecorded(finding=emergency.finding_of(danger.DANGERS[subject], said.quoting(said.text)))
            elif kind == "photo":
                yield from [ev.PhotoShared(sha256=subject)] if yes else self._tell_the_model("No photo will be sent.")
            elif kind == "reading":
                if yes:
                    yield ev.Read(command=PHOTO, ran=PHOTO, source="person", stdout=item.about, exit_code=0)
                verdict = "confirms it. It is evidence now" if yes else f"says that it is wrong: {said.text}"
                yield ev.CallAnswered(call_id=subject, text=f"The person {verdict}.")

    def _judged(self, text: str, command: str, said: Statement) -> Iterator[ev.Event]:
        explanation = explain(text, command, FORMATS, self.thresholds)
        findings = [
            it.model_copy(update={"evidence": tuple(said.quoting(proof.quote) for proof in it.evidence)})
            for it in explanation.findings
        ]
        yield from (news := list(_new(self.session.state, findings)))
        if news:
            yield from self._tell_the_model(f"The rules recorded: {'; '.join(it.finding.title for it in news)}.")
        elif said.topic == "paste" and not _NO_MORE.fullmatch(text):
            yield ev.Notice(text=_nothing_found(explanation))

    def _if_vague_again(self, said: Statement) -> Iterator[ev.Event]:
        told = self.session.state.testimony
        recent = [it for it in told.statements if it.seq <= said.seq][-2:]
        if len(recent) == 2 and all(it.asked and not it.topic and _VAGUE.fullmatch(it.text) for it in recent):
            unknown = [it for it in facts.TOPICS if it not in told.facts] or list(facts.TOPICS)
            topic = next((it for it in unknown if it[:4] in said.asked.lower()), unknown[0])
            yield ev.Raised(topic=f"fact:{topic}", tries=_TRIES - 1)

    def _tell_the_model(self, text: str) -> list[ev.Event]:
        return [] if self.keyless else [ev.MessageReceived(text=text)]


def recorded(state: State, topic: str, value: str, evidence: Evidence) -> Iterator[ev.Event]:
    """A fact that contradicts an earlier one is kept beside it, until the person settles them."""
    standing = state.testimony.facts.get(topic, [])
    yield ev.FactRecorded(topic=topic, value=value, evidence=evidence)
    if any(facts.contradicts(topic, it.value, value) for it in standing):
        yield ev.Raised(topic=f"settle:{topic}")


def _new(state: State, findings: list[Finding]) -> Iterator[ev.FindingRecorded]:
    for it in findings:
        if it.key not in state.findings or it.level.rank > state.findings[it.key].level.rank:
            yield ev.FindingRecorded(finding=it)


def _nothing_found(explanation: Explanation) -> str:
    if not explanation.understood:
        return "No rule knows that output."
    return "The rules could read only part of that." if explanation.unrecognised else "The rules see no fault there."

"""What an answer to one of code's own questions settles. An unclear one yields nothing."""

import re
from collections.abc import Iterator

from triage.agent import emergency, relay_findings
from triage.core import events as ev
from triage.core.declining import declines
from triage.core.state import State
from triage.core.testimony import PHOTO, Statement
from triage.core.text import one_line
from triage.interview import danger, facts, plan, recovery, symptoms
from triage.interview.language import does_not_know, yes_or_no
from triage.interview.questions import gap_for
from triage.interview.signs import WELL
from triage.interview.topics import UNKNOWN

_DONE = re.compile(r"\W*(?:(?:no|ok|thanks)\W+)?(?:(?:i'?m |all )?done|stop|quit|that(?:'?s| is) (?:all|it))\W*", re.I)
_NOTHING = re.compile(
    r"\W*(?:no(?:pe| more| output| thanks)?|none|(?:it (?:print|show)\w+ )?nothing(?: else| more)?|empty"
    r"|no entries)\W*",
    re.I,
)


def answered(state: State, item: ev.Raised, said: Statement) -> Iterator[ev.Event]:
    kind, _, subject = item.topic.partition(":")
    if kind in ("fact", "settle"):
        yield from _fact(subject, said)
    elif kind == plan.RUNS:
        yield from _whether_it_runs(state, said)
    elif kind in ("output", plan.ANYTHING_ELSE):
        if _NOTHING.fullmatch(said.text) or does_not_know(said.text):
            yield from declined(said) if kind == "output" else [ev.Closed(topic=item.topic)]
    elif (yes := _yes_or_no(kind, said.text)) is not None:
        yield ev.Closed(topic=item.topic)
        if kind == "danger" and yes:
            yield ev.FindingRecorded(finding=emergency.finding_of(danger.DANGERS[subject], said.quoting(said.text)))
        elif kind == "photo" and yes:
            yield ev.PhotoShared(sha256=subject)
        elif kind == "gone" and yes:
            yield from relay_findings.confirmed_gone(state, [subject], said.quoting(said.text))
        elif kind == "reading":
            if yes:
                yield ev.Read(command=PHOTO, ran=PHOTO, source="person", stdout=item.about, exit_code=0)
            verdict = "confirms it. It is evidence now" if yes else f"says that it is wrong: {said.text}"
            yield ev.CallAnswered(call_id=subject, text=f"The person {verdict}.")


def declined(said: Statement) -> Iterator[ev.Event]:
    """The question becomes a gap, whoever put it, and the session moves on."""
    kind, _, subject = said.topic.partition(":")
    if kind in ("fact", "settle", plan.RUNS):
        yield ev.FactRecorded(topic=subject or kind, value=UNKNOWN, evidence=said.quoting(said.text), settles=True)
    elif kind == "reading":
        yield ev.CallAnswered(call_id=subject, text="The person could not confirm it, so it is not evidence.")
    gap = gap_for(said.topic, said.asked, f'The answer was "{one_line(said.text, 120)}".')
    yield ev.Closed(topic=said.topic if kind not in ("", "read") else f"asked:{gap.check}", gap=gap)


def ends_the_questions(said: Statement) -> Iterator[ev.Event]:
    if _DONE.fullmatch(said.text):
        yield from declined(said) if said.topic != plan.ANYTHING_ELSE else ()
        yield ev.Closed(topic=plan.ANYTHING_ELSE)


def unknown_output(said: Statement) -> Iterator[ev.Event]:
    """To ask for it again would only bring the same."""
    if said.topic.startswith(("output:", plan.ANYTHING_ELSE)) and "\n" in said.text:
        yield ev.Notice(text="No rule knows that output.")
        if said.topic == plan.ANYTHING_ELSE:
            yield ev.Raised(topic=said.topic)
        else:
            yield ev.Closed(topic=said.topic, gap=gap_for(said.topic, said.asked, "No rule knows what was pasted."))


def _fact(topic: str, said: Statement) -> Iterator[ev.Event]:
    value = facts.chosen(topic, said.text)
    is_a_hope = said.topic.startswith("settle:") and value in WELL.get(topic, ()) and recovery.is_doubtful(said.text)
    if value == UNKNOWN:
        yield from declined(said)
    elif value and not is_a_hope and not (declines(said.text) and "," not in said.text):
        yield ev.FactRecorded(topic=topic, value=value, evidence=said.quoting(said.text), settles=True)
        yield ev.Closed(topic=said.topic)


def _whether_it_runs(state: State, said: Statement) -> Iterator[ev.Event]:
    if does_not_know(said.text):
        yield from declined(said)
        return
    runs = said.text.startswith("Yes") if said.is_a_choice else symptoms.runs(said.text)
    if runs is None and not declines(said.text):
        runs = yes_or_no(said.text)
    if runs is None and symptoms.kinds_in(said.text) and not declines(said.text):
        runs = True
    if runs is not None:
        yield ev.FactRecorded(topic=plan.RUNS, value="yes" if runs else "no", evidence=said.quoting(said.text))
        yield ev.Closed(topic=said.topic)
    if runs and "power" not in state.testimony.facts:
        yield ev.FactRecorded(topic="power", value="on", evidence=said.quoting(said.text))


def _yes_or_no(kind: str, answer: str) -> bool | None:
    if kind == "danger":
        return danger.confirms(answer)
    if kind == "gone" and (does_not_know(answer) or recovery.is_doubtful(answer)):
        return False
    return yes_or_no(answer)

"""The two more tools that the model has when a person is its hands and eyes."""

from typing import Annotated, Any

from triage.agent.interview import recorded
from triage.agent.tool_schemas import ANY_CASE, list_of, object_of, one_of, text
from triage.core.errors import Refused
from triage.core.events import CallAnswered, PhotoShared, Raised
from triage.core.models import Model
from triage.core.session import Session
from triage.core.testimony import Statement
from triage.interview.facts import TOPICS, objection


class Fact(Model):
    topic: Annotated[str, ANY_CASE]
    value: Annotated[str, ANY_CASE]
    quote: str


class FactsInput(Model):
    facts: tuple[Fact, ...]


class ReadingInput(Model):
    text: str


RELAY_TOOLS: list[dict[str, Any]] = [
    {
        "name": "record_facts",
        "description": "Records what the person's newest message states of this machine, as it is now. Code checks "
        "each against its quote, and what fails stays unknown. The values are: "
        + "; ".join(f"{name}: {', '.join(topic.choices)}" for name, topic in TOPICS.items())
        + ". beeps may also be a count, and since a span such as `2 days`.",
        "input_schema": object_of(
            facts=list_of(
                object_of(topic=one_of(*TOPICS), value=text(), quote=text("Their exact words.")), "May be empty."
            )
        ),
    },
    {
        "name": "confirm_photo_reading",
        "description": "Asks the person whether you have read a photo rightly. If so, the text becomes evidence.",
        "input_schema": object_of(text=text("Exactly what the photo shows, and no conclusion.")),
    },
]


def record_facts(session: Session, call: dict[str, Any]) -> None:
    told, verdicts = session.state.testimony, []
    said = next((it for it in reversed(told.statements) if not it.topic), Statement(0, ""))
    for it in FactsInput.model_validate(call["input"]).facts:
        why = objection(it.topic, it.value, it.quote, said.text, said.asked) if it.topic in TOPICS else "no such topic"
        verdicts.append(f"{it.topic} stays unknown: {why}" if why else f"{it.topic} is recorded as {it.value}.")
        # Code may have found it in this message already, or the person may have settled the matter since.
        known = [fact for fact in told.facts.get(it.topic, ()) if fact.evidence.seq >= said.seq]
        if not why and not any(fact.value == it.value or fact.settles for fact in known):
            session.record(*recorded(session.state, it.topic, it.value, said.quoting(it.quote)))
    session.record(CallAnswered(call_id=call["id"], text="\n".join(verdicts) or "Nothing was recorded."))


def confirm_photo_reading(session: Session, call: dict[str, Any]) -> None:
    if not any(isinstance(it, PhotoShared) for it in session.state.conversation):
        raise Refused("No photo has been sent.")
    session.record(Raised(topic=f"reading:{call['id']}", about=ReadingInput.model_validate(call["input"]).text))

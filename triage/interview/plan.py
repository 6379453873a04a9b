"""Which questions are worth asking, given all that has been said so far."""

from collections.abc import Iterable, Iterator

from triage.core.models import Finding
from triage.core.state import State
from triage.core.testimony import Testimony
from triage.interview import symptoms
from triage.interview.language import has
from triage.interview.signs import standing_facts
from triage.interview.topics import TOPICS

RUNS, ANYTHING_ELSE = "runs", "paste"
_LONGEST_STORY = 4000  # characters of each message that may choose the questions
_MOST_FOLLOW_UPS = 3
_MOST_REQUESTS = 4
# The questions that a fact leaves no reason to ask.
_NEEDLESS = {
    ("power", "none"): ("worsening", ANYTHING_ELSE),
    ("display", "error"): ("power",),
    ("display", "panic"): ("power",),
}
_CAN_BE_TYPED = r"\A(?:/[\w ./+-]*|\w[\w@-]*\.[a-z]+)\Z"  # a listing may cut a unit's name short, or give none


def is_planned(topic: str) -> bool:
    return topic.partition(":")[0] in (RUNS, "fact", "output", ANYTHING_ELSE)


def due(state: State) -> list[str]:
    """The topics that are still to be asked about, in order. The last question, once closed, ends them for good."""
    told = state.testimony
    if ANYTHING_ELSE in told.closed:
        return []
    return [topic for topic in dict.fromkeys(_topics(state)) if topic not in told.closed]


def machine_runs(told: Testimony) -> bool | None:
    facts = {topic: value for topic, (value, _) in standing_facts(told).items()}
    story = _story(told)
    said = {"yes": True, "no": False}.get(facts.get(RUNS, ""), symptoms.runs(story))
    if facts.get("power") in ("none", "cycles") or facts.get("display") in ("error", "panic") or said is False:
        return False
    if said or told.outputs or (symptoms.kinds_in(story) and facts.get("display") != "none"):
        return True
    is_seen_or_heard = facts.get("display") == "none" or facts.get("lights") in ("amber", "red", "none")
    return False if is_seen_or_heard or facts.get("beeps", "none") != "none" else None


def _topics(state: State) -> Iterator[str]:
    told = state.testimony
    runs = machine_runs(told)
    needless = [
        other for topic, (value, _) in standing_facts(told).items() for other in _NEEDLESS.get((topic, value), ())
    ]
    if state.findings and not state.open_findings:
        pass  # all that was wrong is mended
    elif runs or (runs is None and follow_ups(state.open_findings)):
        yield from follow_ups(state.open_findings) or _requests(told)
    elif runs is None and RUNS not in told.facts:
        yield RUNS
    else:
        yield from (f"fact:{topic}" for topic in TOPICS if topic not in (*told.facts, *needless))
    if ANYTHING_ELSE not in needless:
        yield ANYTHING_ELSE


def follow_ups(findings: Iterable[Finding]) -> list[str]:
    """The output that would show why these are so, the worst first."""
    named = (finding.key.partition(":") for finding in sorted(findings, key=lambda finding: -finding.level.rank))
    return [
        f"output:{symptoms.FOLLOW_UPS[rule]}:{name}"
        for rule, _, name in named
        if rule in symptoms.FOLLOW_UPS and has(_CAN_BE_TYPED, name)
    ][:_MOST_FOLLOW_UPS]


def _requests(told: Testimony) -> Iterator[str]:
    fitting = list(dict.fromkeys(symptoms.requests_for(_story(told)))) or symptoms.OF_ANY_RUNNING_MACHINE
    for request in fitting[:_MOST_REQUESTS]:
        if f"output:{symptoms.REQUESTS[request.partition(':')[0]].after}" not in told.gaps:
            yield f"output:{request}"


def _story(told: Testimony) -> str:
    """What the person has said of their own accord, without the output that they pasted."""
    own = (said for said in told.statements if said.topic in ("", RUNS) and not said.is_a_choice)
    texts = (said.text.partition("\n")[0] if said.seq in told.outputs else said.text for said in own)
    return "\n".join(text[:_LONGEST_STORY] for text in texts)

"""Keeps a relayed machine's findings in step with what the person says of it."""

from collections.abc import Iterator, Mapping

from triage.core import events as ev
from triage.core.models import Evidence, Finding, Level
from triage.core.regex import Regex
from triage.core.state import State
from triage.core.testimony import Statement
from triage.interview import facts, recovery
from triage.interview.signs import TOPIC_OF, WELL, findings_from, standing_facts
from triage.interview.topics import UNKNOWN

_NO_SPACE = Regex(r"(?i)no space left|disk (?:is )?full|enospc")
_MOST_DOUBTS = 3  # questions that one message may bring
_DATA_WAS_AT_RISK = (
    "That fault put data at risk. Check the data against a backup, and find the cause before you trust it again."
)


def judged_facts(state: State) -> Iterator[ev.Event]:
    """What has yet to be recorded of the facts that stand. That a fact has become unknown resolves nothing."""
    known = standing_facts(state.testimony)
    fired = {finding.key: finding for finding in findings_from(known)}
    for key, finding in fired.items():
        if key in state.resolved or finding != state.findings.get(key):
            yield from found(state, finding)
    gone = {}
    for key in (finding.key for finding in state.open_findings if finding.key in TOPIC_OF.keys() - fired.keys()):
        topic = TOPIC_OF[key]
        instead = [other for other in fired if TOPIC_OF[other] in (topic, "power")]
        if topic in known and known[topic][0] in WELL[topic]:
            gone[key] = known[topic][1]
        elif instead and (topic in known and (TOPIC_OF[instead[0]] == topic or key == "report.no_display")):
            gone[key] = fired[instead[0]].evidence[-1]
    yield from resolved(state, gone)


def recorded(state: State, topic: str, value: str, said: Statement, quote: str) -> Iterator[ev.Event]:
    """A fact that contradicts an earlier one is kept beside it until the person settles them, unless it corrects it."""
    at_stake = [key for key in state.findings if TOPIC_OF.get(key) == topic]
    if at_stake and value in WELL[topic] and recovery.is_doubtful(said.text):
        return
    contradicts = any(facts.contradicts(topic, fact.value, value) for fact in state.testimony.facts.get(topic, []))
    is_back = bool(at_stake) and state.resolved.issuperset(at_stake)
    settles = contradicts and (is_back or recovery.corrects(said.text))
    yield ev.FactRecorded(topic=topic, value=value, evidence=said.quoting(quote), settles=settles)
    if contradicts:
        yield (ev.Closed if settles else ev.Raised)(topic=f"settle:{topic}")


def news_in(state: State, said: Statement) -> recovery.News:
    findings = [finding for finding in state.findings.values() if finding not in state.dangers]
    return recovery.news_in(said.text, findings, state.resolved, "" if said.topic else said.asked)


def judged_words(state: State, said: Statement, news: recovery.News) -> Iterator[ev.Event]:
    """A word is enough to reopen any finding, and to resolve any but an emergency."""
    evidence = said.quoting(said.text)
    for finding in (state.findings[key] for key in dict.fromkeys(news.there) if key in state.resolved):
        yield from _forgotten(finding.key, evidence)
        yield from found(state, finding.model_copy(update={"evidence": (*finding.evidence[:-1], evidence)}))
    gone = [key for key in news.gone if key not in state.resolved and state.findings[key].level is not Level.EMERGENCY]
    yield from (events := list(confirmed_gone(state, gone, evidence)))
    settled = {*state.resolved, *(event.key for event in events if isinstance(event, ev.FindingResolved))}
    unsure = [key for key in dict.fromkeys((*news.gone, *news.perhaps_gone)) if key not in settled]
    yield from (doubt(state.findings[key]) for key in unsure[:_MOST_DOUBTS])


def confirmed_gone(state: State, keys: list[str], evidence: Evidence) -> Iterator[ev.Event]:
    for key in dict.fromkeys(keys):
        yield from _forgotten(key, evidence)
    yield from resolved(state, dict.fromkeys(keys, evidence))


def doubt(finding: Finding, why: str = "") -> ev.Raised:
    question = "Have you seen for yourself that it is gone?"
    if finding.level is Level.EMERGENCY:
        question = (
            "That puts data at risk, even while the machine works. Has the failing part been replaced or repaired, "
            "and have you checked the data?"
        )
    return ev.Raised(topic=f"gone:{finding.key}", about=f'{why} This is open: "{finding.title}". {question}'.strip())


def found(state: State, finding: Finding) -> Iterator[ev.Event]:
    """If it was resolved, then the model's findings that were resolved with it reopen too."""
    yield ev.FindingRecorded(finding=finding)
    if finding.key in state.resolved and finding.source == "rules":
        resolution = state.findings[finding.key].evidence[-1]
        for other in state.findings.values():
            if other.source == "model" and other.key in state.resolved and other.evidence[-1] == resolution:
                yield ev.FindingRecorded(finding=other.model_copy(update={"evidence": other.evidence[:-1]}))


def resolved(state: State, gone: Mapping[str, Evidence]) -> Iterator[ev.Event]:
    """With each go the findings that only told of it in other words."""
    for finding in state.open_findings:
        cause = finding.key if finding.key in gone else next((key for key in gone if _follows(finding, key, state)), "")
        if cause:
            yield ev.FindingResolved(key=finding.key, evidence=gone[cause])
    if any(state.findings[key].level is Level.EMERGENCY for key in gone):
        yield ev.Notice(text=_DATA_WAS_AT_RISK)


def _follows(finding: Finding, key: str, state: State) -> bool:
    cause = state.findings[key]
    if finding.level is Level.EMERGENCY and cause.level is not Level.EMERGENCY:
        return False
    if finding.source == "model":
        return recovery.retells(finding, cause)
    if not finding.key.startswith("server."):  # which are a log's complaints
        return False
    full = [other.key for other in state.open_findings if other.key.startswith(("disk.full:", "disk.inodes:"))]
    is_for_want_of_space = full == [key] and any(_NO_SPACE.search(proof.quote) for proof in finding.evidence)
    return is_for_want_of_space or (key.startswith("unit.") and finding.key.endswith(f":{key.partition(':')[2]}"))


def _forgotten(key: str, evidence: Evidence) -> Iterator[ev.Event]:
    """The fact behind a finding no longer holds, though the words may not give its new value."""
    if topic := TOPIC_OF.get(key):
        yield ev.FactRecorded(topic=topic, value=UNKNOWN, evidence=evidence, settles=True)
        yield ev.Closed(topic=f"settle:{topic}")

"""Answers a brain's tool calls, in order."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Any, NamedTuple

from pydantic import ValidationError

from triage.agent.results import MODEL_OUTPUT_CAP, describe_complaint, describe_fate, describe_read
from triage.agent.tool_schemas import (
    DisputeInput,
    FindingInput,
    QuestionInput,
    ReadInput,
    RequestInput,
    ViewInput,
    tools_for,
)
from triage.agent.views import describe_view, show_view
from triage.core.change import Remediation, Status, Step
from triage.core.errors import Refused
from triage.core.events import CallAnswered, Event, FindingDisputed, FindingDropped, FindingRecorded, QuestionAsked
from triage.core.evidence import Quotable
from triage.core.gate.queries import abridged
from triage.core.models import Capability, CommandStep, Dispute, Finding, Proposal
from triage.core.progress import Progress
from triage.core.reader import Probe
from triage.core.state import State
from triage.remediation import queue
from triage.remediation.prepare import prepare
from triage.remediation.requested import prepare_look
from triage.remediation.workbench import Workbench

Call = dict[str, Any]

_TURN_OUTPUT_CAP = 160 * 1024
_MOST_READS_AT_ONCE = 40
_SMALLEST_VIEW = 4 * 1024


class Answer(NamedTuple):
    text: str
    is_error: bool = False
    events: tuple[Event, ...] = ()  # journaled together with the answer, so that a crash cannot repeat them


@dataclass(frozen=True)
class Tools:
    bench: Workbench

    def answer_next(self) -> None:
        """Answers the first open call, or leaves it waiting for a person."""
        session = self.bench.session
        call = session.state.open_calls[0]
        try:
            if progress := session.state.proposed_by_open_call:
                return self._record(call, Answer(describe_fate(progress, session.state)))
            match call["name"]:
                case "run_read_command":
                    self._read(session.state.open_calls)
                case "record_facts" if session.state.testimony.is_evidence:
                    from triage.agent.relay_tools import record_facts

                    record_facts(session, call)
                case "confirm_photo_reading" if session.state.testimony.is_evidence:
                    from triage.agent.relay_tools import confirm_photo_reading

                    confirm_photo_reading(session, call)
                case "ask_operator":
                    session.record(QuestionAsked(question=QuestionInput.model_validate(call["input"]).question))
                case tool:
                    result = self._result_of(tool, call["input"])
                    if isinstance(result, Remediation):
                        queue.submit(session, result, call["id"])
                    else:
                        self._record(call, result)
        except (Refused, ValidationError) as error:
            self._record(call, self._refusal(error))

    def answer_now(self, tool: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        """For someone else's agent, whose conversation is not ours. The answer, and whether it is an error."""
        session = self.bench.session
        try:
            result = self._result_of(tool, self.bench.reader.redactor.redact_within(arguments))
        except (Refused, ValidationError) as error:
            result = self._refusal(error)
        if isinstance(result, Remediation):
            return describe_fate(queue.submit(session, result), session.state), False
        session.record(*result.events)
        return result.text, result.is_error

    def _result_of(self, tool: str, arguments: dict[str, Any]) -> Answer | Remediation:
        """A remediation has yet to be put to a person."""
        match tool:
            case "run_read_command":
                return self._reads([ReadInput.model_validate(arguments)])[0]
            case "read_view":
                return self._view(ViewInput.model_validate(arguments))
            case "record_finding":
                return self._finding(FindingInput.model_validate(arguments))
            case "dispute_finding":
                return self._dispute(DisputeInput.model_validate(arguments))
            case "request_command":
                return self._request(RequestInput.model_validate(arguments))
            case "propose_remediation":
                return self._proposal(Proposal.model_validate(arguments))
        names = ", ".join(offered["name"] for offered in tools_for(self.bench.session.state))
        raise Refused(f"There is no tool {tool}. Use {names}.")

    def _record(self, call: Call, answer: Answer) -> None:
        answered = CallAnswered(call_id=call["id"], text=answer.text, is_error=answer.is_error)
        self.bench.session.record(*answer.events, answered)

    def _refusal(self, error: Refused | ValidationError) -> Answer:
        return Answer(self.bench.reader.redactor.redact(describe_complaint(error)), is_error=True)

    def _read(self, open_calls: list[Call]) -> None:
        """The reads at the head of a turn travel together."""
        ReadInput.model_validate(open_calls[0]["input"])
        calls = list(takewhile(_is_sound_read, open_calls[:_MOST_READS_AT_ONCE]))
        answers = self._reads([ReadInput.model_validate(call["input"]) for call in calls])
        self.bench.session.record(
            *(
                CallAnswered(call_id=call["id"], text=answer.text, is_error=answer.is_error)
                for call, answer in zip(calls, answers, strict=True)
            )
        )

    def _reads(self, asked: list[ReadInput]) -> list[Answer]:
        cap = min(MODEL_OUTPUT_CAP, _TURN_OUTPUT_CAP // len(asked))
        reads = self.bench.reader.read([Probe(wanted.command, wanted.purpose, cap=cap) for wanted in asked], "brain")
        return [Answer(describe_read(read, self.bench.session.state), bool(read.refusal)) for read in reads]

    def _view(self, asked: ViewInput) -> Answer:
        share = _TURN_OUTPUT_CAP // (2 * len(self.bench.session.state.open_calls) or 1)
        cap = min(MODEL_OUTPUT_CAP, max(_SMALLEST_VIEW, share))
        return Answer(describe_view(show_view(self.bench, asked.view, asked.subject, asked.since, cap)))

    def _finding(self, claimed: FindingInput) -> Answer:
        session = self.bench.session
        key = f"model:{sum(known.source == 'model' for known in session.state.findings.values()) + 1}"
        try:
            finding = Quotable(session.state.reads).substantiated(Finding(key=key, source="model", **dict(claimed)))
        except Refused as why:
            session.record(FindingDropped(title=claimed.title, reason=str(why)))
            raise Refused(f"The finding was dropped. {why}") from why
        return Answer(f"Recorded as {key}, at the level {finding.level}.", events=(FindingRecorded(finding=finding),))

    def _dispute(self, claimed: DisputeInput) -> Answer:
        state = self.bench.session.state
        keys = [found.key for found in state.open_findings if found.source == "rules" and found not in state.dangers]
        if claimed.key not in keys:
            raise Refused(f"Only a rule's open finding can be disputed. Their keys are: {', '.join(keys) or 'none'}.")
        if not claimed.reason.strip():
            raise Refused("A dispute needs a reason that a person can judge.")
        dispute = Dispute(reason=claimed.reason.strip(), evidence=Quotable(state.reads).traced(claimed.evidence))
        return Answer(
            f"Your reason now stands beside {claimed.key}. The finding keeps its level, and counts until a person "
            "dismisses it.",
            events=(FindingDisputed(key=claimed.key, dispute=dispute),),
        )

    def _request(self, asked: RequestInput) -> Answer | Remediation:
        state = self.bench.session.state
        if state.created.capability is not Capability.EXECUTE_RW:
            raise Refused("This session is read-only, so no command can be requested. Name it in your summary.")
        if self.bench.reader.judge(asked.command).allowed:
            (answer,) = self._reads([ReadInput(command=asked.command, purpose=asked.purpose)])
            return answer._replace(text=f"That is a read, so it needed no approval.\n{answer.text}")
        earlier = _tried_before((CommandStep(command=asked.command),), state, looks=True)
        if earlier and earlier.status in (Status.PENDING, Status.REJECTED, Status.SIMULATED):
            raise Refused(f"That very command is already {earlier.status} as {earlier.remediation.id}.")
        return prepare_look(self.bench, asked.command, asked.purpose)

    def _proposal(self, proposal: Proposal) -> Remediation:
        if earlier := _tried_before(proposal.steps, self.bench.session.state, looks=False):
            raise Refused(
                f"These very steps were already {earlier.status} as {earlier.remediation.id}, and are not proposed "
                "twice. Find another way, or finish with advice."
            )
        return prepare(self.bench, _with_queries_in_full(proposal, self.bench.session.state))


def _with_queries_in_full(proposal: Proposal, state: State) -> Proposal:
    """A model sees a rule's checks with their long queries abridged, and may give them back so."""
    of_rules = (check.command for finding in state.findings.values() if finding.fix for check in finding.fix.verify)
    in_full: dict[str, set[str]] = {}
    for command in of_rules:
        in_full.setdefault(abridged(command), set()).add(command)
    checks = []
    for check in proposal.verify:
        command, *others = in_full.get(check.command, {check.command})
        checks.append(check if others else check.model_copy(update={"command": command}))
    return proposal.model_copy(update={"verify": tuple(checks)})


def _tried_before(steps: tuple[Step, ...], state: State, *, looks: bool) -> Progress | None:
    """An earlier try of the same steps that came to nothing, unless the machine or the operator's mind has changed."""
    for progress in reversed(state.remediations.values()):
        earlier = progress.remediation
        changed = progress.status is Status.VERIFIED and not (earlier.undoes or earlier.only_looks)
        if changed or earlier.id in state.proposed_before_last_message:
            break
        was_a_look = earlier.only_looks and progress.status is not Status.REJECTED
        if earlier.steps == steps and progress.status is not Status.EXPIRED and (looks or not was_a_look):
            return progress
    return None


def _is_sound_read(call: Call) -> bool:
    try:
        return call["name"] == "run_read_command" and bool(ReadInput.model_validate(call["input"]))
    except ValidationError:
        return False

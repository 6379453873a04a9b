"""The words in which a brain is told what came of its calls."""

from collections.abc import Iterator

from pydantic import ValidationError

from triage.agent.opening import describe_finding
from triage.core.change import Status
from triage.core.errors import Refused
from triage.core.events import Read
from triage.core.gate.queries import abridged
from triage.core.gate.verdict import NEVER_READ
from triage.core.models import Capability
from triage.core.progress import Progress
from triage.core.state import State
from triage.core.text import ends_of, some

MODEL_OUTPUT_CAP = 32 * 1024
_STEP_OUTPUT = 2000
_NOT_RUN = (Status.PENDING, Status.ADVISED, Status.SIMULATED)
_MEANING = {
    Status.PENDING: "Nothing has changed. A person must approve it, at a terminal or in the console; you cannot.",
    Status.ADVISED: "This session is read-only, so it is only shown as advice. Do not propose it again.",
    Status.SIMULATED: "The fault is still there. Do not propose it again.",
    Status.REJECTED: "The operator declined it, and nothing was changed. Do not propose it again.",
}
_MEANING_FOR_A_LOOK = {
    Status.PENDING: "It has not run. A person must approve it, at a terminal or in the console; you cannot.",
    Status.SIMULATED: "It did not run, so there is no output. Go on with reads and views.",
    Status.REJECTED: "The operator declined it, and it did not run. Do not ask for it again.",
}


def describe_complaint(error: Refused | ValidationError) -> str:
    if isinstance(error, Refused):
        return f"Refused: {error}"
    problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors()[:5])
    return f"Refused, because the input does not fit the tool: {'; '.join(problems)}."


def describe_read(read: Read, state: State) -> str:
    if read.refusal:
        may_ask = state.created.capability is Capability.EXECUTE_RW and NEVER_READ not in read.refusal
        way_out = " If it only looks, and no read or view will do, use request_command." if may_ask else ""
        return f"Refused, and nothing ran: {read.refusal}{way_out}"
    lines = [
        f"It timed out after {read.seconds:.0f} seconds, and was killed."
        if read.timed_out
        else f"Exit status {read.exit_code}."
    ]
    lines += ["The output was too long, so its middle was cut."] if read.cut else []
    lines += [read.note] if read.note else []
    lines += [f"{name}:\n{text}" for name, text in (("stdout", read.stdout), ("stderr", read.stderr)) if text]
    return "\n".join(lines if read.text else [*lines, "It printed nothing."])


def describe_fate(progress: Progress, state: State) -> str:
    remediation, status = progress.remediation, progress.status
    noun, meanings = ("Request", _MEANING_FOR_A_LOOK) if remediation.only_looks else ("Remediation", _MEANING)
    detail = f"Their reason: {progress.detail}" if status is Status.REJECTED and progress.detail else progress.detail
    lines = [f"{noun} {remediation.id}: {status}.", meanings.get(status, ""), detail]
    if remediation.amends:
        steps = (step.model_dump_json(exclude={"kind"}) for step in remediation.steps)
        lines += ["The operator amended what you proposed. These steps took the place of yours:", *steps]
    if progress is state.unsettled and state.testimony.doubts:
        lines.append(f"It is held until a person answers, with `triage resume --message`: {state.question}")
    if remediation.only_looks:
        lines += _outputs_of_steps(progress, MODEL_OUTPUT_CAP)
    else:
        lines += _account_of_change(progress, state)
    return "\n".join(filter(None, [*lines, *_news(progress, state)]))


def _account_of_change(progress: Progress, state: State) -> Iterator[str]:
    was_tried = bool(progress.remediation.failing)
    if progress.status in _NOT_RUN and was_tried and not progress.check_failed_before:
        yield "No check is known to fail now, so passing will prove no cure, and will resolve no finding of yours."
    yield _protection(progress)
    yield from _outputs_of_steps(progress, _STEP_OUTPUT)
    for check in progress.remediation.verify:
        if (read := progress.checked.get(check.command)) and not read.refusal:
            ending = "gave no result" if read.exit_code is None else f"exited with {read.exit_code}"
            printed = f":\n{ends_of(read.text.rstrip(), _STEP_OUTPUT)}" if read.text.strip() else " nothing."
            yield f"The check `{abridged(check.command)}` {ending}, and printed{printed}"
    if progress.status is Status.VERIFIED:
        yield f"Resolved: {', '.join(progress.resolved) or 'no finding'}."
        yield f"Still open: {', '.join(finding.key for finding in state.open_findings) or 'nothing'}."
        if any(finding.source == "model" for finding in state.open_findings):
            yield "A finding of yours is resolved only if `fixes` names it and a check failed before."


def _news(progress: Progress, state: State) -> Iterator[str]:
    latest = state.assessments[-1]
    if latest.after == progress.remediation.id:
        earlier = {(old.key, old.title) for assessment in state.assessments[:-1] for old in assessment.findings}
        if news := [describe_finding(new, state) for new in latest.findings if (new.key, new.title) not in earlier]:
            yield from ("The rules ran again, and newly report:", *news)


def _protection(progress: Progress) -> str:
    protection = progress.remediation.protection
    if progress.status in (Status.REJECTED, Status.EXPIRED):
        return ""
    kept = "a snapshot" if protection.kind == "snapshot" else "a backup"
    paths = some(list(dict.fromkeys(touched.path for touched in protection.touched)), 8)
    if protection.kind == "none":
        return "Nothing is backed up, so an undo could only run the rollback commands."
    if progress.protection:
        covered = f"It was protected by {kept}, from which an undo restores {paths}."
    else:
        covered = "" if progress.spent else f"It would be protected by {kept} of {paths}."
    return " ".join(filter(None, [covered, *protection.not_undone]))


def _outputs_of_steps(progress: Progress, cap: int) -> Iterator[str]:
    for step in progress.steps_begun:
        if step.finished and step.finished.output.strip() and not step.finished.simulated:
            yield f"`{step.started.what}` printed:\n{ends_of(step.finished.output.rstrip(), cap)}"

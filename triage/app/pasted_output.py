"""`triage explain`: the rules on pasted output, with the same redaction and outcome policy as a session."""

from triage.app.report import ReportedFinding, reported
from triage.app.wiring import Wiring
from triage.checks.engine.explain import explain
from triage.checks.formats import FORMATS
from triage.core.models import Level, Model
from triage.core.outcome import judge
from triage.core.text import one_line


class Explained(Model):
    outcome: Level
    outcome_reason: str
    do_now: str
    would_worsen: str
    understood: list[str]
    findings: list[ReportedFinding]


def explain_output(wiring: Wiring, text: str, command: str) -> Explained:
    redact = wiring.redactor.redact
    found = explain(redact(text), redact(command), FORMATS, wiring.settings.thresholds)
    doubt = f"{'part of ' if found.understood else ''}the input was not recognised"
    if found.unparsed_lines:
        doubt = f"this line was not understood: {one_line(found.unparsed_lines[0], 160)}"
    outcome = judge(found.findings, [doubt] if found.unrecognised else [], wiring.settings.escalation_contact)
    if not found.findings:
        hint = "Name the tool with --command, or use `triage run` on the machine."
        if found.unparsed_lines:
            hint = "Paste the output as the tool printed it, with no line wrapped, or use `triage run` on the machine."
        clean = (
            f"This output of {', '.join(found.understood)} shows no fault. It says nothing of the rest of the machine."
        )
        outcome = outcome.model_copy(update={"do_now": hint} if found.unrecognised else {"reason": clean})
    return Explained(
        outcome=outcome.level,
        outcome_reason=outcome.reason,
        do_now=outcome.do_now,
        would_worsen=outcome.would_worsen,
        understood=found.understood,
        findings=list(map(reported, found.findings)),
    )

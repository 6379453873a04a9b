"""The brain of `triage fix`: it proposes one piece of earlier advice, if the fault is still there."""

from dataclasses import dataclass

from triage.agent.rules_brain import already_proposed
from triage.agent.summary import summarise
from triage.agent.views import show_view, view_in
from triage.core.errors import Refused
from triage.core.events import Advice, FindingRecorded, TurnTaken
from triage.core.evidence import Quotable
from triage.core.models import Finding
from triage.core.reader import Probe
from triage.core.session import Session
from triage.remediation.success import run_checks
from triage.remediation.workbench import Workbench


@dataclass(frozen=True)
class AdviceBrain:
    bench: Workbench
    advice: Advice

    def take_turn(self, session: Session) -> TurnTaken:
        proposal = self.advice.proposal
        if already_proposed(proposal, session.state):
            return TurnTaken(content=[{"type": "text", "text": summarise(session.state)}])
        self._confirm_the_models_findings()
        holding = [finding.key for finding in self.advice.findings if finding.key in session.state.findings]
        aim = next(iter(self.advice.findings), None)
        if aim and aim.source == "rules" and proposal.fixes:
            holds = aim.key in holding
        else:  # an old log line proves little, so the success check has the last word
            problems = run_checks(self.bench, proposal.verify, "See whether the fault is still there")
            cannot_be_tried = any(check.needs_approval for check in proposal.verify)
            holds = any(problems) or (cannot_be_tried and (bool(holding) or not problems))
        if not holds:
            text = f"The fault that {self.advice.remediation_id} was for no longer holds, so nothing was proposed."
            return TurnTaken(content=[{"type": "text", "text": text}])
        call = {"type": "tool_use", "id": "advice", "name": "propose_remediation"}
        return TurnTaken(content=[{**call, "input": {**proposal.model_dump(mode="json"), "fixes": holding}}])

    def _confirm_the_models_findings(self) -> None:
        session = self.bench.session
        for finding in self.advice.findings:
            if finding.source == "model" and finding.key not in session.state.findings:
                try:
                    self._look_again(finding)
                    session.record(FindingRecorded(finding=Quotable(session.state.reads).substantiated(finding)))
                except Refused:
                    continue

    def _look_again(self, finding: Finding) -> None:
        commands = dict.fromkeys(evidence.command for evidence in finding.evidence)
        for name in filter(None, map(view_in, commands)):
            show_view(self.bench, name)
        self.bench.reader.read([Probe(text, "Confirm a finding") for text in commands if not view_in(text)], "brain")

"""A symptom followed to its cause, on its way to becoming a finding."""

from dataclasses import dataclass, replace

from triage.checks.services.cause import Step
from triage.checks.system.wording import fault
from triage.core.models import Evidence, Finding, Impact, Proposal, Verification


@dataclass(frozen=True)
class Trace:
    summary: str  # a clause that names the culprit
    evidence: tuple[Evidence, ...] = ()
    advice: str = ""
    caused_by: tuple[str, ...] = ()
    action: str = ""
    steps: tuple[Step, ...] = ()
    verify: tuple[Verification, ...] = ()
    undo: tuple[str, ...] = ()

    def mended(self, action: str, *steps: Step | None, verify: Verification | None = None) -> "Trace":
        """With a repair, unless one of its steps could not be worked out."""
        known = tuple(step for step in steps if step)
        if not known or len(known) < len(steps):
            return self
        return replace(self, action=action, steps=known, verify=(verify,) if verify else ())

    def citing(self, *evidence: Evidence) -> "Trace":
        return replace(self, evidence=tuple(dict.fromkeys((*evidence, *self.evidence))))

    def proved_by(self, *verify: Verification) -> "Trace":
        return replace(self, verify=(*self.verify, *verify))

    def finding(self, key: str, symptom: str, detail: str, avoid: str, impact: Impact = Impact.SERVICE_DOWN) -> Finding:
        fix = Proposal(
            title=self.action,
            rationale=f"The cause: {self.summary}.",
            expected_effect=f'"{symptom}" is no longer so.',
            rollback_plan="",
            rollback_commands=self.undo,
            verify=self.verify,
            steps=self.steps,
        )
        return fault(
            key,
            f"{symptom}: {self.summary}",
            detail,
            self.evidence,
            impact,
            advice=self.advice or f"{self.action or 'Put that right'}.",
            avoid=avoid,
            fix=fix if self.steps and self.verify else None,
            caused_by=self.caused_by,
        )

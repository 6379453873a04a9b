"""What a check has learnt about one fault: the proof, the culprit, and the repair if there is one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from triage.core.models import CommandStep, EditStep, Evidence, Proposal, Verification

Step = str | EditStep  # a command line, or an edit


@dataclass(frozen=True)
class Cause:
    summary: str = ""  # a clause that names the culprit; it ends the finding's title
    evidence: Sequence[Evidence] = ()
    advice: str = ""  # in place of the rule's
    detail: str = ""  # sentences that open the explanation
    caused_by: Sequence[str] = ()  # keys of the findings that would explain this one, each from `Rule.on`
    fix: Proposal | None = None

    def __post_init__(self) -> None:
        if isinstance(self.evidence, str):
            raise TypeError("evidence is what `output.quote(line)` returns, not the line itself")

    def citing(self, *evidence: Evidence) -> "Cause":
        return replace(self, evidence=(*evidence, *self.evidence))

    def mended(
        self,
        title: str,
        *steps: Step | None,
        verify: Verification | None = None,
        why: str = "",
        effect: str = "",
        undo: str = "",
        undo_commands: Sequence[str] = (),
    ) -> "Cause":
        """The same cause with a fix, unless one of the steps is None because it could not be worked out.

        `verify` must fail before the fix and pass after it. A fix that ends up with none is not offered.
        """
        if isinstance(undo_commands, str) or not isinstance(verify, Verification | None):
            raise TypeError("`undo_commands` takes a list of command lines, and `verify` a Verification")
        if not all(isinstance(step, str | EditStep | None) for step in steps):
            raise TypeError("each step is an argument of its own: a command line or an EditStep")
        known = [step for step in steps if step]
        if len(known) < len(steps):
            return self
        fix = Proposal(
            title=title,
            rationale=why,
            expected_effect=effect,
            rollback_plan=undo,
            rollback_commands=tuple(undo_commands),
            verify=(verify,) if verify else (),
            steps=_as_steps(known),
        )
        return replace(self, fix=fix)

    def then(self, *steps: Step, verify: Verification | None = None, effect: str = "") -> "Cause":
        """Adds to its fix, if it has one: the steps that follow the repair, and a further check."""
        if self.fix is None:
            return self
        additions = {
            "steps": (*self.fix.steps, *_as_steps(steps)),
            "verify": (*self.fix.verify, verify) if verify else self.fix.verify,
            "expected_effect": effect or self.fix.expected_effect,
        }
        return replace(self, fix=self.fix.model_copy(update=additions))

    def along_with(self, *others: "Cause | None") -> "Cause":
        """Faults that must all be mended before anything works. So there is a fix only if each has one."""
        causes = [self, *(other for other in others if other)]
        summary = "; ".join(cause.summary for cause in causes)
        evidence = [quote for cause in causes for quote in cause.evidence]
        fixes = [cause.fix for cause in causes if cause.fix]
        if len(fixes) < len(causes):
            return replace(self, summary=summary, evidence=evidence, fix=None)
        joined = {
            "title": "; ".join(dict.fromkeys(fix.title for fix in fixes)),
            "steps": tuple(step for fix in fixes for step in fix.steps),
            "verify": tuple(check for fix in fixes for check in fix.verify),
            "rollback_commands": tuple(line for fix in fixes for line in fix.rollback_commands),
        }
        return replace(self, summary=summary, evidence=evidence, fix=fixes[0].model_copy(update=joined))


def _as_steps(steps: Sequence[Step]) -> tuple[CommandStep | EditStep, ...]:
    return tuple(CommandStep(command=step) if isinstance(step, str) else step for step in steps)

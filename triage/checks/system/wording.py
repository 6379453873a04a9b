"""Short ways to write a finding and its fix."""

from collections.abc import Sequence

from triage.core.models import (
    Category,
    CommandStep,
    Comparison,
    EditStep,
    Evidence,
    Finding,
    Impact,
    Proposal,
    Verification,
)
from triage.core.redaction import MARKER


def fault(
    key: str,
    title: str,
    explanation: str,
    evidence: Sequence[Evidence],
    impact: Impact = Impact.DEGRADED,
    *,
    advice: str,
    avoid: str,
    fix: Proposal | None = None,
    category: Category = Category.SOFTWARE_FIXABLE,
    caused_by: Sequence[str] = (),
) -> Finding:
    return Finding(
        key=key,
        title=title,
        explanation=explanation,
        category=category,
        impact=impact,
        evidence=tuple(evidence),
        advice=advice,
        avoid=avoid,
        fix=fix.model_copy(update={"fixes": (key,)}) if fix and MARKER not in fix.model_dump_json() else None,
        caused_by=tuple(caused_by),
    )


def repair(
    title: str,
    why: str,
    *steps: str | EditStep,
    effect: str,
    verify: str,
    expect: str = "",
    compare: Comparison = "contains",
    column: int = 0,
    undo: str = "",
    undo_commands: Sequence[str] = (),
) -> Proposal:
    return Proposal(
        title=title,
        rationale=why,
        expected_effect=effect,
        rollback_plan=undo,
        rollback_commands=tuple(undo_commands),
        verify=(Verification(command=verify, expect=expect, compare=compare, column=column),),
        steps=tuple(CommandStep(command=step) if isinstance(step, str) else step for step in steps),
    )


def duration(seconds: float) -> str:
    for length, unit in ((86400, "days"), (3600, "hours"), (60, "minutes")):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{seconds:.0f} s"


def some(names: Sequence[str], limit: int = 4) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")

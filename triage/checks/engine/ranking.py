"""Turns what the separate checks found into one ranked list of causes."""

import re
from collections.abc import Sequence

from triage.core.models import CommandStep, Finding


def consolidated(findings: Sequence[Finding], symptom: str = "", standing: Sequence[Finding] = ()) -> list[Finding]:
    """`standing` is what is known from checks that did not run this time."""
    by_key: dict[str, Finding] = {}
    for finding in sorted(findings, key=lambda finding: -finding.level.rank):
        twin = by_key.get(finding.key)
        by_key[finding.key] = _joined(twin, finding, "") if twin else finding
    folded_into: dict[str, str] = {}
    for key in list(by_key):
        effect = by_key[key]
        causes = (_survivor(cause, folded_into) for cause in effect.caused_by)
        if cause := next((other for other in causes if other in by_key and other != key), None):
            by_key[cause] = _joined(by_key[cause], by_key.pop(key), f" As a result: {effect.title.rstrip('.')}.")
            folded_into[key] = cause
    endangered = {mount for finding in (*by_key.values(), *standing) for mount in finding.endangers}
    return sorted(
        (_sparing(endangered, finding) for finding in by_key.values()),
        key=lambda finding: (-finding.level.rank, -finding.relevance_to(symptom)),
    )


def _survivor(key: str, folded_into: dict[str, str]) -> str:
    while key in folded_into:
        key = folded_into[key]
    return key


def _joined(cause: Finding, effect: Finding, remark: str) -> Finding:
    return cause.model_copy(
        update={
            "explanation": cause.explanation + remark,
            "impact": max(cause.impact, effect.impact, key=lambda impact: impact.level.rank),
            "evidence": tuple(dict.fromkeys((*cause.evidence, *effect.evidence))),
            "endangers": tuple(dict.fromkeys((*cause.endangers, *effect.endangers))),
        }
    )


def _sparing(endangered: set[str], finding: Finding) -> Finding:
    """The finding without its fix, if that would write to failing hardware."""
    if finding.fix is None:
        return finding
    steps = " ".join(step.command if isinstance(step, CommandStep) else step.path for step in finding.fix.steps)
    for mount in sorted(endangered):
        if mount == "/" or re.search(rf"(?<![\w/.-]){re.escape(mount)}(?![\w.-])", steps):
            advice = f"No fix is offered while the device under {mount} is failing. Once the data is safe: "
            return finding.model_copy(update={"fix": None, "advice": advice + finding.fix.title})
    return finding

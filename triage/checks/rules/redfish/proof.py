"""What every finding from a BMC rests on: a resource's properties, and its health."""

from collections.abc import Iterable, Sequence

from triage.checks.engine import Cause, Rule
from triage.checks.facts.redfish import Health, Resource
from triage.core.models import Finding, Impact

HEALTH = "Status/Health"


def reported(part: Resource, *names: str, summary: str = "", advice: str = "", caused_by: Sequence[str] = ()) -> Cause:
    """States and quotes those of the properties that the part has."""
    stated = ", ".join(
        f"{name.replace('/', '.')} is {value}" for name in names if (value := part.value(name)) is not None
    )
    detail = f"The BMC reports at {part.path} that {stated[:600]}."
    return Cause(summary, part.quote("Name", "SerialNumber", *names), advice, detail, caused_by)


def impact_of(health: Health) -> Impact:
    return Impact.FAILURE_IMMINENT if health >= Health.CRITICAL else Impact.DEGRADED


def unhealthy(rule: Rule, part: Resource) -> Finding | None:
    """For a part of which only its health is known."""
    if not part.present or part.health < Health.WARNING:
        return None
    return rule.finding(part.subject, reported(part, HEALTH), impact=impact_of(part.health), name=part.label)


def findings_of(rules: Iterable[Rule], findings: Iterable[Finding]) -> list[Finding]:
    prefixes = tuple(rule.on("") for rule in rules)
    return [finding for finding in findings if finding.key.startswith(prefixes)]

"""How full is too full, for a running machine, a mounted system and a paste alike."""

from triage.checks.engine import Cause, command
from triage.checks.facts.space import Usage
from triage.checks.rulebook.disks import DISK_FULL, DISK_INODES
from triage.checks.thresholds import Thresholds
from triage.core.models import Finding, Impact


def impact_of(usage: Usage, thresholds: Thresholds) -> Impact | None:
    if usage.percent >= thresholds.disk_urgent_percent:
        return Impact.SERVICE_DOWN if usage.percent >= 100 else Impact.FAILURE_IMMINENT
    return Impact.DEGRADED if usage.percent >= thresholds.disk_routine_percent else None


def too_full(usage: Usage, impact: Impact, cause: Cause) -> Finding:
    rule, cause = DISK_INODES if usage.inodes else DISK_FULL, cause.citing(*usage.evidence)
    return rule.finding(usage.target, cause, impact=impact, percent=usage.percent, folder=command(usage.target))

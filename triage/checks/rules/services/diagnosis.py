"""Follows a unit's last attempt to its cause. The first that can be proven wins."""

from triage.checks.engine import Cause, Reading, first_of
from triage.checks.rules.services import (
    definition,
    dependencies,
    launch,
    limits,
    locks,
    nginx_config,
    obstacles,
    ports,
    recovery,
    settings,
    sshd_config,
)
from triage.checks.rules.services.attempt import Attempt

_CAUSES = (
    definition.masked,
    definition.outdated,
    definition.rejected,
    dependencies.unsupported,
    dependencies.held_back,
    launch.prevented,
    limits.starved,
    nginx_config.refused,
    sshd_config.refused,
    ports.port_taken,
    locks.locked_out,
    limits.mistyped,
    limits.exceeded,
    limits.cut_short,
    obstacles.too_open,
    ports.unprivileged,
    obstacles.obstructed,
    recovery.changed_since,  # or a line that has been corrected would be blamed
    recovery.reachable_again,
    settings.misconfigured,
    settings.overridden,
    recovery.reappeared,
    recovery.interrupted,
)


def cause_of(attempt: Attempt) -> Reading[Cause | None]:
    return first_of(cause(attempt) for cause in _CAUSES)

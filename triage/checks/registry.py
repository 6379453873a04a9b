"""Every check, in the order in which they are reported."""

from triage.checks.engine import Case, Check, Reading
from triage.checks.plugins import Plugin, installed_plugins
from triage.checks.rules import (
    applications,
    board,
    containers,
    databases,
    disks,
    drives,
    jobs,
    mail,
    network,
    services,
    system,
    web,
)
from triage.core.transport import Sweep

HARDWARE_CHECKS = (*drives.CHECKS, *board.CHECKS)
SHELL_CHECKS = (
    *system.CHECKS,
    *HARDWARE_CHECKS,
    *disks.CHECKS,
    *services.CHECKS,
    *jobs.CHECKS,
    *mail.CHECKS,
    *network.CHECKS,
    *databases.CHECKS,
    *applications.CHECKS,
    *web.CHECKS,
    *containers.CHECKS,
)


def plugins() -> list[Plugin]:
    return installed_plugins(taken=[check.name for check in SHELL_CHECKS])


def checks_for(sweep: Sweep | None) -> tuple[Check, ...]:
    match sweep:
        case "shell":
            return (*SHELL_CHECKS, *(plugin.check for plugin in plugins()))
        case "offline":
            from triage.checks.rules import offline

            return (*HARDWARE_CHECKS, *offline.CHECKS)
        case "redfish":
            from triage.checks.rules import redfish

            return redfish.CHECKS
        case None:
            return (Check("sweep", _admit_to_no_sight),)


def _admit_to_no_sight(case: Case) -> Reading[None]:
    case.unchecked("the machine itself", "Triage has seen only what a person has told it.", emergency=True)
    yield from ()

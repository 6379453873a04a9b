"""Every check and every format, in the order in which they are reported."""

from triage.checks import legacy
from triage.checks.engine.check import Case, Check
from triage.checks.engine.reading import Reading
from triage.checks.plugins import installed_checks
from triage.checks.rules import board, containers, disks, drives, jobs, network, offline, redfish, services, system, web
from triage.core.transport import Sweep

HARDWARE_CHECKS = legacy.checks((*drives.CHECKS, *board.CHECKS), legacy.HARDWARE)
SHELL_CHECKS = legacy.checks(
    (
        *system.CHECKS,
        *HARDWARE_CHECKS,
        *disks.CHECKS,
        *services.CHECKS,
        *jobs.CHECKS,
        *network.CHECKS,
        *web.CHECKS,
        *containers.CHECKS,
    ),
    legacy.SHELL,
)
FORMATS = legacy.formats(
    (
        *drives.FORMATS,
        *board.FORMATS,
        *disks.FORMATS,
        *services.FORMATS,
        *jobs.FORMATS,
        *network.FORMATS,
        *web.FORMATS,
        *containers.FORMATS,
        *system.FORMATS,
    )
)


def checks_for(sweep: Sweep | None) -> tuple[Check, ...]:
    match sweep:
        case "shell":
            return (*SHELL_CHECKS, *installed_checks(taken=[check.name for check in SHELL_CHECKS]))
        case "offline":
            return (*HARDWARE_CHECKS, *legacy.checks(offline.CHECKS, legacy.OFFLINE))
        case "redfish":
            return legacy.checks(redfish.CHECKS, legacy.REDFISH)
        case None:
            return (Check("sweep", _admit_to_no_sight),)


def _admit_to_no_sight(case: Case) -> Reading[None]:
    case.unchecked("the machine itself", "Triage has seen only what a person has told it.", emergency=True)
    yield from ()

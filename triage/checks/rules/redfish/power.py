"""A system that is off, and whether it is safe to power it on."""

from collections.abc import Sequence
from dataclasses import replace

from triage.checks.facts.redfish import Health, Resource
from triage.checks.facts.redfish_walk import Bmc
from triage.checks.rulebook.board import BOARD_FAN, BOARD_HOT, BOARD_POWER, BOARD_SENSOR
from triage.checks.rulebook.redfish import BMC_EVENT, BMC_HEALTH, BOARD_PROCESSOR, POWER_OFF
from triage.checks.rules.redfish.proof import findings_of, reported
from triage.core.errors import Refused
from triage.core.gate.redfish import parse_change
from triage.core.models import Category, Finding, Level, Verification

_FORBID_POWER_IF_URGENT = (BOARD_HOT, BOARD_FAN, BOARD_SENSOR, BOARD_PROCESSOR, BMC_EVENT, BMC_HEALTH)
_RESET = "Actions/#ComputerSystem.Reset"
_LEFT_TO_A_PERSON = replace(POWER_OFF, category=Category.NEEDS_HUMAN)


def powered_off(bmc: Bmc, systems: Sequence[Resource], supplies: Sequence[Resource]) -> list[Finding]:
    """For when all else has been judged."""
    objection = _reason_to_leave_off(bmc, supplies)
    findings = []
    for system in systems:
        if system.text("PowerState") == "Off":
            cause = reported(system, "PowerState", advice=objection)
            if not objection:
                cause = cause.mended(
                    f"Power on {system.name}",
                    _power_on_step(system, bmc),
                    verify=Verification(command=f"GET {system.path}", expect='"PowerState": "On"'),
                    why="It is off, and the BMC shows no grave fault. Someone may have turned it off for work.",
                    effect="The machine powers on and boots.",
                    undo="Shut it down from its operating system, or from the BMC.",
                )
            rule = POWER_OFF if cause.fix else _LEFT_TO_A_PERSON
            findings.append(rule.finding(system.subject, cause, name=system.label))
    return findings


def _reason_to_leave_off(bmc: Bmc, supplies: Sequence[Resource]) -> str:
    findings = bmc.case.findings
    grave = [finding for finding in findings if finding.level is Level.EMERGENCY]
    grave += [finding for finding in findings_of(_FORBID_POWER_IF_URGENT, findings) if finding.level is Level.URGENT]
    if all(supply.health is Health.CRITICAL or supply.text("LineInputStatus") == "LossOfInput" for supply in supplies):
        grave += findings_of([BOARD_POWER], findings)
    if grave:
        return f"Leave it off until this is put right: {grave[0].title}."
    if not bmc.was_read_in_full:
        return "Not all of the BMC's answers could be read. Look for a fault in its own console before you power on."
    return ""


def _power_on_step(system: Resource, bmc: Bmc) -> str | None:
    allowed = system.value(f"{_RESET}/ResetType@Redfish.AllowableValues")
    kinds = [kind for kind in ("On", "ForceOn") if not isinstance(allowed, list) or kind in allowed]
    target = bmc.path_of(system.text(f"{_RESET}/target"))
    acts_on_this_system = target.startswith(system.path.rstrip("/") + "/")
    if not kinds or not acts_on_this_system:
        return None
    step = f'POST {target} {{"ResetType": "{kinds[0]}"}}'
    try:
        parse_change(step)
    except Refused:
        return None
    return step

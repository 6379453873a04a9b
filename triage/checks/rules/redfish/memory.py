"""Memory modules and processors."""

from triage.checks.engine import Cause, Reading, gather, together
from triage.checks.facts.redfish import Health, Resource, fitted
from triage.checks.facts.redfish_walk import Bmc, Walk
from triage.checks.rulebook.board import MEMORY_CORRECTED, MEMORY_UNCORRECTED
from triage.checks.rulebook.redfish import BOARD_PROCESSOR, MEMORY_FAILED, MEMORY_WARNING
from triage.checks.rules.redfish.proof import HEALTH, reported, unhealthy
from triage.core.models import Finding
from triage.core.text import plural

_UNCORRECTED = (
    "HealthData/AlarmTrips/UncorrectableECCError",
    "HealthData/DataLossDetected",
    "CurrentPeriod/UncorrectableECCErrorCount",
)
_CORRECTED = ("HealthData/AlarmTrips/CorrectableECCError", "CurrentPeriod/CorrectableECCErrorCount")
_READ_THE_COUNTERS = "Run Triage on the host, which can read the error counters."


def examine(bmc: Bmc, systems: list[Resource]) -> Reading[None]:
    case, walk = bmc.case, Walk(bmc, "memory", emergency=True)
    slots, processors = yield from gather(
        walk.members(systems, "Memory"), Walk(bmc, "processors").members(systems, "Processors")
    )
    modules = [slot for slot in fitted(slots) if slot.health or slot.number("CapacityMiB") != 0]
    metrics = yield from together(walk.linked([module], "Metrics") for module in modules)
    case.report(*map(_gravest_fault, modules, metrics), *(unhealthy(BOARD_PROCESSOR, each) for each in processors))
    if not modules:
        walk.miss("The BMC shows no memory module.", _READ_THE_COUNTERS)
        return
    if silent := [module.name for module in modules if not module.health]:
        walk.miss(f"The BMC gives no health for {', '.join(silent[:5])}.", _READ_THE_COUNTERS)
    count = plural(len(modules), "module")
    size = sum(module.number("CapacityMiB") or 0 for module in modules) / 1024
    case.describe("Memory", f"{size:g} GiB in {count}" if size else count)


def _gravest_fault(module: Resource, metrics: list[Resource]) -> Finding | None:
    if lost := _counted(_UNCORRECTED, metrics):
        rule, cause = MEMORY_UNCORRECTED, lost
    elif module.health is Health.CRITICAL:
        rule, cause = MEMORY_FAILED, reported(module, HEALTH)
    elif corrected := _counted(_CORRECTED, metrics):
        rule, cause = MEMORY_CORRECTED, corrected
    elif module.health is Health.WARNING:
        rule, cause = MEMORY_WARNING, reported(module, HEALTH)
    else:
        return None
    return rule.finding(module.subject, cause, name=module.label)


def _counted(names: tuple[str, ...], metrics: list[Resource]) -> Cause | None:
    for counters in metrics:
        if raised := [name for name in names if counters.value(name) is True or (counters.number(name) or 0) > 0]:
            return reported(counters, *raised)
    return None

"""Memory modules and processors."""

from triage.checks.engine import Reading, Rule, gather, together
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
    return (
        _counted(MEMORY_UNCORRECTED, _UNCORRECTED, module, metrics)
        or _rated(MEMORY_FAILED, Health.CRITICAL, module)
        or _counted(MEMORY_CORRECTED, _CORRECTED, module, metrics)
        or _rated(MEMORY_WARNING, Health.WARNING, module)
    )


def _counted(rule: Rule, names: tuple[str, ...], module: Resource, metrics: list[Resource]) -> Finding | None:
    for counters in metrics:
        if raised := [name for name in names if counters.value(name) is True or (counters.number(name) or 0) > 0]:
            return rule.finding(module.subject, reported(counters, *raised), name=module.label)
    return None


def _rated(rule: Rule, health: Health, module: Resource) -> Finding | None:
    if module.health is not health:
        return None
    return rule.finding(module.subject, reported(module, HEALTH), name=module.label)

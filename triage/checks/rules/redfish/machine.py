"""The whole machine: its parts first, then its log and its roll-ups in their light, and last its power."""

from collections.abc import Sequence

from triage.checks.engine import Case, Reading, gather
from triage.checks.facts.redfish import Health, Resource, fitted
from triage.checks.facts.redfish_walk import Bmc, Walk
from triage.checks.rulebook.board import BOARD_MACHINE_CHECK, MEMORY_CORRECTED, MEMORY_UNCORRECTED
from triage.checks.rulebook.redfish import BMC_HEALTH, BOARD_PROCESSOR, MEMORY_FAILED, MEMORY_WARNING
from triage.checks.rules.redfish import chassis, events, memory, power, storage
from triage.checks.rules.redfish.proof import findings_of, impact_of, reported
from triage.core.models import Finding

_MOST_DESCRIBED = 8  # systems


def examine(case: Case) -> Reading[None]:
    bmc = Bmc(case)
    walk = Walk(bmc, "power state and health", emergency=True)
    root = yield from walk.get(["/redfish/v1/"])
    systems, enclosures, managers = yield from gather(
        walk.members(root, "Systems"),
        Walk(bmc, "chassis").members(root, "Chassis"),
        Walk(bmc, "the BMC's own health").members(root, "Managers"),
    )
    systems, enclosures, managers = fitted(systems), fitted(enclosures), fitted(managers)
    _describe(case, systems[:_MOST_DESCRIBED], managers)
    running = all(system.text("PowerState") in ("On", "") for system in systems)
    supplies, stores, _, complaints = yield from gather(
        chassis.examine(bmc, enclosures, running),
        storage.examine(bmc, systems, enclosures),
        memory.examine(bmc, systems),
        events.complaints(bmc, [*systems, *enclosures, *managers], managers),
    )
    case.report(*[events.logged_fault(complaint, case.findings) for complaint in complaints])
    _report_subsystems(case, systems, stores)
    for kind, wholes in (("system", systems), ("chassis", enclosures), ("manager", managers)):
        for whole in wholes:
            case.report(_unexplained(whole, "Status", kind, f"{kind} {whole.name}", case.findings))
    if not systems or not all(system.text("PowerState") for system in systems):
        walk.miss("The BMC does not tell whether the system is on.")
    case.report(*power.powered_off(bmc, systems, supplies))


def _describe(case: Case, systems: list[Resource], managers: list[Resource]) -> None:
    if systems:
        case.describe("System", "; ".join(f"{each.text('Manufacturer')} {each.label}".strip() for each in systems))
        case.describe("Power", ", ".join(each.text("PowerState") or "unknown" for each in systems))
        case.describe("Health", ", ".join(each.text(_worst_rating(each, "Status")) or "unknown" for each in systems))
    if managers:
        case.describe("BMC", f"{managers[0].label} {managers[0].text('FirmwareVersion')}".strip())


def _report_subsystems(case: Case, systems: list[Resource], stores: list[Resource]) -> None:
    of_storage = findings_of(storage.RULES, case.findings)
    of_memory = findings_of((MEMORY_UNCORRECTED, MEMORY_FAILED, MEMORY_CORRECTED, MEMORY_WARNING), case.findings)
    of_processors = findings_of((BOARD_PROCESSOR, BOARD_MACHINE_CHECK), case.findings)
    for store in stores:
        case.report(_unexplained(store, "Status", "storage", f"storage of {store.name}", of_storage))
    for system in systems:
        case.report(
            _unexplained(system, "MemorySummary/Status", "memory", f"memory of {system.name}", of_memory),
            _unexplained(
                system, "ProcessorSummary/Status", "processors", f"processors of {system.name}", of_processors
            ),
        )


def _unexplained(whole: Resource, status: str, kind: str, name: str, of_parts: Sequence[Finding]) -> Finding | None:
    """A roll-up is a finding only if no part is as badly off."""
    worst = _worst_rating(whole, status)
    health = whole.rating(worst)
    impact = impact_of(health)
    if health < Health.WARNING or any(finding.level.rank >= impact.level.rank for finding in of_parts):
        return None
    cause = reported(whole, worst)
    return BMC_HEALTH.finding(f"{whole.subject}/{kind}", cause, impact=impact, name=name, health=whole.text(worst))


def _worst_rating(whole: Resource, status: str) -> str:
    """The name of the property that holds it."""
    return max((f"{status}/{name}" for name in ("Health", "HealthRollup", "HealthRollUp")), key=whole.rating)

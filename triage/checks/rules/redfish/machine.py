"""The whole machine: its parts first, then its log and its roll-ups in their light, and last its power."""

from triage.checks.engine import Case, Reading, gather
from triage.checks.facts.redfish import Resource, fitted
from triage.checks.facts.redfish_walk import Bmc, Walk
from triage.checks.rules.redfish import chassis, events, memory, power, rollups, storage

_MOST_DESCRIBED = 8  # systems


def examine(case: Case) -> Reading[None]:
    bmc = Bmc(case)
    walk = Walk(bmc, "power state and health", emergency=True)
    root = yield from walk.get(["/redfish/v1/"])
    own = Walk(bmc, "the BMC's own health")
    systems, enclosures, managers, conditions = yield from gather(
        walk.members(root, "Systems"),
        Walk(bmc, "chassis").members(root, "Chassis"),
        own.members(root, "Managers"),
        own.linked(root, "ServiceConditions"),
    )
    systems, enclosures, managers = fitted(systems), fitted(enclosures), fitted(managers)
    _describe(case, systems[:_MOST_DESCRIBED], managers)
    running = all(system.text("PowerState") in ("On", "") for system in systems)
    (supplies, plant), stores, _, complaints = yield from gather(
        chassis.examine(bmc, enclosures, running),
        storage.examine(bmc, root, systems, enclosures),
        memory.examine(bmc, systems),
        events.complaints(bmc, [*systems, *enclosures, *managers], managers),
    )
    case.report(*[events.logged_fault(complaint, case.findings) for complaint in complaints])
    rollups.report_subsystems(case, systems, stores, plant)
    rollups.report_wholes(case, systems, enclosures, managers)
    for service in conditions:
        rollups.report_service(case, service)
    if not systems or not all(system.text("PowerState") for system in systems):
        walk.miss("The BMC does not tell whether the system is on.")
    case.report(*power.powered_off(bmc, systems, supplies))


def _describe(case: Case, systems: list[Resource], managers: list[Resource]) -> None:
    if systems:
        case.describe("System", "; ".join(f"{each.text('Manufacturer')} {each.label}".strip() for each in systems))
        case.describe("Power", ", ".join(each.text("PowerState") or "unknown" for each in systems))
        ratings = (each.text(rollups.worst_rating(each, "Status")) for each in systems)
        case.describe("Health", ", ".join(rating or "unknown" for rating in ratings))
    if managers:
        case.describe("BMC", f"{managers[0].label} {managers[0].text('FirmwareVersion')}".strip())

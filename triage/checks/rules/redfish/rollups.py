"""The BMC's verdicts on a whole, which must never pass for health just because no part is to blame."""

import re
from collections.abc import Iterator, Sequence

from triage.checks.engine import Case
from triage.checks.facts.redfish import Health, Resource, slug, subject_of
from triage.checks.facts.redfish_entries import is_a_complaint, is_a_notice, summary_of
from triage.checks.rulebook.board import BOARD_MACHINE_CHECK, MEMORY_CORRECTED, MEMORY_UNCORRECTED
from triage.checks.rulebook.redfish import BMC_HEALTH, BOARD_PROCESSOR, MEMORY_FAILED, MEMORY_WARNING
from triage.checks.rules.redfish import storage
from triage.checks.rules.redfish.proof import findings_of, impact_of, reported
from triage.core.models import Finding, Impact

_HPE, _DELL = "Oem/Hpe/AggregateHealthStatus", "Oem/Dell/DellSystem"
_DELL_RATINGS = {"Degraded": Health.WARNING, "Warning": Health.WARNING, "Error": Health.CRITICAL}
_INTRUSION = "PhysicalSecurity/IntrusionSensor"


def report_subsystems(case: Case, systems: list[Resource], stores: list[Resource], plant: list[Resource]) -> None:
    """`plant` holds the subsystems for cooling and power."""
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
    for subsystem in plant:
        kind = slug(subsystem.path.rstrip("/").rpartition("/")[2]).lower()
        case.report(_unexplained(subsystem, "Status", kind, f"subsystem {subsystem.name}", case.findings))


def report_wholes(case: Case, systems: list[Resource], enclosures: list[Resource], managers: list[Resource]) -> None:
    is_open = any(chassis.text(_INTRUSION) == "HardwareIntrusion" for chassis in enclosures)
    for kind, wholes in (("system", systems), ("chassis", enclosures), ("manager", managers)):
        for whole in wholes:
            hint = "its cover is or was open" if is_open and kind != "manager" else ""
            case.report(_unexplained(whole, "Status", kind, f"{kind} {whole.name}", case.findings, hint))
    for system in systems:
        for name, area, health in _vendor_ratings(system):
            if not _is_explained(health, case.findings):
                words = {"name": f"{area} of {system.name}", "health": system.text(name)}
                subject = f"{system.subject}/{slug(area)}"
                case.report(BMC_HEALTH.finding(subject, reported(system, name), impact=impact_of(health), **words))


def report_service(case: Case, service: Resource) -> None:
    """Its roll-up stands for every log entry that nobody has resolved, however old, so it is only routine."""
    worst, listed = worst_rating(service, ""), service.inside("Conditions")
    faults = [condition for condition in listed if not is_a_notice(condition)]
    if service.rating(worst) >= Health.WARNING and (faults or not listed) and not case.findings:
        cause = reported(service, worst, summary=summary_of(faults[-1]) if faults else "")
        case.report(
            BMC_HEALTH.finding("service", cause, impact=Impact.DEGRADED, name="machine", health=service.text(worst))
        )


def worst_rating(whole: Resource, status: str) -> str:
    """The name of the property that holds it."""
    names = (f"{status}/{name}".lstrip("/") for name in ("Health", "HealthRollup", "HealthRollUp"))
    return max(names, key=whole.rating)


def _unexplained(
    whole: Resource, status: str, kind: str, name: str, of_parts: Sequence[Finding], hint: str = ""
) -> Finding | None:
    """A roll-up is a finding if no part is as badly off, or if the BMC says that the whole itself is at fault."""
    worst = worst_rating(whole, status)
    health = whole.rating(worst)
    if health < Health.WARNING:
        return None
    conditions = list(filter(is_a_complaint, whole.inside(f"{status}/Conditions")))
    own = [condition for condition in conditions if _is_about(condition, whole)]
    if not own and _is_explained(health, of_parts):
        return None
    areas = [area for _, area, _ in _vendor_ratings(whole) if area != "health"] if kind == "system" else []
    if conditions:
        hint = summary_of((own or conditions)[0])
    elif areas:
        hint = f"it points at the {', '.join(areas)}"
    cause = reported(whole, worst, summary=hint)
    words = {"name": name, "health": whole.text(worst)}
    return BMC_HEALTH.finding(f"{whole.subject}/{kind}", cause, impact=impact_of(health), **words)


def _is_about(condition: Resource, whole: Resource) -> bool:
    origins = condition.links("OriginOfCondition")
    return all(subject_of(origin) == whole.subject and origin.strip("/").count("/") == 3 for origin in origins)


def _is_explained(health: Health, of_parts: Sequence[Finding]) -> bool:
    return any(finding.level.rank >= impact_of(health).level.rank for finding in of_parts)


def _vendor_ratings(system: Resource) -> Iterator[tuple[str, str, Health]]:
    """HPE's and Dell's own roll-ups that are unhealthy: the property, the area in words, and the rating."""
    for aggregate in system.objects(_HPE):
        for area in aggregate:
            name = f"{_HPE}/{area}" if area == "AggregateServerHealth" else f"{_HPE}/{area}/Status/Health"
            least = Health.CRITICAL if area == "Network" else Health.WARNING  # any port with no cable is a warning
            if (health := system.rating(name)) >= least:
                yield name, _in_words(area.removeprefix("AggregateServer")), health
    for summary in system.objects(_DELL):
        for key in summary:
            area, name = key.removesuffix("RollupStatus"), f"{_DELL}/{key}"
            # The log's roll-up stays red until the log is cleared.
            if area not in (key, "SEL", "Licensing") and system.text(name) in _DELL_RATINGS:
                yield name, _in_words(area.removeprefix("System")), _DELL_RATINGS[system.text(name)]


def _in_words(area: str) -> str:
    spelt_out = {"PS": "power supplies", "Temp": "temperatures", "Volt": "voltages", "Intrusion": "intrusion sensor"}
    return spelt_out.get(area) or (area if area.isupper() else re.sub(r"(?<=[a-z])(?=[A-Z])", " ", area).lower())

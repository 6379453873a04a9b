"""Temperatures, fans, supplies and other sensors, under the older schemas and the newer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from triage.checks.engine import Cause, Reading, gather, together
from triage.checks.facts.redfish import READINGS, Health, Resource, by_name, fitted
from triage.checks.facts.redfish_walk import Bmc, Walk
from triage.checks.rulebook.board import BOARD_FAN, BOARD_HOT, BOARD_POWER, BOARD_SENSOR
from triage.checks.rulebook.redfish import BOARD_REDUNDANCY
from triage.checks.rules.redfish.proof import HEALTH, impact_of, reported
from triage.core.models import Finding, Impact
from triage.core.text import plural

# Each limit's older and newer name, and what it means to be past it.
_LIMITS = (
    ("Fatal", "Fatal", Health.FATAL),
    ("Critical", "Critical", Health.CRITICAL),
    ("NonCritical", "Caution", Health.WARNING),
)


@dataclass(frozen=True)
class _Parts:
    """Those that are fitted in one chassis."""

    chassis: Resource
    temperatures: list[Resource]
    fans: list[Resource]
    supplies: list[Resource]
    other_sensors: list[Resource]
    fan_groups: list[Resource]
    supply_groups: list[Resource]


def examine(bmc: Bmc, enclosures: list[Resource], running: bool) -> Reading[list[Resource]]:
    """Returns the supplies."""
    case, cooling, power = bmc.case, Walk(bmc, "temperatures and fans"), Walk(bmc, "power supplies")
    found = yield from together(_parts_of(chassis, cooling, power) for chassis in enclosures)
    for parts in found:
        state = parts.chassis.text("PowerState")
        case.report(*_faults_in(parts, powered=state == "On" if state else running))
    temperatures = [sensor for parts in found for sensor in parts.temperatures]
    fans = [fan for parts in found for fan in parts.fans]
    supplies = [supply for parts in found for supply in parts.supplies]
    _expect_some(cooling, "temperature", temperatures)
    _expect_some(cooling, "fan", fans)
    _expect_some(power, "power supply", supplies)
    if readings := [(sensor.reading, sensor.name) for sensor in temperatures if sensor.reading is not None]:
        case.describe("Hottest sensor", "{:g} °C, {}".format(*max(readings)))
    if fans:
        case.describe("Fans", plural(len({fan.subject for fan in fans}), "fan"))
    if supplies:
        case.describe("Power supplies", f"{len({supply.subject for supply in supplies})} fitted")
    return supplies


def _expect_some(walk: Walk, kind: str, parts: list[Resource]) -> None:
    if all(part.health is Health.UNKNOWN and part.reading is None for part in parts):
        walk.miss(f"The BMC shows the state of no {kind}.", "Check on the host, or in the enclosure's BMC.")


def _parts_of(chassis: Resource, cooling: Walk, power: Walk) -> Reading[_Parts]:
    old_thermal, new_thermal, old_power, new_power, sensors = yield from together(
        [
            cooling.linked([chassis], "Thermal"),
            cooling.linked([chassis], "ThermalSubsystem"),
            power.linked([chassis], "Power"),
            power.linked([chassis], "PowerSubsystem"),
            cooling.members([chassis], "Sensors"),
        ]
    )
    fans, supplies, sensors_in_metrics = yield from gather(
        cooling.members(new_thermal, "Fans"),
        power.members(new_power, "PowerSupplies"),
        _sensors_in_metrics([] if sensors else new_thermal, cooling),
    )
    sensors = by_name(chassis.subject, sensors or sensors_in_metrics)

    def within(owners: list[Resource], name: str) -> list[Resource]:
        return [part for owner in owners for part in replace(owner, subject=chassis.subject).inside(name)]

    def measuring(kind: str) -> list[Resource]:
        return [sensor for sensor in sensors if _kind_of(sensor) == kind]

    return _Parts(
        chassis,
        temperatures=fitted(within(old_thermal, "Temperatures") + measuring("temperature")),
        fans=fitted(within(old_thermal, "Fans") + by_name(chassis.subject, fans) + measuring("fan")),
        supplies=fitted(within(old_power, "PowerSupplies") + by_name(chassis.subject, supplies)),
        other_sensors=fitted(within(old_power, "Voltages") + measuring("other")),
        fan_groups=fitted(within(old_thermal, "Redundancy") + within(new_thermal, "FanRedundancy")),
        supply_groups=fitted(within(old_power, "Redundancy") + within(new_power, "PowerSupplyRedundancy")),
    )


def _sensors_in_metrics(subsystems: list[Resource], cooling: Walk) -> Reading[list[Resource]]:
    metrics = yield from cooling.linked(subsystems, "ThermalMetrics")
    links = (entry.text("DataSourceUri") for each in metrics for entry in each.inside("TemperatureReadingsCelsius"))
    return (yield from cooling.get(filter(None, links)))


def _kind_of(sensor: Resource) -> str:
    said = {sensor.text("ReadingType"), sensor.text("ReadingUnits")}
    if said & {"Temperature", "Cel"}:
        return "temperature"
    return "fan" if said & {"Rotational", "RPM", "{rev}/min"} or sensor.text("PhysicalContext") == "Fan" else "other"


def _faults_in(parts: _Parts, powered: bool) -> Iterator[Finding]:
    def judged(fault: Callable[[Resource, bool], Finding | None], resources: list[Resource]) -> list[Finding]:
        return [finding for resource in resources if (finding := fault(resource, powered))]

    fans, supplies = judged(_failing_fan, parts.fans), judged(_faulty_supply, parts.supplies)
    yield from (*judged(_too_hot, parts.temperatures), *fans, *supplies, *judged(_out_of_range, parts.other_sensors))
    yield from _lost_redundancy(parts.chassis, "fans", parts.fan_groups, fans)
    yield from _lost_redundancy(parts.chassis, "supplies", parts.supply_groups, supplies)


def _too_hot(sensor: Resource, powered: bool) -> Finding | None:
    if sensor.reading is None or _limits_passed(sensor, upper=False, lower=powered):
        return _out_of_range(sensor, powered)
    health, cause = _graded(sensor, f"it is at {sensor.reading:g} °C", upper=True, lower=False)
    if health < Health.WARNING:
        return None
    impact = Impact.PHYSICAL_DANGER if health is Health.FATAL else impact_of(health)
    return BOARD_HOT.finding(sensor.subject, cause, impact=impact, name=sensor.name)


def _failing_fan(fan: Resource, powered: bool) -> Finding | None:
    health, cause = _graded(fan, "", upper=False, lower=powered)
    if health < Health.WARNING:
        return None
    return BOARD_FAN.finding(fan.subject, cause, impact=impact_of(health), name=fan.label)


def _faulty_supply(supply: Resource, powered: bool) -> Finding | None:
    is_unfed = supply.text("LineInputStatus") in ("LossOfInput", "OutOfRange")
    health, cause = _graded(supply, "it has lost its feed" if is_unfed else "", upper=True, lower=powered)
    if health < Health.WARNING and not is_unfed:
        return None
    return BOARD_POWER.finding(supply.subject, cause, name=supply.label)


def _out_of_range(sensor: Resource, powered: bool) -> Finding | None:
    summary = "" if sensor.reading is None else f"it reads {sensor.reading:g}"
    health, cause = _graded(sensor, summary, upper=True, lower=powered)
    if health < Health.WARNING:
        return None
    return BOARD_SENSOR.finding(sensor.subject, cause, impact=impact_of(health), name=sensor.name)


def _lost_redundancy(chassis: Resource, kind: str, groups: list[Resource], dead: list[Finding]) -> Iterator[Finding]:
    for group in groups:
        if group.health >= Health.WARNING:
            cause = reported(group, HEALTH, caused_by=[finding.key for finding in dead])
            yield BOARD_REDUNDANCY.finding(f"{chassis.subject}/{kind}", cause, name=kind)


def _graded(part: Resource, summary: str, *, upper: bool, lower: bool) -> tuple[Health, Cause]:
    """By the worse of its health and its reading. While it is off, still fans and dead rails are no fault."""
    passed = _limits_passed(part, upper=upper, lower=lower)
    cause = reported(part, HEALTH, "LineInputStatus", *READINGS, *passed, summary=summary)
    return max([part.health, *passed.values()]), cause


def _limits_passed(part: Resource, *, upper: bool, lower: bool) -> dict[str, Health]:
    """By their properties' names. Many BMCs write 0 for a limit that is not set."""
    reading, passed = part.reading, {}
    if reading is None or part.text("Status/State") not in ("", "Enabled"):
        return {}
    for older, newer, health in _LIMITS:
        for name in (f"UpperThreshold{older}", f"Thresholds/Upper{newer}/Reading"):
            if upper and 0 < (part.number(name) or 0) <= reading:
                passed[name] = health
        for name in (f"LowerThreshold{older}", f"Thresholds/Lower{newer}/Reading"):
            if lower and (limit := part.number(name)) and reading < limit:
                passed[name] = health
    return passed

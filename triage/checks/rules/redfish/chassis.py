"""Temperatures, fans, supplies and other sensors, under the older schemas and the newer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from triage.checks.engine import Reading, Rule, gather, together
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
    if said & {"Rotational", "RPM", "{rev}/min"} or sensor.text("PhysicalContext") == "Fan":
        return "fan"
    return "other"


def _faults_in(parts: _Parts, powered: bool) -> Iterator[Finding | None]:
    low = ["Lower"] if powered else []  # while it is off, still fans and dead rails are no fault
    for sensor in parts.temperatures:
        if sensor.reading is None or _limits_passed(sensor, low):
            yield _out_of_range(sensor, ["Upper", *low])
        else:
            yield _graded(BOARD_HOT, sensor, ["Upper"], sensor.name, f"it is at {sensor.reading:g} °C")
    fans = [finding for fan in parts.fans if (finding := _graded(BOARD_FAN, fan, low, fan.label))]
    supplies = [finding for supply in parts.supplies if (finding := _faulty_supply(supply))]
    yield from fans + supplies
    yield from (_out_of_range(sensor, ["Upper", *low]) for sensor in parts.other_sensors)
    yield from _lost_redundancy(parts.chassis, "fans", parts.fan_groups, fans)
    yield from _lost_redundancy(parts.chassis, "supplies", parts.supply_groups, supplies)


def _faulty_supply(supply: Resource) -> Finding | None:
    is_unfed = supply.text("LineInputStatus") in ("LossOfInput", "OutOfRange")
    if supply.health < Health.WARNING and not is_unfed:
        return None
    cause = reported(supply, HEALTH, "LineInputStatus", summary="it has lost its feed" if is_unfed else "")
    return BOARD_POWER.finding(supply.subject, cause, name=supply.label)


def _out_of_range(sensor: Resource, sides: list[str]) -> Finding | None:
    summary = "" if sensor.reading is None else f"it reads {sensor.reading:g}"
    return _graded(BOARD_SENSOR, sensor, sides, sensor.name, summary)


def _lost_redundancy(chassis: Resource, kind: str, groups: list[Resource], dead: list[Finding]) -> Iterator[Finding]:
    for group in groups:
        if group.health >= Health.WARNING:
            cause = reported(group, HEALTH, caused_by=[finding.key for finding in dead])
            yield BOARD_REDUNDANCY.finding(f"{chassis.subject}/{kind}", cause, name=kind)


def _graded(rule: Rule, part: Resource, sides: list[str], name: str, summary: str = "") -> Finding | None:
    """By the worse of its health and its reading."""
    passed = _limits_passed(part, sides)
    health = max([part.health, *passed.values()])
    if health < Health.WARNING:
        return None
    impact = Impact.PHYSICAL_DANGER if rule is BOARD_HOT and health is Health.FATAL else impact_of(health)
    cause = reported(part, HEALTH, *READINGS, *passed, summary=summary)
    return rule.finding(part.subject, cause, impact=impact, name=name)


def _limits_passed(part: Resource, sides: list[str]) -> dict[str, Health]:
    """By their properties' names. Many BMCs write 0 for a limit that is not set."""
    reading, passed = part.reading, {}
    if reading is None or part.text("Status/State") not in ("", "Enabled"):
        return {}
    for side, (older, newer, health) in product(sides, _LIMITS):
        for name in (f"{side}Threshold{older}", f"Thresholds/{side}{newer}/Reading"):
            limit = part.number(name)
            if limit and (0 < limit <= reading if side == "Upper" else reading < limit):
                passed[name] = health
    return passed

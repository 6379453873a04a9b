"""Temperatures, fans, supplies and other sensors, under the older schemas and the newer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from triage.checks.engine import Reading, Rule, gather, together
from triage.checks.facts.redfish import READINGS, Health, Resource, by_name, fitted
from triage.checks.facts.redfish_limits import kind_of, limits_passed, measured
from triage.checks.facts.redfish_walk import Bmc, Walk
from triage.checks.rulebook.board import BOARD_FAN, BOARD_HOT, BOARD_POWER, BOARD_SENSOR
from triage.checks.rulebook.redfish import BOARD_DANGER, BOARD_REDUNDANCY
from triage.checks.rules.redfish.proof import HEALTH, impact_of, reported
from triage.core.models import Finding, Impact
from triage.core.text import plural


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
    leak_detectors: list[Resource]
    subsystems: list[Resource]


def examine(bmc: Bmc, enclosures: list[Resource], running: bool) -> Reading[tuple[list[Resource], list[Resource]]]:
    """Returns the supplies, and the subsystems, whose roll-ups may tell of more."""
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
    if readings := [(reading, sensor.name) for sensor in temperatures if (reading := measured(sensor)) is not None]:
        case.describe("Hottest sensor", "{:g} °C, {}".format(*max(readings)))
    if fans:
        case.describe("Fans", plural(len({fan.subject for fan in fans}), "fan"))
    if supplies:
        case.describe("Power supplies", f"{len({supply.subject for supply in supplies})} fitted")
    return supplies, [subsystem for parts in found for subsystem in parts.subsystems]


def _expect_some(walk: Walk, kind: str, parts: list[Resource]) -> None:
    if all(part.health is Health.UNKNOWN and measured(part) is None for part in parts):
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
    fans, supplies, sensors_in_metrics, leak_detection = yield from gather(
        cooling.members(new_thermal, "Fans"),
        power.members(new_power, "PowerSupplies"),
        _sensors_in_metrics([] if sensors else new_thermal, cooling),
        cooling.linked(new_thermal, "LeakDetection"),
    )
    leak_detectors = yield from cooling.members([chassis, *leak_detection], "LeakDetectors")
    sensors = by_name(chassis.subject, sensors or sensors_in_metrics)

    def within(owners: list[Resource], name: str) -> list[Resource]:
        return [part for owner in owners for part in replace(owner, subject=chassis.subject).inside(name)]

    def measuring(kind: str) -> list[Resource]:
        return [sensor for sensor in sensors if kind_of(sensor) == kind]

    return _Parts(
        chassis,
        temperatures=fitted(within(old_thermal, "Temperatures") + measuring("temperature")),
        fans=fitted(within(old_thermal, "Fans") + by_name(chassis.subject, fans) + measuring("fan")),
        supplies=fitted(within(old_power, "PowerSupplies") + by_name(chassis.subject, supplies)),
        other_sensors=fitted(within(old_power, "Voltages") + measuring("other")),
        fan_groups=fitted(within(old_thermal, "Redundancy") + within(new_thermal, "FanRedundancy")),
        supply_groups=fitted(within(old_power, "Redundancy") + within(new_power, "PowerSupplyRedundancy")),
        leak_detectors=fitted(by_name(chassis.subject, leak_detectors)),
        subsystems=fitted(old_thermal + new_thermal + old_power + new_power + leak_detection),
    )


def _sensors_in_metrics(subsystems: list[Resource], cooling: Walk) -> Reading[list[Resource]]:
    metrics = yield from cooling.linked(subsystems, "ThermalMetrics")
    links = (entry.text("DataSourceUri") for each in metrics for entry in each.inside("TemperatureReadingsCelsius"))
    return (yield from cooling.get(filter(None, links)))


def _faults_in(parts: _Parts, powered: bool) -> Iterator[Finding | None]:
    low = ["Lower"] if powered else []  # while it is off, still fans and dead rails are no fault
    for sensor in parts.temperatures:
        if (reading := measured(sensor)) is None or limits_passed(sensor, low):
            yield _out_of_range(sensor, ["Upper", *low])
        else:
            yield _graded(BOARD_HOT, sensor, ["Upper"], sensor.name, f"it is at {reading:g} °C")
    fans = [finding for fan in parts.fans if (finding := _graded(BOARD_FAN, fan, low, fan.label))]
    supplies = [finding for supply in parts.supplies if (finding := _faulty_supply(supply))]
    yield from fans + supplies
    yield from (_out_of_range(sensor, ["Upper", *low]) for sensor in parts.other_sensors)
    yield from map(_leak, parts.leak_detectors)
    yield from _lost_redundancy(parts.chassis, "fans", parts.fan_groups, fans)
    yield from _lost_redundancy(parts.chassis, "supplies", parts.supply_groups, supplies)


def _faulty_supply(supply: Resource) -> Finding | None:
    is_unfed = supply.text("LineInputStatus") in ("LossOfInput", "OutOfRange")
    if supply.health < Health.WARNING and not is_unfed:
        return None
    cause = reported(supply, HEALTH, "LineInputStatus", summary="it has lost its feed" if is_unfed else "")
    return BOARD_POWER.finding(supply.subject, cause, name=supply.label)


def _out_of_range(sensor: Resource, sides: list[str]) -> Finding | None:
    reading = measured(sensor)
    if kind_of(sensor) == "temperature" and sensor.health is Health.CRITICAL and _reads_null(sensor):
        # OpenBMC rates any sensor that it cannot read as critical, such as that of a port with no cable.
        cause = reported(sensor, HEALTH, summary="it gives no reading")
        return BOARD_SENSOR.finding(sensor.subject, cause, impact=Impact.DEGRADED, name=sensor.name)
    return _graded(BOARD_SENSOR, sensor, sides, sensor.name, "" if reading is None else f"it reads {reading:g}")


def _reads_null(sensor: Resource) -> bool:
    return any(sensor.data.get(name, "") is None for name in READINGS) and sensor.reading is None


def _leak(detector: Resource) -> Finding | None:
    state = detector.text("DetectorState")
    if state == "Critical":
        cause = reported(detector, "DetectorState", HEALTH, summary=f"{detector.name} reports a leak")
        return BOARD_DANGER.finding(detector.subject, cause, name="machine")
    if state != "Warning" and detector.health < Health.WARNING:
        return None
    cause = reported(detector, "DetectorState", HEALTH, summary="there may be a leak")
    return BOARD_SENSOR.finding(detector.subject, cause, name=detector.name)


def _lost_redundancy(chassis: Resource, kind: str, groups: list[Resource], dead: list[Finding]) -> Iterator[Finding]:
    for group in groups:
        if group.health >= Health.WARNING:
            cause = reported(group, HEALTH, caused_by=[finding.key for finding in dead])
            yield BOARD_REDUNDANCY.finding(f"{chassis.subject}/{kind}", cause, name=kind)


def _graded(rule: Rule, part: Resource, sides: list[str], name: str, summary: str = "") -> Finding | None:
    """By the worse of its health and its reading."""
    passed = limits_passed(part, sides)
    health = max([part.health, *passed.values()])
    if health < Health.WARNING:
        return None
    impact = Impact.PHYSICAL_DANGER if rule is BOARD_HOT and health is Health.FATAL else impact_of(health)
    cause = reported(part, HEALTH, *READINGS, *passed, summary=summary)
    return rule.finding(part.subject, cause, impact=impact, name=name)

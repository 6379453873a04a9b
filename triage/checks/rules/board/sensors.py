"""Memory modules, temperatures, fans and power supplies, by the board's own counters and sensors."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from triage.checks.engine import (
    Case,
    Cause,
    Check,
    Format,
    Output,
    Reading,
    Rule,
    Unrecognised,
    gather,
    unless_incomplete,
)
from triage.checks.facts.edac import UTILITY_ROW, ErrorCount, memory_errors, parse_edac, parse_edac_util
from triage.checks.facts.files import in_container
from triage.checks.facts.ipmi import STATUS, BmcSensor, bmc_sensors, parse_ipmi
from triage.checks.facts.sensors import Sensor, hwmon_sensors, parse_sensors
from triage.checks.rulebook.board import (
    BOARD_FAN,
    BOARD_HOT,
    BOARD_POWER,
    BOARD_SENSOR,
    MEMORY_CORRECTED,
    MEMORY_UNCORRECTED,
)
from triage.core.models import Finding, Impact
from triage.core.regex import Regex

# An input that is not wired reads about 127 degrees, and a limit that was never set can hold anything.
_LOWEST_LIMIT, _HIGHEST_TEMPERATURE = 45, 115
_HIGHEST_FAN_MINIMUM = 1500  # RPM
_UNRELIABLE = Regex(r"AUXTIN|^(?:nct|it8|w83)\S* temp\d")
_TEMPERATURE_LIMITS = {"crit": Impact.FAILURE_IMMINENT, "max": Impact.DEGRADED}
_FAULT = Regex(  # a discrete sensor's status is `ok` whatever it reports
    r"(?i)(?:failure detected|predictive failure|ac lost|input lost|out-of-range|redundancy (?:lost|degraded)"
    r"|non-redundant|uncorrectable ecc|drive fault|thermal trip|ierr|config(?:uration)? error)(?! deasserted)"
)
_KNOWN_BY = {
    MEMORY_UNCORRECTED: "uncorrectable ecc",
    BOARD_HOT: "degrees",
    BOARD_FAN: "fan|rpm",
    BOARD_POWER: r"\bps|power|pwr|ac lost",
}

T = TypeVar("T")


def examine(case: Case) -> Reading[None]:
    if (yield from in_container()):
        return
    counts, sensors, from_bmc = yield from gather(memory_errors(), hwmon_sensors(), unless_incomplete(bmc_sensors()))
    case.report(*_counted_errors(counts), *_chip_faults(sensors), *_bmc_faults(from_bmc or []))


def _counted_errors(counts: list[ErrorCount]) -> Iterator[Finding]:
    for errors in counts:
        if errors.count:
            rule = MEMORY_CORRECTED if errors.corrected else MEMORY_UNCORRECTED
            graver = [MEMORY_UNCORRECTED.on(errors.part)] if errors.corrected else []
            cause = Cause(evidence=errors.evidence, detail=f"{errors.count} since boot.", caused_by=graver)
            yield rule.finding(errors.part, cause)


def _chip_faults(sensors: list[Sensor]) -> list[Finding]:
    """A chip with many cores gets one finding: the gravest, and of those the hottest."""
    readable = [sensor for sensor in sensors if "input" in sensor.values]
    readable.sort(key=lambda sensor: sensor.values["input"])
    faults = (_slow_fan(sensor) if sensor.is_fan else _too_hot(sensor) for sensor in readable)
    ranked = sorted(filter(None, faults), key=lambda finding: finding.level.rank)
    return list({finding.key: finding for finding in ranked}.values())


def _slow_fan(fan: Sensor) -> Finding | None:
    speed, minimum = fan.values["input"], fan.values.get("min", 0)
    is_fitted = speed > 0 or "cpu" in fan.label.lower()  # an empty header reads 0 too
    if not is_fitted or not speed < minimum <= _HIGHEST_FAN_MINIMUM:
        return None
    detail = f"It turns at {speed:g} RPM, below its minimum of {minimum:g}."
    return BOARD_FAN.finding(fan.name, Cause(evidence=fan.evidence, detail=detail))


def _too_hot(sensor: Sensor) -> Finding | None:
    degrees, chip = sensor.values["input"], sensor.chip or sensor.label
    if degrees > _HIGHEST_TEMPERATURE or _UNRELIABLE.search(sensor.name):
        return None
    for role, impact in _TEMPERATURE_LIMITS.items():
        if _LOWEST_LIMIT <= (limit := sensor.values.get(role, 0)) <= degrees:
            detail = f"{sensor.label} is at {degrees:g} C, and its limit is {limit:g} C."
            return BOARD_HOT.finding(chip, Cause(evidence=sensor.evidence, detail=detail), impact=impact)
    return None


def _bmc_faults(sensors: list[BmcSensor]) -> Iterator[Finding]:
    first_power_fault: list[str] = []  # one dead supply shows in several sensors
    for sensor in sensors:
        if sensor.status == "ns" or (sensor.status == "ok" and not _FAULT.search(sensor.reading)):
            continue
        said = f"{sensor.name} {sensor.reading}".lower()
        rule = next((rule for rule, words in _KNOWN_BY.items() if re.search(words, said)), BOARD_SENSOR)
        twin = first_power_fault if rule is BOARD_POWER else []
        cause = Cause(evidence=sensor.evidence, detail=f"It reads: {sensor.reading}.", caused_by=twin)
        yield rule.finding(sensor.name, cause, impact=_impact(rule, sensor.status))
        if rule is BOARD_POWER and not first_power_fault:
            first_power_fault = [rule.on(sensor.name)]


def _impact(rule: Rule, status: str) -> Impact:
    if status.endswith("nc"):
        return Impact.DEGRADED
    if rule is BOARD_HOT:
        return Impact.PHYSICAL_DANGER if status in ("nr", "unr") else Impact.FAILURE_IMMINENT
    return rule.impact


def _judge_with(
    parse: Callable[[Output], list[T]], faults_in: Callable[[list[T]], Iterable[Finding]]
) -> Callable[[Case, Output], None]:
    def judge(case: Case, output: Output) -> None:
        if not (rows := parse(output)):
            raise Unrecognised
        case.report(*faults_in(rows))

    return judge


CHECK = Check("board", examine, r"\bhot\b|heat|\bfans?\b|power|ecc|dimm|smoke", emergency=True, rerun=False)
FORMATS = (
    Format(
        "ipmitool sdr",
        r"^ipmitool\b.* (?:sdr|sensor)",
        rf"^[^|\n]++\|[^|\n]++\|(?:[^|\n]++\|)? (?:{STATUS})\b",
        _judge_with(parse_ipmi, _bmc_faults),
    ),
    Format(
        "sensors",
        r"^sensors\b",
        r"^Adapter: |\"Adapter\": ?\"|°C ++\((?:high|low|crit) ",
        _judge_with(parse_sensors, _chip_faults),
    ),
    Format("EDAC counters", r"/edac/", r"/edac/mc/mc\d+/", _judge_with(parse_edac, _counted_errors)),
    Format("edac-util", r"^edac-util", UTILITY_ROW, _judge_with(parse_edac_util, _counted_errors)),
)

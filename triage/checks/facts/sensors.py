"""The temperatures and fans that the board's chips report, from sysfs or from `sensors`."""

import json
import re
from dataclasses import dataclass, field

from triage.checks.engine import Output, Reading, lines_of, read
from triage.core.models import Evidence
from triage.core.regex import Regex

_FILES = ("name", "temp*_input", "temp*_max", "temp*_crit", "temp*_label", "fan*_input", "fan*_min")
_HWMON_ROW = Regex(
    r"/sys/class/hwmon/(?P<folder>\w+)/(?:name:(?P<chip>.*)|(?P<sensor>(?:temp|fan)\d+)_"
    r"(?:label:(?P<label>.*)|(?P<role>[a-z]+):(?P<value>-?\d{1,20})))"
)
_ON_DRIVES = ("nvme", "drivetemp")  # SMART judges those
_CHIP = Regex(r"\w+(?:-\w+){2,}")
_READING = Regex(r"(?P<label>[^:]+): +(?P<value>[+-]?\d+(?:\.\d+)?) ?(?P<unit>°?C|RPM)\b")
_LIMIT = Regex(r"\b(high|crit|min) += +([+-]?\d+(?:\.\d+)?)(?= ?(?:°?C|RPM)\b)")
_LIKE_A_READING = Regex(r"^[^:(]+: +(?:\+\S*$|[^\s(]+ ?(?:°|RPM\b))")


@dataclass
class Sensor:
    chip: str
    label: str
    is_fan: bool
    values: dict[str, float] = field(default_factory=dict)  # input, min, max and crit, in degrees or RPM
    evidence: tuple[Evidence, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.chip} {self.label}".strip()

    def note(self, role: str, value: float, evidence: tuple[Evidence, ...]) -> None:
        if role not in self.values:
            self.evidence += evidence
        self.values[role] = value


def hwmon_sensors() -> Reading[list[Sensor]]:
    files = " ".join(f"/sys/class/hwmon/hwmon*/{name}" for name in _FILES)
    return parse_hwmon((yield from read(f"grep -Hs . {files}", about="temperatures and fans")))


def parse_hwmon(output: Output) -> list[Sensor]:
    rows = []
    for line in filter(str.strip, lines_of(output.seen)):
        if row := _HWMON_ROW.fullmatch(line):
            rows.append(row)
        else:
            output.mark_unparsed(line)
    chips = {row["folder"]: row["chip"] for row in rows if row["chip"]}
    labels = {row.group("folder", "sensor"): row["label"] for row in rows if row["label"]}
    sensors: dict[tuple[str, ...], Sensor] = {}
    for row in rows:
        chip, place = chips.get(row["folder"], ""), row.group("folder", "sensor")
        if row["role"] and chip not in _ON_DRIVES:
            unread = Sensor(f"{chip}/{row['folder']}", labels.get(place, row["sensor"]), "fan" in row["sensor"])
            sensor = sensors.setdefault(place, unread)
            sensor.note(row["role"], int(row["value"]) / (1 if sensor.is_fan else 1000), output.quote(row[0]))
    return list(sensors.values())


def parse_sensors(output: Output) -> list[Sensor]:
    """What the program `sensors` prints, as text or as JSON."""
    if output.seen.lstrip().startswith("{"):
        return _parse_json(output)
    sensors: list[Sensor] = []
    chip, current = "", None
    for line in (line.strip()[:300] for line in output.seen_lines()):
        if reading := _READING.match(line):
            current = Sensor(chip, reading["label"], reading["unit"] == "RPM")
            current.note("input", float(reading["value"]), output.quote(line))
            sensors.append(current)
        elif _CHIP.fullmatch(line):
            chip, current = line, None
        elif ":" in line or not line:  # any other line holds further limits
            current = None
        if _LIKE_A_READING.match(line) and not reading:
            output.mark_unparsed(line)
        if current:
            _note_limits(current, line, output)
    return sensors


def _note_limits(sensor: Sensor, line: str, output: Output) -> None:
    limits = _LIMIT.findall(line)
    for role, value in limits:
        sensor.note("max" if role == "high" else role, float(value), output.quote(line))
    if line.count("(") != line.count(")") or len(re.findall(r"\b(?:high|crit|min) +=", line)) > len(limits):
        output.mark_unparsed(line)


def _parse_json(output: Output) -> list[Sensor]:
    sensors: dict[tuple[str, str], Sensor] = {}
    for chip, features in json.loads(output.seen).items():
        for label, values in features.items():
            for key in values if isinstance(values, dict) else ():
                if found := re.fullmatch(r"(temp|fan)\d+_(input|max|crit|min)", key):
                    sensor = sensors.setdefault((chip, label), Sensor(chip, label, found[1] == "fan"))
                    sensor.note(found[2], float(values[key]), output.quote(f'"{key}"'))
    return list(sensors.values())

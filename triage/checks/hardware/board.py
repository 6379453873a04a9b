"""Memory modules, temperatures, fans and power supplies, from sysfs, `sensors` and ipmitool."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator

from triage.checks.base import Case, Check, Format, quote
from triage.checks.engine.thresholds import Thresholds
from triage.checks.hardware.layout import read_layout
from triage.checks.hardware.rule import Rule
from triage.checks.reading import Reading, read, read_all
from triage.core.events import Read
from triage.core.models import Finding, Impact

UNCORRECTED = Rule(
    "memory.uncorrected",
    Impact.DATA_AT_RISK,
    "Uncorrected memory errors in {}",
    "Data in memory was lost, even if the kernel says that it recovered.",
    "Move the work off this machine and replace the module; the BMC's event log names its slot.",
    "Restarting and carrying on.",
)
CORRECTED = Rule(
    "memory.corrected",
    Impact.DEGRADED,
    "Corrected memory or processor errors in {}",
    "No data was lost, but a part that keeps doing this often goes on to fail.",
    "Note the part and the count, and replace the part if the errors repeat.",
    "Booting with mce=off.",
)
HOT = Rule(
    "board.hot",
    Impact.DEGRADED,
    "{} is too hot",
    "Hot parts slow down, and at the critical limit the machine turns itself off.",
    "Check the fans, dust, the heat sink and the room's cooling.",
    "Disabling throttling, or raising the limit.",
)
FAN = Rule(
    "board.fan",
    Impact.FAILURE_IMMINENT,
    "Fan {} has stopped or is too slow",
    "The parts that it cools may overheat under load.",
    "Clear or replace the fan, and watch the temperatures until then.",
    "Lowering the alarm's threshold.",
)
POWER = Rule(
    "board.power",
    Impact.REDUNDANCY_LOST,
    "Power is at fault ({})",
    "One more fault could turn the machine off.",
    "Check the feed and the cord, then replace the supply.",
    "Pulling the supply that still works, or clearing the event log.",
)
SENSOR = Rule(
    "board.sensor",
    Impact.FAILURE_IMMINENT,
    "The BMC's sensor {} reports a fault",
    "The board itself judges it to be out of order.",
    "Read `ipmitool sel elist` for when it began, and replace the part that it names.",
    "Clearing the event log.",
)

_EDAC = "/sys/devices/system/edac/mc/mc*"
_COUNTS = f"grep -Hs . {_EDAC}/[cu]e_count {_EDAC}/*/dimm_[cu]e_count {_EDAC}/*/dimm_label"
_HWMON = "/sys/class/hwmon/hwmon*"
_SENSORS = "grep -Hs . " + " ".join(
    f"{_HWMON}/{name}"
    for name in ("name", "temp*_input", "temp*_max", "temp*_crit", "temp*_label", "fan*_input", "fan*_min")
)
_PLAUSIBLE = (45, 115)  # degrees; an input that is not wired reads about 127, and a limit that was never set reads 0
_HIGHEST_FAN_MINIMUM = 1500  # RPM; a register that was never set can hold anything
_ON_DRIVES = ("nvme", "drivetemp")  # SMART judges those
_UNRELIABLE = re.compile(r"AUXTIN|^(?:nct|it8|w83)\S* temp\d")
_FAULT = re.compile(
    r"(?i)failure detected|predictive failure|ac lost|input lost|out-of-range|redundancy (?:lost|degraded)"
    r"|non-redundant|uncorrectable ecc|drive fault|thermal trip|ierr|config(?:uration)? error"
)


def _memory(out: Read, _: Thresholds) -> list[Finding] | None:
    rows = list(re.finditer(r"(?m)^\S*?/(mc\d+)/(\w+/)?(?:dimm_)?(ce_count|ue_count|label): ?(.+)$", out.stdout))
    labels = {(row[1], row[2]): row[4].strip() for row in rows if row[3] == "label"}
    counts = [row for row in rows if row[3] != "label" and row[4].isdigit() and int(row[4])]
    located = {(row[1], row[3]) for row in counts if row[2]}
    findings = []
    for row in counts:
        if row[2] or (row[1], row[3]) not in located:  # a controller's count is the sum of its modules'
            part = labels.get((row[1], row[2])) or f"{row[1]}/{row[2] or ''}".rstrip("/")
            rule = UNCORRECTED if row[3] == "ue_count" else CORRECTED
            causes = [f"{UNCORRECTED.name}:{part}"] if rule is CORRECTED else []
            findings.append(rule.finding(part, quote(out, row[0]), f"{row[4]} since boot.", caused_by=causes))
    return findings if rows else None


class _Sensor(dict[str, tuple[float, str]]):
    """Its input and its limits, each with the line that gave it."""

    def value(self, name: str) -> float:
        return self.get(name, (0, ""))[0]


def _judged(out: Read, sensors: dict[tuple[str, str, str], _Sensor]) -> Iterator[Finding]:
    """A chip with many cores gets one finding, for the hottest."""
    reported = set()
    for (chip, kind, label), it in sorted(sensors.items(), key=lambda item: -item[1].value("input")):
        now, name = it.value("input"), f"{chip} {label}".strip()
        evidence = quote(out, *(line for _, line in it.values()))
        if kind == "fan" and "input" in it and now < it.value("min") <= _HIGHEST_FAN_MINIMUM:
            # An empty header reads 0 too, so only a fan that still turns is surely there.
            if now or re.search("(?i)cpu", label):
                yield FAN.finding(name, evidence, f"It turns at {now:g} RPM, below its minimum of {it.value('min'):g}.")
        elif kind == "temp" and now <= _PLAUSIBLE[1] and chip not in reported and not _UNRELIABLE.search(name):
            passed = [limit for limit in ("crit", "max") if _PLAUSIBLE[0] <= it.value(limit) <= now]
            if passed:
                reported.add(chip)
                impact = Impact.FAILURE_IMMINENT if passed[0] == "crit" else None
                detail = f"{label} is at {now:g} C, and its limit is {it.value(passed[0]):g} C."
                yield HOT.finding(chip or label, evidence, detail, impact=impact)


def _hwmon(out: Read) -> Iterator[Finding]:
    rows = list(re.finditer(r"(?m)^/sys/class/hwmon/(\w+)/(?:name|(temp|fan)(\d+)_(\w+)):(.*)$", out.stdout))
    chips = {row[1]: row[5] for row in rows if not row[2]}
    labels = {row.group(1, 2, 3): row[5] for row in rows if row[4] == "label"}
    sensors: dict[tuple[str, str, str], _Sensor] = defaultdict(_Sensor)
    for row in rows:
        if row[2] and row[4] != "label" and row[5].isdigit() and chips.get(row[1]) not in _ON_DRIVES:
            label = labels.get(row.group(1, 2, 3), row[2] + row[3])
            sensor = sensors[f"{chips.get(row[1], '')}/{row[1]}", row[2], label]
            sensor[row[4]] = (int(row[5]) / (1000 if row[2] == "temp" else 1), row[0])
    return _judged(out, sensors)


def _lm_sensors(out: Read, _: Thresholds) -> list[Finding] | None:
    sensors: dict[tuple[str, str, str], _Sensor] = defaultdict(_Sensor)
    if out.stdout.lstrip().startswith("{"):
        for chip, features in json.loads(out.stdout, parse_float=str).items():
            for label, values in features.items():
                for key, value in values.items() if isinstance(values, dict) else ():
                    if found := re.fullmatch(r"(temp|fan)\d+_(input|max|crit|min)", key):
                        sensors[chip, found[1], label][found[2]] = (float(value), f'"{key}"')
    chip, sensor = "", _Sensor()
    for line in (line.strip()[:300] for line in out.stdout.splitlines()):
        if re.fullmatch(r"\w+(?:-\w+){2,}", line):
            chip = line
        elif found := re.match(r"([^:]+): +([+-]?\d+(?:\.\d+)?) ?(°?C|RPM)\b", line):
            sensor = sensors[chip, "fan" if found[3] == "RPM" else "temp", found[1]]
            sensor["input"] = (float(found[2]), line)
        elif not line.startswith("("):
            sensor = _Sensor()
        for limit, value in re.findall(r"\b(high|crit|min) += +\+?(\d+(?:\.\d+)?)", line):
            sensor["max" if limit == "high" else limit] = (float(value), line)
    return list(_judged(out, sensors)) if sensors else None


def _ipmi(out: Read, _: Thresholds) -> list[Finding] | None:
    findings: list[Finding] = []
    understood = False
    for line in out.stdout.splitlines():
        name, *cells = (cell.strip() for cell in line.split("|"))
        status = next((cell for cell in cells if re.fullmatch(r"ok|ns|[lu]?(?:nc|cr|nr)", cell)), None)
        if status is None:
            continue
        understood = True
        reading = cells[-1] if cells[0].endswith("h") else " ".join(cells[: cells.index(status)])
        if status == "ns" or (status == "ok" and not _FAULT.search(reading)):
            continue
        kinds = (
            (UNCORRECTED, "uncorrectable ecc"),
            (HOT, "degrees"),
            (FAN, "fan|rpm"),
            (POWER, r"\bps|power|pwr|ac lost"),
        )
        rule = next((rule for rule, words in kinds if re.search(words, f"{name} {reading}", re.IGNORECASE)), SENSOR)
        impact = Impact.DEGRADED if status.endswith("nc") else None
        if rule is HOT and not impact:
            impact = Impact.PHYSICAL_DANGER if status in ("nr", "unr") else Impact.FAILURE_IMMINENT
        twins = [it.key for it in findings[-8:] if rule is POWER and it.key.startswith(POWER.name)]
        findings.append(rule.finding(name, quote(out, line), f"It reads: {reading}.", impact=impact, caused_by=twins))
    return findings if understood else None


def _examine(case: Case) -> Reading[None]:
    layout = yield from read_layout()
    if layout.in_container:
        return
    counts, sensors = yield from read_all(_COUNTS, _SENSORS)
    case.report(*_memory(counts, case.thresholds) or (), *_hwmon(sensors))
    if "ipmi0" in layout.marks:
        out = yield from read("ipmitool sdr elist")
        if (findings := _ipmi(out, case.thresholds)) is None:
            case.unchecked("fans and power supplies", out)
        case.report(*findings or ())


CHECK = Check("board", _examine, r"\bhot\b|heat|\bfans?\b|power|ecc|dimm|smoke", emergency=True, rerun=False)
FORMATS = [
    Format(
        "ipmitool sdr",
        r"^ipmitool\b.* (?:sdr|sensor)",
        r"^[^|\n]++\|[^|\n]++\|(?:[^|\n]++\|)? (?:ok|ns|[lu]?(?:nc|cr|nr))\b",
        _ipmi,
    ),
    Format("sensors", r"^sensors\b", r"^Adapter: |\"Adapter\": ?\"|°C ++\((?:high|low|crit) ", _lm_sensors),
    Format("EDAC counters", r"/edac/", r"/edac/mc/mc\d+/", _memory),
]

"""What smartctl, smartd and `nvme smart-log` print, as text or JSON."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from triage.checks.engine import Output, lines_of
from triage.checks.facts.json_text import Document, documents_in
from triage.checks.facts.smart import LABELS, STATISTICS, Attribute, Health
from triage.core.regex import Regex

LABELLED_ROW = r"^[\w/.-]{1,60}: *+(?=\d{1,3} [\w-]++ ++0x00)"  # by `grep -H`, or by a loop over drives
# A loop over drives prints a banner for each, and smartd a line for each.
_NEXT_DRIVE = Regex(rf"^ *+smartctl \d\.\d|^.{{0,80}}\bDevice: /dev/|{LABELLED_ROW}", re.MULTILINE)
_FLAGS = r"(?P<flags>0x[0-9a-f]{4}|[POSRCK+-]{6,7})"
_ROW_START = Regex(rf"\d{{1,3}} (?:[A-Za-z-]++_|\S++ ++{_FLAGS} )")
_ROW_END = Regex(r"(?:^|\d ++)(?:Pre-fail|Old_age)(?: ++(?:Always|Offline)|$)")
_ATTRIBUTE = Regex(
    rf"(?P<name>\d{{1,3}} \S++) ++{_FLAGS} ++(?P<value>[\d-]++) ++[\d-]++ ++[\d-]++ ++"
    r"(?>(?:(?P<type>Pre-fail|Old_age) ++\w++ ++)?)(?P<when>\S++) *+(?P<raw>.*)"
)
_RECOVERY_LIMIT = Regex(r"Disabled|\d++ \(\d")  # of `-x`; it has the labels of the error counters
_RATE_FLAG = 0x08
# By page and offset. Before version 6.5, smartctl printed the page in decimal and had no column of flags.
_STATISTIC_START = Regex(r"(?:0x0)?[47] ++0x008\b")
_STATISTIC = Regex(
    rf"\S++ ++\S++ ++\d ++(?P<value>\d{{1,20}}|-)~? ++(?:[NDC+-]{{3,4}} ++)?(?P<description>{'|'.join(STATISTICS)})"
)
_NUMBER = Regex(r"0x[0-9a-fA-F]+|\d{1,3}(?:[,.' \u202f]\d{3})+(?!\d)|\d+")
_VERDICTS = ("smart overall-health self-assessment test result", "smart health status")
_CUT_LABELS = {label[:end] for label in (*LABELS, *_VERDICTS) for end in range(12, len(label) + 1)}
_SELF_TEST = Regex(
    r"(?:# ?)?\d{1,2} ++(?:Short|Extended|Conveyance|Selective|Offline|Background|Foreground|Default|Vendor)"
)
_SMARTD = Regex(
    r", (?:(?P<pending>\d+) Currently unreadable|(?P<offline>\d+) Offline uncorrectable"
    r"|(?P<failed>FAILED SMART self-check|SMART Failure:))"
)


def parse_reports(output: Output) -> list[Health]:
    """One for each drive that a paste speaks of. One that tells nothing of a real drive is not understood."""
    parts = [(document.text, _from_json(document, output)) for document in documents_in(output)]
    if not parts:
        starts = [head.start() for head in _NEXT_DRIVE.finditer(output.seen)][1:]
        texts = (output.seen[start:end] for start, end in pairwise([0, *starts, None]))
        parts = [(text, parse_report(text, output)) for text in texts]
    for text, health in parts:
        if len(parts) > 1 and not health.answered and not health.virtual:
            output.mark_unparsed(text.strip().partition("\n")[0])
    return [health for _, health in parts]


def parse_report(text: str, output: Output) -> Health:
    health, after_figure = Health(), False
    for line in _unwrapped(text):
        understood = _note_row(health, line)
        is_rest_of_figure = understood is None and after_figure and re.match(r"[.,x]?\d++(?! of |x0\d )", line)
        if understood is False or is_rest_of_figure:
            output.mark_unparsed(line)
        after_figure = understood is not None
    if named := re.search(r"(?:/dev/|NVME device:)(sd[a-z]+|x?vd[a-z]+|nvme\w+)", text):
        health.device = named[1]
    return health


def _unwrapped(text: str) -> list[str]:
    """Mail and narrow terminals break a row of the attribute table in two."""
    lines = [""]
    for printed in lines_of(text):
        line = re.sub(LABELLED_ROW, "", printed.strip()[:300])
        above, joined = _ATTRIBUTE.fullmatch(lines[-1]), f"{lines[-1]} {line}"
        if line and not (above and above["raw"]) and not _ROW_START.match(line) and _ATTRIBUTE.fullmatch(joined):
            lines[-1] = joined
        else:
            lines.append(line)
    return lines


def _note_row(health: Health, line: str) -> bool | None:
    """Whether a line that should hold a measure was understood. None for any other line."""
    if _SELF_TEST.match(line):
        return health.note_self_test(line, line) and bool(re.search(r"[a-z].* (?:\d|NOW)", line))
    if row := _ATTRIBUTE.fullmatch(line):
        return health.note_attribute(_attribute_in(row))
    if _STATISTIC_START.match(line):
        return _note_statistic(health, line)
    if _ROW_START.match(line) or _ROW_END.search(line):
        return False
    if warned := _SMARTD.search(line):
        health.note(str(warned.lastgroup), int(warned["pending"] or warned["offline"] or 1), line)
    elif re.search(r"Error: UNC\b", line):
        health.note("logged", 1, line)
    else:
        return _note_labelled(health, line)
    return True


def _attribute_in(row: re.Match[str]) -> Attribute:
    flags, value = row["flags"], int(row["value"]) if row["value"].isdecimal() else None
    vital = row["type"] == "Pre-fail" or flags.startswith("P")
    is_rate = bool(int(flags, 16) & _RATE_FLAG) if flags.startswith("0x") else "R" in flags
    return Attribute(row["name"], value, row["when"], row["raw"], vital, is_rate, row.string)


def _note_statistic(health: Health, line: str) -> bool:
    row = _STATISTIC.fullmatch(line)
    if row and row["value"] != "-":
        health.note_statistic(row["description"], int(row["value"]), line)
    return row is not None


def _note_labelled(health: Health, line: str) -> bool | None:
    label, colon, value = map(str.strip, line.partition(":"))
    label = " ".join(label.lower().replace("_", " ").split())
    if not colon:
        return False if label in _CUT_LABELS else None
    if label in _VERDICTS:
        return _note_verdict(health, value, line)
    if label in LABELS:
        return _note_number(health, LABELS[label], value, line) or bool(re.match(r"[?-]|<?not available", value))
    if label in ("read", "write", "verify") and not _RECOVERY_LIMIT.match(value):
        counters = re.fullmatch(r"(?:[\d.,]++ ++){6}(\d++)", value)
        return counters is not None and _note_number(health, "uncorrected", counters[1], line)
    if label in ("device model", "model number", "vendor", "product"):
        health.model = f"{health.model} {value}".strip()[:200]
    elif label == "serial number":
        health.serial = value
    else:
        return None
    return True


def _note_number(health: Health, measure: str, value: str, line: str) -> bool:
    """From `0x04`, `1,204` or `38 Celsius`."""
    if found := _NUMBER.match(value[:40]):
        health.note(measure, int(found[0], 16) if "x" in found[0] else int(re.sub(r"\D", "", found[0])), line)
    return bool(found)


def _note_verdict(health: Health, verdict: str, line: str) -> bool:
    if re.search("(?i)temperature", verdict):
        health.note("too_hot", 1, line)
    elif re.match(r"(?:PASSED|OK)\b", verdict):
        health.note("failed", 0, line)
    elif re.search("(?i)fail|warning|exceeded|asc=", verdict):
        health.note("failed", 1, line)
    else:
        return False
    return True


def _from_json(document: Document, output: Output) -> Health:
    data = document.data
    models = (data.get(key) for key in ("model_name", "scsi_model_name", "scsi_product", "product"))
    device = data.get("device", {}).get("name", "").removeprefix("/dev/")
    health = Health(device, next(filter(None, models), ""), data.get("serial_number", ""))
    if (passed := data.get("smart_status", {}).get("passed")) is not None:
        health.note("failed", passed is not True, document.printed("passed", passed))
    for measure, key, value in _json_measures(data):
        line = document.printed(key, value)
        if not _note_number(health, measure, str(value), line) and measure not in ("celsius", "trip"):
            output.mark_unparsed(line)
    _note_json_attributes(health, document, output)
    _note_json_logs(health, document, output)
    return health


def _json_measures(data: dict[str, Any]) -> Iterator[tuple[str, str, Any]]:
    """Each measure, with its key and its value."""
    for key, value in (data | data.get("nvme_smart_health_information_log", {})).items():
        measure = LABELS.get(key.replace("_", " "))
        if measure and isinstance(value, dict):  # a temperature, or nvme-cli's verbose form
            inner = "current" if "current" in value else "value"
            yield measure, inner, value.get(inner)
        elif measure:
            yield measure, key, value
    if isinstance(temperature := data.get("temperature"), dict):
        yield "trip", "drive_trip", temperature.get("drive_trip")
    for counters in data.get("scsi_error_counter_log", {}).values():
        yield "uncorrected", "total_uncorrected_errors", counters.get("total_uncorrected_errors")


def _note_json_attributes(health: Health, document: Document, output: Output) -> None:
    printed = re.finditer(r'"id"\s*+:\s*+(\d++)[^\[\]]{0,900}?"raw"[^{}]{0,9}\{[^{}]*+\}', document.text)
    lines = {int(row[1]): " ".join(row[0].split()) for row in printed}
    for row in document.data.get("ata_smart_attributes", {}).get("table", []):
        name, line = f"{row['id']} {row['name']}", lines.get(row["id"]) or document.printed("name", row["name"])
        raw = row["raw"].get("string", str(row["raw"].get("value")))
        vital, is_rate = (bool(row.get("flags", {}).get(flag)) for flag in ("prefailure", "error_rate"))
        attribute = Attribute(name, row.get("value"), row.get("when_failed", ""), raw, vital, is_rate, line)
        if not health.note_attribute(attribute):
            output.mark_unparsed(line)
    for page in document.data.get("ata_device_statistics", {}).get("pages", []):
        for row in page.get("table", []):
            if "value" in row:
                health.note_statistic(row["name"], row["value"], document.printed("name", row["name"]))


def _note_json_logs(health: Health, document: Document, output: Output) -> None:
    if logged := re.search(r"Error: UNC\b[^\"]{0,80}", document.text):
        health.note("logged", 1, logged[0])
    data = document.data
    ata = [test for log in data.get("ata_smart_self_test_log", {}).values() for test in log.get("table", [])]
    scsi = [test for key, test in data.items() if key.startswith("scsi_self_test_")]
    for test in (*ata, *scsi, *data.get("nvme_self_test_log", {}).get("table", [])):
        kind = test.get("type") or test.get("code") or test["self_test_code"]
        result = test.get("status") or test.get("result") or test["self_test_result"]
        line = document.printed("string", result["string"])
        if not health.note_self_test(f"{kind['string']} {result['string']}", line):
            output.mark_unparsed(line)

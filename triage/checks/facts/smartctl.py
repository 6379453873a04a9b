"""What smartctl, smartd and `nvme smart-log` print, as text or JSON."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from triage.checks.engine import Output, lines_of
from triage.checks.facts.json_text import Document, documents_in
from triage.checks.facts.smart import LABELS, TEST_FAILED, Attribute, Health, SelfTest, number_in

LABELLED_ROW = r"^[\w/.-]{1,60}: *+(?=\d{1,3} [\w-]++ ++0x00)"  # by `grep -H`, or by a loop over drives
# A loop over drives prints a banner for each, and smartd a line for each.
_NEXT_DRIVE = re.compile(rf"^ *+smartctl \d\.\d|^.{{0,80}}\bDevice: /dev/|{LABELLED_ROW}", re.MULTILINE)
_FLAGS = r"(?:0x[0-9a-f]{4}|(?P<brief>[POSRCK+-]{6,7}))"
_ROW_START = re.compile(rf"\d{{1,3}} (?:[A-Za-z-]++_|\S++ ++{_FLAGS} )")
_ROW_END = re.compile(r"(?:^|\d ++)(?:Pre-fail|Old_age)(?: ++(?:Always|Offline)|$)")
_ATTRIBUTE = re.compile(
    rf"(?P<name>\d{{1,3}} \S++) ++{_FLAGS} ++(?P<value>[\d-]++) ++[\d-]++ ++[\d-]++ ++"
    r"(?>(?:(?P<type>Pre-fail|Old_age) ++\w++ ++)?)(?P<when>\S++) *+(?P<raw>.*)"
)
_VERDICTS = ("smart overall-health self-assessment test result", "smart health status")
_CUT_LABELS = {label[:end] for label in (*LABELS, *_VERDICTS) for end in range(12, len(label) + 1)}
_SELF_TEST = re.compile(
    r"(?:# ?)?\d{1,2} ++(?:Short|Extended|Conveyance|Selective|Offline|Background|Foreground|Default|Vendor)"
)
_SMARTD = re.compile(
    r", (?:(?P<pending>\d+) Currently unreadable|(?P<offline>\d+) Offline uncorrectable"
    r"|(?P<failed>FAILED SMART self-check|SMART Failure:))"
)


def parse_reports(output: Output) -> list[Health]:
    """One for each drive that a paste speaks of. One that tells nothing of a real drive is not understood."""
    if documents := list(documents_in(output)):
        parts = [(document.text, _from_json(document, output)) for document in documents]
    else:
        starts = [head.start() for head in _NEXT_DRIVE.finditer(output.seen)][1:]
        texts = [output.seen[start:end] for start, end in pairwise([0, *starts, None])]
        parts = [(text, _from_text(text, output)) for text in texts]
    for text, health in parts:
        if len(parts) > 1 and not health.answered and not health.virtual:
            output.mark_unparsed(text.strip().partition("\n")[0])
    return [health for _, health in parts]


def parse_report(output: Output) -> Health:
    return _from_text(output.seen, output)


def _from_text(text: str, output: Output) -> Health:
    health, tests = Health(), []
    after_figure = False
    for line in _unwrapped(text):
        if _SELF_TEST.match(line):
            tests.append(SelfTest(line, line))
            has_result = TEST_FAILED.search(line) or re.search("Completed|Abort|Interrupted|in progress", line)
            understood: bool | None = bool(has_result and re.search(r"[a-z].* (?:\d|NOW)", line))
        else:
            understood = _note_line(health, line)
        is_rest_of_figure = understood is None and after_figure and re.match(r"[.,x]?\d", line)
        if understood is False or is_rest_of_figure:
            output.mark_unparsed(line)
        after_figure = understood is not None
    health.note_self_tests(tests)
    if named := re.search(r"(?:/dev/|NVME device:)(sd[a-z]+|x?vd[a-z]+|nvme\w+)", text):
        health.device = named[1]
    return health


def _unwrapped(text: str) -> Iterator[str]:
    """Mail and narrow terminals break a row of the attribute table in two."""
    lines = [re.sub(LABELLED_ROW, "", line.strip()[:300]) for line in lines_of(text)]
    joined = False
    for line, following in pairwise([*lines, ""]):
        if joined:
            joined = False
            continue
        row = _ATTRIBUTE.fullmatch(line)
        is_broken = _ROW_START.match(line) and not (row and row["raw"])
        joined = bool(is_broken and not _ROW_START.match(following) and _ATTRIBUTE.fullmatch(f"{line} {following}"))
        yield f"{line} {following}".strip() if joined else line


def _note_line(health: Health, line: str) -> bool | None:
    """Whether a line that should hold a measure was understood. None for any other line."""
    label, colon, value = map(str.strip, line.partition(":"))
    label = " ".join(label.lower().replace("_", " ").split())
    if row := _ATTRIBUTE.fullmatch(line):
        vital = row["type"] == "Pre-fail" or (row["brief"] or "").startswith("P")
        return health.note_attribute(Attribute(row["name"], row["value"], vital, row["when"], row["raw"], line))
    if _ROW_START.match(line) or _ROW_END.search(line) or (label in _CUT_LABELS and not colon):
        return False
    if label in _VERDICTS:
        return _note_verdict(health, value, line)
    if label in LABELS and colon:
        if (number := number_in(value)) is not None:
            health.note(LABELS[label], number, line)
        return number is not None or re.match(r"[?-]|<?not available", value) is not None
    if label in ("read", "write", "verify") and colon:
        if counters := re.fullmatch(r"(?:[\d.,]++ ++){6}(\d{1,20})", value):
            health.note("uncorrected", int(counters[1]), line)
        return counters is not None
    if warned := _SMARTD.search(line):
        health.note(str(warned.lastgroup), int(warned["pending"] or warned["offline"] or 1), line)
    elif re.search(r"Error: UNC\b", line):
        health.note("logged", 1, line)
    elif label in ("device model", "model number", "vendor", "product"):
        health.model = f"{health.model} {value}".strip()[:200]
    elif label == "serial number":
        health.serial = value
    else:
        return None
    return True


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
        if isinstance(value, dict):  # a temperature, or nvme-cli's verbose form
            key = "current" if "current" in value else "value"
            value = value.get(key)
        if (number := number_in(str(value))) is not None:
            health.note(measure, number, document.printed(key, value))
        elif measure not in ("celsius", "trip"):
            output.mark_unparsed(document.printed(key, value))
    for attribute in _json_attributes(document):
        if not health.note_attribute(attribute):
            output.mark_unparsed(attribute.line)
    if logged := re.search(r"Error: UNC\b[^\"]{0,80}", document.text):
        health.note("logged", 1, logged[0])
    health.note_self_tests(_json_self_tests(document))
    return health


def _json_measures(data: dict[str, Any]) -> Iterator[tuple[str, str, Any]]:
    """Each measure, with its key and its value."""
    for key, value in (data | data.get("nvme_smart_health_information_log", {})).items():
        if measure := LABELS.get(key.replace("_", " ")):
            yield measure, key, value
    if isinstance(temperature := data.get("temperature"), dict):
        yield "trip", "drive_trip", temperature.get("drive_trip")
    for counters in data.get("scsi_error_counter_log", {}).values():
        yield "uncorrected", "total_uncorrected_errors", counters.get("total_uncorrected_errors")


def _json_attributes(document: Document) -> Iterator[Attribute]:
    printed = re.finditer(r'"id"\s*+:\s*+(\d++)[^\[\]]{0,900}?"raw"[^{}]{0,9}\{[^{}]*+\}', document.text)
    lines = {int(row[1]): " ".join(row[0].split()) for row in printed}
    for row in document.data.get("ata_smart_attributes", {}).get("table", []):
        yield Attribute(
            name=f"{row['id']} {row['name']}",
            value=str(row.get("value")),
            vital=bool(row.get("flags", {}).get("prefailure")),
            when_failed=row.get("when_failed", ""),
            raw=row["raw"].get("string", str(row["raw"].get("value"))),
            line=lines.get(row["id"]) or document.printed("name", row["name"]),
        )


def _json_self_tests(document: Document) -> Iterator[SelfTest]:
    data = document.data
    ata = [test for log in data.get("ata_smart_self_test_log", {}).values() for test in log.get("table", [])]
    scsi = [test for key, test in data.items() if key.startswith("scsi_self_test_")]
    for test in (*ata, *scsi, *data.get("nvme_self_test_log", {}).get("table", [])):
        kind = test.get("type") or test.get("code") or test["self_test_code"]
        result = test.get("status") or test.get("result") or test["self_test_result"]
        yield SelfTest(f"{kind['string']} {result['string']}", document.printed("string", result["string"]))

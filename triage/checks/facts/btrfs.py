"""What the btrfs tool says of a filesystem's devices, space and last scrub."""

import re

from triage.checks.engine import Output, lines_of
from triage.checks.facts.amounts import amount_in
from triage.checks.facts.json_text import rows_in
from triage.core.regex import Regex
from triage.core.values import value_class

_COUNTER = Regex(r"\[(?:/dev/)?(?P<device>[^\]]++)\]\.(?P<kind>\w+?)(?:_io)?_errs\s++(?P<count>\d{1,20})")
_SIZE = r"\d{1,18}(?>(?:\.\d++[KkMGTP]?i?B)?)(?![^\s,])"
_USAGE_ROW = Regex(
    rf"(?P<label>Device \w++|Global reserve):\s++(?P<size>{_SIZE}).*"
    rf"|(?:Data\+)?Metadata,\w++: Size:(?P<metadata>{_SIZE}), Used:(?P<used>{_SIZE}).*"
    r"|devid ++\d++ size \S++ used \S++ path (?:\S++|.*MISSING)"
)
_REST_OF_A_FIGURE = r"^[\d.]*+(?:[KMGTP]?i?B)?$"


@value_class
class Figure:
    value: float
    line: str


@value_class
class Usage:
    """Sizes are in bytes, by their labels. The chunks for metadata are `Metadata size` and `Metadata used`."""

    sizes: dict[str, Figure]
    missing: str  # the line that says a device is


def parse_counters(output: Output) -> dict[str, dict[str, Figure]]:
    """By device, and by the kind of error."""
    counters: dict[str, dict[str, Figure]] = {}
    for line in filter(None, map(str.strip, lines_of(output.seen))):
        if row := _COUNTER.fullmatch(line):
            counters.setdefault(row["device"], {})[row["kind"]] = Figure(int(row["count"]), line)
        elif re.search(rf'^\[/?dev|_errs(?!")|{_REST_OF_A_FIGURE}', line):
            output.mark_unparsed(line)
    for entry in rows_in(output):
        for key, count in entry.data.items():
            if key.endswith("_errs") and str(count).isdecimal():
                kinds = counters.setdefault(entry.data["device"].removeprefix("/dev/"), {})
                kinds[key.partition("_")[0]] = Figure(int(count), entry.printed(key, count))
            elif key.endswith("_errs"):
                output.mark_unparsed(entry.text)
    return counters


def parse_usage(output: Output) -> Usage | None:
    """From `filesystem usage` or `filesystem show`."""
    sizes, missing = {}, ""
    for line in filter(None, map(str.strip, lines_of(output.seen))):
        row = _USAGE_ROW.fullmatch(line)
        if row and row["label"]:
            sizes[row["label"]] = Figure(amount_in(row["size"]), line)
        elif row and row["metadata"]:
            sizes.setdefault("Metadata size", Figure(amount_in(row["metadata"]), line))
            sizes.setdefault("Metadata used", Figure(amount_in(row["used"]), line))
        elif not row and re.search(rf"^(?:Device \w+:|Global reserve|Metadata,|devid )|{_REST_OF_A_FIGURE}", line):
            output.mark_unparsed(line)
        if re.search(r"Device missing:\s++(?!0(?:\.00B)?$)\d|Some devices missing|\bMISSING$", line):
            missing = missing or line
    devices = set(re.findall(r"Total devices (\d+)", output.seen))
    # The tool calls a device missing when it cannot open its node. A filesystem that answers has not lost them all.
    total, lost = sizes.get("Device size"), sizes.get("Device missing")
    if devices == {"1"} or (total and lost and total.value == lost.value):
        missing = ""
    return Usage(sizes, missing) if sizes or devices or missing else None


def parse_scrub(output: Output) -> dict[str, Figure] | None:
    """The blocks that were `corrected` and `uncorrectable`, on the device that had most."""
    printed = re.finditer(r"(?i)\b(corrected|uncorrectable)(?: errors)?: ++(\d{1,20})", output.seen)
    counts = {row[1].lower(): Figure(int(row[2]), row[0]) for row in sorted(printed, key=lambda row: int(row[2]))}
    nonzero = {kind: count for kind, count in counts.items() if count.value}
    trouble = re.search(r"(?m)^.*(?:Error summary:(?! ++no errors found)| with [1-9]\d* errors).*", output.seen)
    if trouble and (not nonzero or "uncorrectable" not in counts):
        output.mark_unparsed(trouble[0])
    return nonzero if nonzero or trouble or re.search("no errors found| with 0 errors", output.seen) else None

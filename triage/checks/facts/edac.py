"""The errors that the memory controllers have counted since the boot."""

import re

from triage.checks.engine import Output, Reading, lines_of, read
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

_FOLDER = "/sys/devices/system/edac/mc/mc*"
_ROW = Regex(
    r"\S*?/(?P<controller>mc\d+)/(?P<module>\w+/)?(?:dimm_)?"
    r"(?:(?P<kind>[cu]e)_count: ?(?P<count>\d{1,20})|label: ?(?P<label>.+))"
)
# `edac-util`, in its default and its full report.
UTILITY_ROW = (
    r"^(?P<part>mc\d++[^\n]{0,200}?): ?"
    r"(?:(?P<kind>[CU])E:(?P<count>\d{1,20})|(?P<number>\d{1,20}) (?P<word>C|U)(?:nc)?orrected Errors.*)$"
)
_LIKE_A_ROW = Regex(r"/(?:dimm_)?[cu]e_count\b|^/sys/devices/system/edac[^:]*$")


@value_class
class ErrorCount:
    part: str  # a module's label, or its place
    corrected: bool
    count: int
    evidence: tuple[Evidence, ...]


def memory_errors() -> Reading[list[ErrorCount]]:
    files = f"{_FOLDER}/[cu]e_count {_FOLDER}/*/dimm_[cu]e_count {_FOLDER}/*/dimm_label"
    return parse_edac((yield from read(f"grep -Hs . {files}", about="memory errors")))


def parse_edac(output: Output) -> list[ErrorCount]:
    rows = []
    for line in map(str.strip, lines_of(output.seen)):
        if row := _ROW.fullmatch(line[:500]):
            rows.append(row)
        elif _LIKE_A_ROW.search(line):
            output.mark_unparsed(line)
    labels = {_place(row): row["label"].strip() for row in rows if row["label"]}
    counters = [row for row in rows if row["kind"]]
    # A controller's count is the sum of its modules', so it says no more where a module has owned up.
    located = {row.group("controller", "kind") for row in counters if row["module"] and int(row["count"])}
    return [
        ErrorCount(labels.get(_place(row), _place(row)), row["kind"] == "ce", int(row["count"]), output.quote(row[0]))
        for row in counters
        if row["module"] or row.group("controller", "kind") not in located
    ]


def parse_edac_util(output: Output) -> list[ErrorCount]:
    counts = []
    for line in map(str.strip, lines_of(output.seen)):
        if row := re.match(UTILITY_ROW, line):
            corrected = (row["kind"] or row["word"]) == "C"
            counts.append(ErrorCount(row["part"], corrected, int(row["count"] or row["number"]), output.quote(line)))
        elif line.startswith("mc"):
            output.mark_unparsed(line)
    return counts


def _place(row: re.Match[str]) -> str:
    return f"{row['controller']}/{row['module'] or ''}".rstrip("/")

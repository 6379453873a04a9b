"""The volumes, drives and battery of a RAID card, from storcli, perccli, MegaCli or ssacli."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from triage.checks.engine import Output, lines_of
from triage.checks.facts.json_text import rows_in

# Each matches the start of a row even if the state is lost.
_ROWS = {
    "volume": (
        r"(?P<name>\d++/\d++)(?:$| ++[A-Z]\w*+ *+)(?P<state>\w*)",
        r"logicaldrive (?P<name>\d++)(?: \([^,]++, RAID [^,:]++[,:] (?P<state>[^,)]+))?",
        r"(?P<name>)State ++: *+(?P<state>.*)",
    ),
    "drive": (
        r"(?P<name>\d*+:\d++) ++\d++(?:$| ++(?:Conf ++)?(?P<state>\w*))",
        r"physicaldrive (?P<name>\S++)(?: \(.*(?:[BM], |\): )(?P<state>[^,)]+))?",
        r"(?P<name>)Firmware state: *+(?P<state>.*)",
    ),
    "controller": (r"(?P<name>)(?:Controller|Cache) Status: *+(?P<state>.*)",),
    "battery": (
        r"(?P<name>)(?:CVPM\d++|i?BBU\w*+(?= ++(?:Optimal|Failed|Dgd)|.* \d++C\b)|State(?= ++\w++$)) *+(?P<state>\w*)",
        r"(?P<name>)(?:Battery/Capacitor Status|Battery State) *+: *+(?P<state>.*)",
    ),
}


@dataclass(frozen=True)
class Part:
    kind: str  # a key of _ROWS
    name: str
    state: str  # in the card's words
    line: str


def parse_parts(output: Output) -> Iterator[Part]:
    for entry in rows_in(output):
        for kind, key in (("volume", "DG/VD"), ("drive", "EID:Slt")):
            if key in entry.data:
                yield Part(kind, entry.data[key].strip(), entry.data.get("State", ""), entry.text)
    heading = ""  # MegaCli names a part some lines before its state
    for line in (line.strip()[:300] for line in lines_of(output.seen)):
        if named := re.match(r"(?:Virtual Drive|Slot Number): (\d+)", line):
            heading = named[1]
        for kind, patterns in _ROWS.items():
            for pattern in patterns:
                if row := re.match(pattern, line):
                    name = kind if kind == "battery" else row["name"] or heading
                    yield Part(kind, name, row["state"] or "", line)

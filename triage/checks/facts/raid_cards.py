"""The volumes, drives and battery of a RAID card, from storcli, perccli, MegaCli or ssacli."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from triage.checks.engine import Output, lines_of
from triage.checks.facts.json_text import rows_in
from triage.core.models import Evidence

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
    "battery": (
        r"(?P<name>)(?:CVPM\d++|i?BBU\w*+(?= ++(?:Optimal|Failed|Dgd)|.* \d++C\b)|State(?= ++\w++$)) *+(?P<state>\w*)",
        r"(?P<name>)(?:Battery/Capacitor Status|Battery State) *+: *+(?P<state>.*)",
    ),
}
_CONDITIONS = {
    "volume": {
        "failed": "OfLn|Offline|Failed",
        "degraded": "Dgrd|Pdgd|Rec|Degraded|Partially|Interim Recovery|Recovering|Ready for Rebuild",
        "working": "Optl|Optimal|OK|Transforming|Expanding|Queued for Expansion",
    },
    "drive": {
        "failed": r"Offln|Offline|UBad|Failed|Msng|Predictive|Unconfigured\(bad",
        "working": r"Onln|Online|OK|UGood|UGUnsp|Unconfigured\(good|[GD]HS|Hotspare|JBOD|Rbld|Rebuild(?:ing)?|Cpybck"
        "|Copyback",
    },
    "battery": {
        "failed": "Failed|Dgd|Degraded",
        "working": "Optimal|OK|Operational|Learning|Charging|Recharging|Not Present",
    },
}


@dataclass(frozen=True)
class Part:
    kind: str  # volume, drive or battery
    name: str
    state: str  # in the card's words
    evidence: tuple[Evidence, ...]

    @property
    def condition(self) -> str:
        """Failed, degraded or working; empty if the state is not a known one."""
        known = _CONDITIONS[self.kind].items()
        return next((condition for condition, states in known if re.match(rf"(?:{states})\b", self.state)), "")


def parse_parts(output: Output) -> list[Part]:
    parts = []
    for kind, name, state, line in (*_json_rows(output), *_text_rows(output)):
        parts.append(part := Part(kind, name, state, output.quote(line)))
        if not part.condition:
            output.mark_unparsed(line)
    return parts


def _json_rows(output: Output) -> Iterator[tuple[str, str, str, str]]:
    for row in rows_in(output):
        for kind, key in (("volume", "DG/VD"), ("drive", "EID:Slt")):
            if key in row.data:
                yield kind, row.data[key].strip(), row.data.get("State", ""), row.text


def _text_rows(output: Output) -> Iterator[tuple[str, str, str, str]]:
    heading = ""  # MegaCli names a part some lines before its state
    for line in (line.strip()[:300] for line in lines_of(output.seen)):
        if named := re.match(r"(?:Virtual Drive|Slot Number): (\d+)", line):
            heading = named[1]
        for kind, patterns in _ROWS.items():
            for pattern in patterns:
                if row := re.match(pattern, line):
                    yield kind, "battery" if kind == "battery" else row["name"] or heading, row["state"] or "", line

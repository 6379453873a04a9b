"""Hardware RAID, as storcli, perccli, MegaCli and ssacli report it."""

import re
from collections.abc import Iterator
from dataclasses import replace

from triage.checks.base import Case, Check, Format, is_missing, quote
from triage.checks.engine.thresholds import Thresholds
from triage.checks.hardware import raid
from triage.checks.hardware.layout import read_layout
from triage.checks.hardware.rule import Rule
from triage.checks.reading import Reading, read_all
from triage.core.events import Read
from triage.core.models import Finding, Impact

FAILED = replace(
    raid.FAILED,
    advice="Save the controller's log and configuration, check cables and power, and call the vendor first.",
    avoid="Clearing a foreign configuration, forcing drives online, or initialising the volume.",
)
DRIVE = Rule(
    "raid.card_drive",
    Impact.FAILURE_IMMINENT,
    "The RAID card's drive {} has failed or is failing",
    "Its volume depends on the other drives.",
    "Copy the data off or confirm the backup, then light the drive's locator and replace it.",
    "Pulling the wrong drive, or forcing the bad one online.",
)
BATTERY = Rule(
    "raid.card_battery",
    Impact.DEGRADED,
    "The RAID card's {} has failed",
    "Without it the card stops caching writes, which makes them much slower.",
    "Replace the battery or capacitor.",
    "Forcing write-back, which loses data in a power cut.",
)

_VOLUME, _DRIVE, _BATTERY = "volume", "drive", "battery"
# Each pattern gives a part's name, if the line has it, and its state.
_PARTS = (
    (_VOLUME, r"(\d+/\d+) +RAID\d+ +(\w+) "),
    (_DRIVE, r"(\d*:\d+) +\d+ +(?:Conf +)?(\w+) +(?:\d+|-|F) "),
    (_BATTERY, r"()(?:CVPM\w*|i?BBU\w*|State) +(Optimal|Failed|Dgd|Degraded|Learning|Charging)\b"),
    (_VOLUME, r"logicaldrive (\d+) \([^,]+, RAID [^,)]+(?:, |\): )([^,)]+)"),
    (_DRIVE, r"physicaldrive (\S+) \(.*(?:, |\): )(OK|Failed|Predictive Failure|Rebuilding)\b"),
    (_BATTERY, r"()(?:Battery/Capacitor Status|Battery State) *: (.+)"),
    (_VOLUME, r"()State +: (Optimal|(?:Partially )?Degraded|Offline)$"),
    (_DRIVE, r"()Firmware state: (.+)"),
)
_JSON_PART = re.compile(r'"(DG/VD|EID:Slt)" ?: ?"([^"]++)"[^{}]{0,120}?"State" ?: ?"(\w+)"')
_VERDICTS = (
    (_VOLUME, r"OfLn|Offline|Failed", FAILED),
    (_VOLUME, r"Dgrd|Pdgd|Rec$|Degraded|Partially|Interim Recovery|Recovering|Ready for Rebuild", raid.DEGRADED),
    (_DRIVE, r"Offln|Offline|UBad|Failed|Msng|Predictive|Unconfigured\(bad\)", DRIVE),
    (_BATTERY, r"Failed|Dgd|Degraded", BATTERY),
)
_TOOLS = {
    "megaraid_sas": [f"{tool} /call show nolog" for tool in ("storcli", "storcli64", "perccli", "perccli64")],
    "hpsa": ["ssacli ctrl all show config", "ssacli ctrl all show status"],
}
_TOOLS["smartpqi"] = _TOOLS["hpsa"]


def _parts(text: str) -> Iterator[tuple[str, str, str, str]]:
    for row in _JSON_PART.finditer(text):
        yield _VOLUME if row[1] == "DG/VD" else _DRIVE, row[2].strip(), row[3], row[0]
    heading = ""
    for line in (line.strip()[:300] for line in text.splitlines()):
        if named := re.match(r"(?:Virtual Drive|Slot Number): (\d+)", line):
            heading = named[1]
        for kind, pattern in _PARTS:
            if found := re.match(pattern, line):
                yield kind, "battery" if kind == _BATTERY else found[1] or heading, found[2], line


def _judge(out: Read, _: Thresholds) -> list[Finding] | None:
    parts = list(_parts(out.stdout))
    sick = [
        (rule, name, state, line)
        for kind, name, state, line in parts
        for wanted, pattern, rule in _VERDICTS
        if kind == wanted and re.match(pattern, state)
    ]
    volumes = [f"{rule.name}:{name}" for rule, name, *_ in sick if rule in (FAILED, raid.DEGRADED)]
    findings = [
        rule.finding(
            name, quote(out, line), f"The card calls it {state}.", caused_by=volumes[:1] if rule is DRIVE else ()
        )
        for rule, name, state, line in sick
    ]
    return findings if parts else None


def _examine(case: Case) -> Reading[None]:
    layout = yield from read_layout()
    commands = dict.fromkeys(command for driver in _TOOLS if driver in layout.marks for command in _TOOLS[driver])
    if layout.in_container or not commands:
        return
    outs = yield from read_all(*commands)
    verdicts = [findings for out in outs if (findings := _judge(out, case.thresholds)) is not None]
    case.report(*(finding for findings in verdicts for finding in findings))
    if not verdicts:
        case.unchecked("RAID card", min(outs, key=is_missing), emergency=True)


CHECK = Check("RAID card", _examine, r"raid|array|controller|perc", emergency=True, rerun=False)
FORMAT = Format(
    "storcli",
    r"(?i)^(?:storcli|perccli|megacli|ssacli|hpssacli|hpacucli)",
    r"^ *+(?:DG/VD |EID:Slt |(?:logical|physical)drive \d|Smart Array |Virtual Drive: \d|Firmware state: )"
    r"|^Cachevault_Info|\"(?:DG/VD|EID:Slt)\"",
    _judge,
)

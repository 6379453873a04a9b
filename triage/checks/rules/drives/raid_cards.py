"""Hardware RAID."""

import re

from triage.checks.engine import Case, Cause, Check, Format, Output, Reading, Rule, Unrecognised, gather, read_all
from triage.checks.facts.drivers import loaded_drivers
from triage.checks.facts.files import in_container
from triage.checks.facts.raid_cards import Part, parse_parts
from triage.checks.rulebook.arrays import RAID_CARD_BATTERY, RAID_CARD_DRIVE, RAID_DEGRADED, RAID_FAILED

_STORCLI = tuple(f"{tool} /call show nolog" for tool in ("storcli", "storcli64", "perccli", "perccli64"))
_SSACLI = ("ssacli ctrl all show config", "ssacli ctrl all show status")
_SICK_STATES = (
    ("volume", RAID_FAILED, "OfLn|Offline|Failed"),
    ("volume", RAID_DEGRADED, "Dgrd|Pdgd|Rec|Degraded|Partially|Interim Recovery|Recovering|Ready for Rebuild"),
    ("drive", RAID_CARD_DRIVE, r"Offln|Offline|UBad|Failed|Msng|Predictive|Unconfigured\(bad"),
    ("battery", RAID_CARD_BATTERY, "Failed|Dgd|Degraded"),
)
_WORKING_STATES = {
    "volume": "Optl|Optimal|OK|Transforming|Expanding|Queued for Expansion",
    "drive": r"Onln|Online|OK|UGood|UGUnsp|Unconfigured\(good|[GD]HS|Hotspare|JBOD|Rbld|Rebuild(?:ing)?|Cpybck"
    "|Copyback",
    "controller": "OK|Not Configured",
    "battery": "Optimal|OK|Operational|Learning|Charging|Recharging|Not Present",
}


def examine(case: Case) -> Reading[None]:
    container, drivers = yield from gather(in_container(), loaded_drivers())
    if container:
        return
    if "megaraid_sas" in drivers:
        yield from _examine_card(case, _STORCLI)
    if drivers & {"hpsa", "smartpqi"}:
        yield from _examine_card(case, _SSACLI)


def _examine_card(case: Case, commands: tuple[str, ...]) -> Reading[None]:
    outputs = yield from read_all(*commands)
    kinds = {part.kind for output in outputs for part in _judged_parts(case, output)}
    if not kinds & {"volume", "drive"}:
        min(outputs, key=lambda output: output.missing).mark_unanswered()


def _judged_parts(case: Case, output: Output) -> list[Part]:
    parts = list(parse_parts(output))
    sick = [(rule, part) for part in parts if (rule := _rule_for(part, output))]
    volumes = [rule.on(part.name) for rule, part in sick if part.kind == "volume"]
    for rule, part in sick:
        joins = volumes[:1] if part.kind == "drive" else []
        cause = Cause(evidence=output.quote(part.line), detail=f"The card calls it {part.state}.", caused_by=joins)
        case.report(rule.finding(part.name, cause))
    return parts


def _rule_for(part: Part, output: Output) -> Rule | None:
    for kind, rule, states in _SICK_STATES:
        if kind == part.kind and re.match(rf"(?:{states})\b", part.state):
            return rule
    if not re.match(rf"(?:{_WORKING_STATES[part.kind]})\b", part.state):
        output.mark_unparsed(part.line)
    return None


def _judge_paste(case: Case, output: Output) -> None:
    if not _judged_parts(case, output) and output.is_whole:
        raise Unrecognised


CHECK = Check("RAID card", examine, r"raid|array|controller|perc", emergency=True, rerun=False)
FORMAT = Format(
    "storcli",
    r"(?i)^(?:storcli|perccli|megacli|ssacli|hpssacli|hpacucli)",
    r"^ *+(?:DG/VD |EID:Slt |(?:logical|physical)drive \d|Smart Array |Virtual Drive: \d|Firmware state: )"
    r"|^Cachevault_Info|\"(?:DG/VD|EID:Slt)\"",
    _judge_paste,
)

"""Hardware RAID."""

from collections.abc import Iterator

from triage.checks.engine import Case, Cause, Check, Format, Output, Reading, Unrecognised, gather, read_all
from triage.checks.facts.drivers import loaded_drivers
from triage.checks.facts.files import in_container
from triage.checks.facts.raid_cards import Part, parse_parts
from triage.checks.rulebook.arrays import RAID_CARD_BATTERY, RAID_CARD_DRIVE, RAID_DEGRADED, RAID_FAILED
from triage.core.models import Finding

_STORCLI = tuple(f"{tool} /call show nolog" for tool in ("storcli", "storcli64", "perccli", "perccli64"))
_SSACLI = ("ssacli ctrl all show config", "ssacli ctrl all show status")
_RULES = {
    ("volume", "failed"): RAID_FAILED,
    ("volume", "degraded"): RAID_DEGRADED,
    ("drive", "failed"): RAID_CARD_DRIVE,
    ("battery", "failed"): RAID_CARD_BATTERY,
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
    parts = [part for output in outputs for part in parse_parts(output)]
    case.report(*sick_parts(parts))
    if not parts:
        min(outputs, key=lambda output: output.missing).mark_unanswered()


def sick_parts(parts: list[Part]) -> Iterator[Finding]:
    sick = [(rule, part) for part in parts if (rule := _RULES.get((part.kind, part.condition)))]
    volumes = [rule.on(part.name) for rule, part in sick if part.kind == "volume"]
    for rule, part in sick:
        joins = volumes[:1] if part.kind == "drive" else []
        cause = Cause(evidence=part.evidence, detail=f"The card calls it {part.state}.", caused_by=joins)
        yield rule.finding(part.name, cause, name=part.name)


def _judge_paste(case: Case, output: Output) -> None:
    parts = parse_parts(output)
    if not (parts or output.unparsed_lines):
        raise Unrecognised
    case.report(*sick_parts(parts))


CHECK = Check("RAID card", examine, r"raid|array|controller|perc", emergency=True, rerun=False)
FORMAT = Format(
    "storcli",
    r"(?i)^(?:storcli|perccli|megacli|ssacli|hpssacli|hpacucli)",
    r"^ *+(?:DG/VD |EID:Slt |(?:logical|physical)drive \d|Smart Array |Virtual Drive: \d|Firmware state: )"
    r"|^Cachevault_Info|\"(?:DG/VD|EID:Slt)\"",
    _judge_paste,
)

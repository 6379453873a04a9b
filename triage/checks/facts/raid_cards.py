"""The volumes, drives and battery of a RAID card, from its vendor's tool."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from triage.checks.engine import Output, Reading, read_all
from triage.checks.facts import raid_tools
from triage.checks.facts.json_text import rows_in
from triage.checks.facts.raid_tools import Row, Tool
from triage.core.regex import Regex
from triage.core.values import value_class

# The kind of heading that names the part, for rows that do not.
_NAMED_BY = {"prediction": "drive", "media errors": "drive", "bad blocks": "volume"}
_IDENTITY = Regex(r"(?i:Serial N(?:umber|o)|SN|Inquiry Data|Reported Location) *+[:=] *+\S")


@value_class
class Part:
    kind: str  # that of its Row
    name: str
    state: str  # in the card's words
    line: str
    source: Output
    identity: Sequence[str] = ()  # lines with a drive's serial or place


@dataclass
class _Heading:
    kind: str
    name: str
    line: str
    answered: bool = False
    identity: list[str] = field(default_factory=list)


@value_class
class _Query:
    tool: Tool
    programs: str  # the names under which it is installed
    arguments: tuple[str, ...]
    further: Callable[[str], list[str]] = lambda _: []  # arguments for each controller that the first answer lists


@value_class
class Card:
    drivers: str
    queries: tuple[_Query, ...]  # of the first whose tool is installed
    always_raid: bool = True  # if not, the driver also serves plain adapters, which need no tool


def _each(listed: str, arguments: str) -> Callable[[str], list[str]]:
    return lambda text: [arguments.format(number) for number in re.findall(listed, text, re.MULTILINE)]


def _other_adaptecs(text: str) -> list[str]:
    found = re.search(r"Controllers found: (\d{1,2})\b", text)
    return [f"getconfig {number} al nologs" for number in range(2, int(found[1]) + 1)] if found else []


_MEGACLI_ASKS = ("-LDInfo -Lall -aALL -NoLog", "-PDList -aALL -NoLog", "-AdpBbuCmd -GetBbuStatus -aALL -NoLog")
_STORCLI = _Query(raid_tools.STORCLI, "storcli storcli64 perccli perccli64", ("/call show nolog",))
_MEGACLI = _Query(raid_tools.MEGACLI, "megacli MegaCli MegaCli64", _MEGACLI_ASKS)
_SSACLI = _Query(raid_tools.SSACLI, "ssacli", ("ctrl all show config", "ctrl all show status"))
_ARCCONF = _Query(raid_tools.ARCCONF, "arcconf", ("getconfig 1 al nologs",), _other_adaptecs)
_TW_CLI = _Query(raid_tools.TW_CLI, "tw_cli tw-cli", ("show",), _each(r"^(c\d++) ", "/{} show"))
_MPT_STATUS = _Query(raid_tools.MPT_STATUS, "mpt-status", ("-p",), _each(r"Found SCSI id=(\d++)", "-i {}"))
_SAS_IRCU = _Query(raid_tools.SAS_IRCU, "sas2ircu sas3ircu", ("list",), _each(r"^ *+(\d++) ++SAS", "{} display"))
_ARECA = _Query(raid_tools.ARECA, "cli64", ("vsf info", "disk info"))
CARDS = (
    Card("megaraid_sas", (_STORCLI, _MEGACLI)),
    Card("hpsa smartpqi cciss", (_SSACLI, replace(_SSACLI, programs="hpssacli hpacucli"), _ARCCONF)),
    Card("aacraid", (_ARCCONF,)),
    Card("3w_xxxx 3w_9xxx 3w_sas", (_TW_CLI,)),
    Card("arcmsr", (_ARECA,)),
    Card("mptctl", (_MPT_STATUS,), always_raid=False),
    Card("mpt2sas mpt3sas", (_SAS_IRCU,), always_raid=False),
)


def card_parts(card: Card) -> Reading[list[Part]]:
    """It is a gap unless they include a volume or a drive."""
    absent: list[Output] = []
    for query in card.queries:
        asks = (f"{program} {words}" for program in query.programs.split() for words in query.arguments)
        outputs = yield from read_all(*asks)
        if installed := [output for output in outputs if not output.missing]:
            return (yield from _parts_from(query, installed))
        absent += outputs
    if card.always_raid:
        absent[0].mark_unanswered()
    return []


def _parts_from(query: _Query, first: list[Output]) -> Reading[list[Part]]:
    further = yield from read_all(
        *(f"{output.command.split()[0]} {words}" for output in first for words in query.further(output.seen))
    )
    parts = [part for output in (*first, *further) for part in parse_parts(output, query.tool)]
    answered = {part.source for part in parts if part.kind in ("volume", "drive")}
    for output in further:
        if output not in answered:
            output.mark_unanswered()
    if not answered and not further:
        first[0].mark_unanswered()
    return parts


def parse_parts(output: Output, tool: Tool) -> list[Part]:
    return [*_from_json(output), *_from_text(output, tool)]


def _from_json(output: Output) -> Iterator[Part]:
    for entry in rows_in(output):
        for kind, key in (("volume", "DG/VD"), ("drive", "EID:Slt")):
            if key in entry.data:
                yield Part(kind, entry.data[key].strip(), entry.data.get("State", ""), entry.text, output)


def _from_text(output: Output, tool: Tool) -> list[Part]:
    """Most tools name a part some lines before its state."""
    parts: list[Part] = []
    headings, above = [_Heading("", "", "", answered=True)], ""
    for line in (line.strip()[:300] for line in output.seen_lines()):
        for kind, pattern in tool.headings.items():
            if named := re.match(pattern, line):
                headings.append(_Heading(kind, _name_in(named), line))
        if _IDENTITY.match(line) and headings[-1].kind == "drive":
            headings[-1].identity.append(line)
        if line.startswith("Device is an Enclosure"):
            headings[-1].answered = True
        if line.isdecimal() and parts and parts[-1].line == above:  # the rest of a count that was wrapped
            output.mark_unparsed(line)
        parts += [part for row in tool.rows if (part := _part_in(line, above, row, headings[-1], output))]
        above = line if line.strip("-=") else above
    for heading in headings:
        if not heading.answered:
            output.mark_unparsed(heading.line)
    return parts


def _part_in(line: str, above: str, row: Row, heading: _Heading, output: Output) -> Part | None:
    found = re.match(row.pattern, line)
    kind = heading.kind if row.of_heading and not heading.answered else row.kind
    if not (found and re.match(row.after, above)):
        return None
    name, state = _name_in(found), found["state"] or row.state
    if name or heading.kind != _NAMED_BY.get(kind, kind):
        return Part(kind, name, state, line, output)
    heading.answered = True
    return Part(kind, heading.name, state, line, output, heading.identity)


def _name_in(found: re.Match[str]) -> str:
    groups = found.groupdict()
    return ":".join(filter(None, (groups.get("within"), groups.get("name"))))

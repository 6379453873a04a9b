"""Linux software RAID, from /proc/mdstat or `mdadm --detail`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from triage.checks.engine import Output, Reading, lines_of, read
from triage.core.models import Evidence
from triage.core.regex import Regex

SPARE_PARITY = {"raid4": 1, "raid5": 1, "raid6": 2}
_NO_REDUNDANCY = ("raid0", "linear")
_HEAD = Regex(r"(md\w{1,40}) ?: (\S*)")
# Where a line began, before a web page ran them together.
_RUN_ON = Regex(r" (?=md\w{1,40} : (?:(?:in)?active|broken) |unused devices:|\d{3,}+ blocks|bitmap: |\[[=>.]++\] )")
_MEMBER = Regex(r"(?<!\S)([\w/-]++)\[\d++\]((?>(?:\([FSWRJ]\))*))")
_LEVEL = Regex(r"\b(?:raid\d{1,2}|linear|multipath)\b")
_KNOWN_LINE = Regex(
    rf"md\w+ ?: (?:(?:in)?active|broken)(?: \([a-z-]+\))?(?: {_LEVEL.pattern})?(?>(?: ++{_MEMBER.pattern})*)"
    r"|\d++ blocks\b.*|(?:\[\d+/\d+\] )?\[[U_]++\]|bitmap: .*|(?:\[[=>.]++\] ++)?(?:recovery|resync|check|reshape) ?=.*"
)
_DETAIL_ROW = Regex(r"(?:[\d-]++ ++){3}(?P<slot>[\d-]++) ++(?P<state>[a-z][a-zA-Z -]*+)(?:/dev/(?P<device>\S+))?")
_DETAIL_MEMBER = Regex(r"(?:(?:active|sync|faulty|removed|spare|rebuilding|writemostly|failfast|journal|set-\w) *)+")
_DETAIL_STATE = Regex(
    r"(?:(?:clean|(?:in)?active|degraded|recovering|resyncing|checking|reshaping|FAILED|broken|Not Started"
    r"|\((?:DELAYED|PENDING|REMOTE)\))[, ]*)+"
)


@dataclass
class Array:
    name: str
    evidence: list[Evidence]
    state: str = "active"
    level: str = ""
    slots: str = ""  # U for each member in sync, _ for each that is not
    said_degraded: bool = False  # which shows even if the slots do not
    members: list[str] = field(default_factory=list)
    faulty: list[str] = field(default_factory=list)
    copies: int = 2  # of each chunk, in RAID10
    near: bool = True
    container: bool = False  # Intel and DDF containers hold only metadata, and are always inactive
    rebuilt: str = ""  # how far a rebuild has come

    @property
    def failed(self) -> bool:
        return not self.container and (self.state != "active" or not self._survives(self.slots))

    @property
    def degraded(self) -> bool:
        # NAS firmware mirrors its system partition over every bay that the model could have.
        many_bays = len(self.slots) > 4 and self.slots.count("U") > 1 and self.slots.count("_") > 1
        if self.level == "raid1" and many_bays and not self.faulty:
            return False
        if self.faulty and not self.slots:
            return True
        return "_" in self.slots or self.said_degraded

    def can_lose(self, member: str) -> bool:
        if member in self.faulty:
            return not self.failed
        if self.level == "raid10":
            return self.slots.count("_") + 1 < self.copies
        return bool(self.slots) and self._survives(self.slots.replace("U", "_", 1))

    def _survives(self, slots: str) -> bool:
        if self.level in _NO_REDUNDANCY:
            return "_" not in slots and not self.faulty
        if self.level in SPARE_PARITY:
            return slots.count("_") <= SPARE_PARITY[self.level]
        if self.level == "raid10":
            step = self.copies if self.near and len(slots) % self.copies == 0 else 1
            ring = slots * 2
            return all("U" in ring[start : start + self.copies] for start in range(0, len(slots), step))
        return "U" in slots or not slots


def software_arrays() -> Reading[list[Array]]:
    mdstat = yield from read("cat /proc/mdstat", about="software RAID")
    if not mdstat.ok and "No such file" not in mdstat.stderr:
        mdstat.mark_unanswered()
    return parse_mdstat(mdstat)


def parse_mdstat(output: Output) -> list[Array]:
    arrays = []
    for lines in _mdstat_entries(output):
        array = _array_in_mdstat(lines, output)
        for line in lines:
            if not _KNOWN_LINE.fullmatch(line) and re.search(r"[\d\[\]()]", line):
                output.mark_unparsed(line)
        needs_slots = array.state == "active" and array.level not in _NO_REDUNDANCY
        if len(lines) == 1 or (needs_slots and not array.slots):
            output.mark_unparsed(lines[0])
        arrays.append(array)
    return arrays


def _mdstat_entries(output: Output) -> list[list[str]]:
    """The lines about each array."""
    entries: list[list[str]] = []
    inside = False
    for line in filter(None, map(str.strip, _lines_apart(output.seen))):
        if _HEAD.match(line):
            entries.append([line])
            inside = True
        elif line.startswith(("unused devices:", "Personalities")):
            inside = False
            if re.search(r" md?\w*+(?: |$)", line):
                output.mark_unparsed(line)
        elif inside:
            entries[-1].append(line)
        elif re.search(r"\[[U_]+\]|\[\d+\]\(F\)|\d blocks\b| : (?:in)?active ", line):  # its start is lost
            output.mark_unparsed(line)
    return entries


def _lines_apart(text: str) -> Iterator[str]:
    for line in lines_of(text):
        yield from _RUN_ON.split(line) if _HEAD.search(line) and " blocks" in line else [line]


def _array_in_mdstat(lines: list[str], output: Output) -> Array:
    text = " ".join(lines)  # mail wraps them
    telling = [line for line in lines[1:] if re.search(r" blocks|\[[U_]+\]|\(F\)|recovery ?=", line)]
    array = Array(lines[0].partition(":")[0].strip(), list(output.quote(lines[0], *telling)))
    if down := re.match(r"\w+ ?: (inactive|broken)\b", text):
        array.state = down[1]
    if level := _LEVEL.search(text):
        array.level = level[0]
    for member, marks in _MEMBER.findall(text):
        array.members.append(member)
        if "(F)" in marks:
            array.faulty.append(member)
    if slots := re.search(r"\[([U_]+)\]", text):
        array.slots = slots[1]
    if counts := re.search(r"\[(\d+)/(\d+)\]", text):
        array.said_degraded = counts[1] != counts[2]
    if copies := re.search(r"\b([1-9]) (near|far|offset)-copies", text):
        array.copies, array.near = int(copies[1]), copies[2] == "near"
    if progress := re.search(r"recovery ?= *([\d.]+%)", text):
        array.rebuilt = progress[1]
    array.container = re.search(r"external:(?:imsm|ddf)", text) is not None
    return array


def parse_detail(output: Output) -> list[Array]:
    parts = re.split(r"(?m)^ *+/dev/(?:md/)?([\w:.-]{1,80}):$", output.seen)
    bodies = list(zip(parts[1::2], parts[2::2], strict=True)) or [("md", output.seen)]
    return [array for name, body in bodies if (array := _array_in_detail(name, body, output))]


def _array_in_detail(name: str, body: str, output: Output) -> Array | None:
    lines = [line.strip() for line in lines_of(body)]
    labelled = {line.partition(" : ")[0]: line for line in lines if " : " in line}
    said = {label: line.partition(" : ")[2].strip() for label, line in labelled.items()}
    state, level = said.get("State", ""), said.get("Raid Level", "")
    if level == "container":
        return Array(name, [], container=True)
    if not state or "Array State" in said:  # `mdadm --examine` gives one member's opinion, which may be stale
        if level:
            output.mark_unparsed(labelled["Raid Level"])
        return None
    if not _DETAIL_STATE.fullmatch(state) or state.endswith(",") or "\n," in body:
        output.mark_unparsed(labelled["State"])
    evidence = output.quote(labelled["State"], labelled.get("Rebuild Status", ""))
    array = Array(name, list(evidence), level=level, said_degraded="degraded" in state)
    array.rebuilt = said.get("Rebuild Status", "").partition(" ")[0]
    if layout := re.match(r"(near|far|offset)=([1-9])", said.get("Layout", "")):
        array.copies, array.near = int(layout[2]), layout[1] == "near"
    if down := re.search("inactive|FAILED|broken|Not Started", state):
        array.state = down[0].lower()
    for line in lines:
        _add_detail_row(array, line, output)
    if said.get("Failed Devices", "0") != "0" and not array.faulty and not array.degraded:
        output.mark_unparsed(labelled["Failed Devices"])
    return array


def _add_detail_row(array: Array, line: str, output: Output) -> None:
    row = _DETAIL_ROW.fullmatch(line)
    if not row or not _DETAIL_MEMBER.fullmatch(row["state"]):
        if re.match(r"[\d-]++ ++\d++ ", line) and array.state == "active":
            output.mark_unparsed(line)
        return
    if "active sync" in row["state"]:
        array.slots += "U"
    elif row["slot"].isdigit():
        array.slots += "_"
    if row["device"]:
        array.members.append(row["device"])
        if "faulty" in row["state"]:
            array.faulty.append(row["device"])
    if re.search("faulty|removed", row["state"]):
        array.evidence += output.quote(line)

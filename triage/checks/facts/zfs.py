"""ZFS pools, from `zpool status` as text or JSON, and from `zpool list`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from triage.checks.engine import Output
from triage.checks.facts.amounts import amount_in
from triage.checks.facts.json_text import Document, documents_in
from triage.core.regex import Regex
from triage.core.values import value_class

STATES = "ONLINE|DEGRADED|FAULTED|UNAVAIL|OFFLINE|REMOVED|SUSPENDED|AVAIL|INUSE"
NO_TROUBLE = r"^(?:all pools are healthy|pool '\S+' is healthy|no pools available)$"
REFUSAL = r"^cannot [a-z ]{1,40}'([\w.:-]++)[^'\n]*+': pool I/O is currently suspended"
_COUNT = r"\d{1,20}(?:[.,]\d++)?[KMGTPE]?"
_ROW = Regex(rf"(?P<name>\S++)\s++(?P<state>[A-Z]{{3,}})\b(?P<counts>(?:\s++{_COUNT}(?!\S)){{0,3}})")
_LISTED = Regex(r"(?P<name>[A-Za-z][\w.:-]*+)(?>(?:\s++[\d.,%xBKMGTPE-]++(?!\S))+)\s*+(?P<state>\S*)")
GROUP = Regex(r"(?:mirror|d?raid|replacing|spare|indirect)(?:z?\d?(?::\w+)*)(?:-\d+)?")
_SECTIONS = ("cache", "spares", "spare", "logs", "special", "dedup")
_OPTIONAL_SECTIONS = ("cache", "l2cache", "spares")
_REPAIR = Regex(r"scrub repaired (?!0B? )\d|resilver in progress|(?:^|, )(?!0B? )\d[\d.]*\w? repaired")


@value_class
class Device:
    name: str
    state: str
    errors: float
    line: str
    optional: bool  # a cache or an idle spare holds no copy of the data

    @property
    def lost(self) -> bool:
        return self.state in ("DEGRADED", "FAULTED", "UNAVAIL", "OFFLINE", "REMOVED")


@dataclass
class Pool:
    name: str
    state: str = ""
    devices: list[Device] = field(default_factory=list)
    # Each of these is the line that says so, or empty.
    stated: str = ""
    suspended: str = ""
    damaged: str = ""
    repaired: str = ""


def parse_pools(output: Output) -> list[Pool]:
    pools = [pool for document in documents_in(output) for pool in _pools_in_json(document)]
    pools += [_pool_in_status(lines, output) for lines in _status_entries(output)]
    if not pools:
        pools = [Pool(said[1], "SUSPENDED", stated=said[0]) for said in re.finditer(REFUSAL, output.seen, re.MULTILINE)]
    if not pools or re.search(r"(?m)^NAME\s++SIZE\s++ALLOC", output.seen):
        pools += _listed_pools(output)
    for pool in pools:
        said = [(pool.state, pool.stated or pool.name), *((device.state, device.line) for device in pool.devices)]
        for state, line in said:
            if not re.fullmatch(STATES, state):
                output.mark_unparsed(line)
    return pools


def _status_entries(output: Output) -> list[list[str]]:
    """The lines about each pool. The paste may begin anywhere in the first."""
    entries: list[list[str]] = []
    for line in (line.strip()[:500] for line in output.seen_lines()):
        begins_late = not entries and re.match(rf"state:|NAME\s++STATE|\S++\s++(?:{STATES})\s++\d", line)
        if line.startswith("pool:") or begins_late:
            entries.append([])
        if entries and line:
            entries[-1].append(line)
    return entries


def _pool_in_status(lines: list[str], output: Output) -> Pool:
    pool = Pool("")
    for line in lines:
        _note_remark(pool, line, output)
    if "inresponsetoIOfailures" in "".join(lines).replace(" ", ""):  # however it was wrapped
        pool.suspended = next((line for line in lines if line.startswith("status:")), lines[0])
    pool.devices = list(_devices_in(_table_in(lines), output))
    if pool.devices and pool.name in ("", pool.devices[0].name):
        own_row = pool.devices.pop(0)
        pool.name = own_row.name
        if not pool.state:
            pool.state, pool.stated = own_row.state, own_row.line
    pool.name = pool.name or "pool"
    return pool


def _note_remark(pool: Pool, line: str, output: Output) -> None:
    label, _, value = line.partition(":")
    if label == "pool":
        pool.name = value.strip()
    elif label == "state":
        pool.state, pool.stated = value.strip(), line
    elif re.match(r"errors: (?:Permanent|[1-9])|status: .* an error resulting in data", line):
        pool.damaged = line
    elif "I/O is currently suspended" in line:
        pool.suspended = line
    elif label == "errors" and "No known data errors" not in value:
        output.mark_unparsed(line)
    elif _REPAIR.search(line):
        pool.repaired = line


def _table_in(lines: list[str]) -> Iterator[str]:
    inside = True
    for line in lines:
        if re.match(r"[a-z]++:(?: |$)", line):
            inside = line.startswith("config:")
        elif inside or re.match(rf"NAME\s++STATE|\S++\s++(?:{STATES})\b", line):
            inside = True
            yield line


def _devices_in(table: Iterator[str], output: Output) -> Iterator[Device]:
    section, has_counts = "", False  # `zpool import` prints none
    for line in table:
        row = _ROW.match(line)
        if line in _SECTIONS:
            section = line
        elif row and row["state"] == "STATE":
            has_counts = True
        elif row:
            counts = [amount_in(count, kilo=1000) for count in row["counts"].split()]
            if (has_counts or counts) and len(counts) < 3 and section != "spares":
                output.mark_unparsed(line)
            yield Device(row["name"], row["state"], sum(counts), line, section in _OPTIONAL_SECTIONS)
        elif re.search(r"\d|^\S*$", line):
            output.mark_unparsed(line)


def _listed_pools(output: Output) -> Iterator[Pool]:
    for line in output.seen_lines():
        if (row := _LISTED.match(line)) and row["name"] not in _SECTIONS:
            yield Pool(row["name"], row["state"], stated=line)
        elif re.search(rf"^[^\W\d].*\s(?:{STATES})\s++[/-]|^(?:{STATES})\b", line):
            output.mark_unparsed(line)


def _pools_in_json(document: Document) -> Iterator[Pool]:
    for name, data in document.data.get("pools", {}).items():
        pool = Pool(name, data["state"], stated=document.printed("state", data["state"]))
        for section in ("vdevs", "logs", "special", "dedup", "l2cache", "spares"):
            pool.devices += _leaves(data.get(section, {}), section in _OPTIONAL_SECTIONS, document)
        if "in response to IO failures" in data.get("status", ""):
            pool.suspended = "in response to IO failures"
        if int(data.get("error_count", 0)):
            pool.damaged = document.printed("error_count", data["error_count"])
        yield pool


def _leaves(vdevs: dict[str, Any], optional: bool, document: Document) -> Iterator[Device]:
    for name, vdev in vdevs.items():
        if "vdevs" in vdev:
            yield from _leaves(vdev["vdevs"], optional, document)
        else:
            counts = (str(vdev.get(f"{kind}_errors", 0)) for kind in ("read", "write", "checksum"))
            errors = sum(amount_in(count, kilo=1000) for count in counts)
            yield Device(name, vdev["state"], errors, document.printed("name", name), optional)

"""ZFS pools, from `zpool status` as text or JSON, and from `zpool list`."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from triage.checks.base import Case, Check, Format, is_missing, quote
from triage.checks.engine.thresholds import Thresholds
from triage.checks.hardware.layout import Layout, drive_of, read_layout
from triage.checks.hardware.rule import Rule, drive_keys
from triage.checks.reading import Reading, read
from triage.core.events import Read
from triage.core.models import Finding, Impact

DOWN = Rule(
    "zfs.down",
    Impact.DATA_AT_RISK,
    "ZFS pool {} is down",
    "It has lost more devices than it can do without.",
    "Check the cables, power and controller, and reconnect the devices. Import it read-only, and copy the data off.",
    "`zpool import -FX`, or obeying the advice to destroy and re-create the pool.",
)
DAMAGED = Rule(
    "zfs.data_errors",
    Impact.DATA_AT_RISK,
    "ZFS pool {} has data that it cannot repair",
    "No good copy of those blocks is left in the pool.",
    "Copy the data off, replace the bad part, restore the files that `zpool status -v` lists, then scrub.",
    "`zpool clear` as the cure: it only resets the counters.",
)
DEGRADED = Rule(
    "zfs.degraded",
    Impact.REDUNDANCY_LOST,
    "ZFS pool {} is degraded",
    "It still serves its data, with less protection or none.",
    "Copy the data off or confirm the backup. Unless it is resilvering, swap the device with `zpool replace`.",
    "`zpool add`, which makes a stripe instead of a replacement; or pulling the wrong drive.",
)
DEVICE_ERRORS = Rule(
    "zfs.device_errors",
    Impact.DEGRADED,
    "ZFS pool {} is whole, but a device needs attention",
    "No data has been lost.",
    "Check the device's SMART data and its cable, and replace it if the errors return.",
    "`zpool clear` before the counts are noted.",
)

_STATES = "ONLINE|DEGRADED|FAULTED|UNAVAIL|OFFLINE|REMOVED|SUSPENDED|AVAIL|INUSE"
_COUNT = r"(\d[\d.,]*[KMGTPE]?)"
_ROW = re.compile(rf"(\S+)\s+({_STATES})\b(?:\s+{_COUNT}\s+{_COUNT}\s+{_COUNT})?")
_LISTED = re.compile(rf"(?m)^([A-Za-z][\w.:-]*+)(?:[ \t]++[\d.,%xKMGTPE-]++){{5,9}}[ \t]++({_STATES})\b")
_GROUP = re.compile(r"(?:mirror|d?raid|replacing|spare|indirect)(?:z?\d?(?::\w+)*)(?:-\d+)?")
_NO_TROUBLE = re.compile(r"(?m)^(?:all pools are healthy|pool '\S+' is healthy|no pools available)$")
_MANY_ERRORS = 100


@dataclass
class Device:
    name: str
    state: str
    errors: float
    line: str
    optional: bool = False  # a cache or an idle spare holds no copy of the data


@dataclass
class Pool:
    name: str
    said: dict[str, str] = field(default_factory=dict)  # the line for each of: state, suspended, damage, scan
    state: str = ""
    devices: list[Device] = field(default_factory=list)


def _count(text: str) -> float:
    return float(text.rstrip("KMGTPE").replace(",", ".")) * 1000.0 ** ("KMGTPE".find(text[-1]) + 1)


def _parse_text(text: str) -> list[Pool]:
    pools: list[Pool] = []
    optional = False
    for line in (line.strip()[:500] for line in text.splitlines()):
        label, _, value = line.partition(": ")
        if label == "pool":
            pools.append(Pool(value.strip()))
            optional = False
            continue
        row = _ROW.match(line) if label != "state" else None
        if not pools and (label == "state" or (row and row[3])):  # the paste began further down
            pools.append(Pool(row[1] if row else "pool"))
        if not pools:
            continue
        pool = pools[-1]
        if label == "state" or (row and row[1] == pool.name and not pool.state):
            pool.state, pool.said["state"] = row[2] if row else value.strip(), line
        elif row and not _GROUP.fullmatch(row[1]) and (row[1] != pool.name or pool.devices):
            errors = sum(_count(count) for count in row.groups()[2:] if count)
            pool.devices.append(Device(row[1], row[2], errors, line, optional))
        elif line in ("cache", "spares", "logs", "special", "dedup"):
            optional = line in ("cache", "spares")
        elif re.search("in response to IO failures|I/O is currently suspended", line):
            pool.said.setdefault("suspended", line)
        elif re.match(r"errors: (?:Permanent|[1-9])|status: .* an error resulting in data", line):
            pool.said["damage"] = line
        elif re.search(r"scrub repaired (?!0B? )\d|resilver in progress|(?:^|, )(?!0B? )\d[\d.]*\w? repaired", line):
            pool.said["scan"] = line
    return pools


def _parse_json(text: str) -> list[Pool]:
    def printed(key: str, value: object) -> str:
        found = re.search(rf'"{key}"\s*+:\s*+{re.escape(json.dumps(value))}', text)
        return found[0] if found else f'"{key}"'

    def leaves(vdevs: dict[str, Any], optional: bool) -> Iterator[Device]:
        for name, vdev in vdevs.items():
            if "vdevs" in vdev:
                yield from leaves(vdev["vdevs"], optional)
            else:
                errors = sum(_count(str(vdev.get(f"{kind}_errors", 0))) for kind in ("read", "write", "checksum"))
                yield Device(name, vdev["state"], errors, printed("name", name), optional)

    pools = []
    for name, data in json.loads(text)["pools"].items():
        pool = Pool(name, {"state": printed("state", data["state"])}, data["state"])
        for part in ("vdevs", "logs", "special", "dedup", "l2cache", "spares"):
            pool.devices += leaves(data.get(part, {}), part in ("l2cache", "spares"))
        if "in response to IO failures" in data.get("status", ""):
            pool.said["suspended"] = "in response to IO failures"
        if int(data.get("error_count", 0)):
            pool.said["damage"] = printed("error_count", data["error_count"])
        pools.append(pool)
    return pools


def _judged(out: Read, pool: Pool, layout: Layout) -> Iterator[Finding]:
    lost = [it for it in pool.devices if it.state not in ("ONLINE", "AVAIL", "INUSE")]
    suspects = lost + [it for it in pool.devices if it.errors and it.state == "ONLINE"]
    impact = None
    if pool.state not in ("ONLINE", "DEGRADED") or "suspended" in pool.said:
        rule = DOWN
    elif "damage" in pool.said:
        rule = DAMAGED
    elif pool.state == "DEGRADED" or any(not it.optional for it in lost):
        rule = DEGRADED
    elif suspects or "scan" in pool.said:
        rule = DEVICE_ERRORS
        impact = (
            Impact.FAILURE_IMMINENT if any(it.errors >= _MANY_ERRORS and not it.optional for it in suspects) else None
        )
    else:
        return
    facts = [
        f"{layout.label(it.name)} is {it.state}" + (f", with {it.errors:,.0f} errors." if it.errors else ".")
        for it in suspects[:8]
    ]
    if scan := pool.said.get("scan"):
        facts.append("It is resilvering." if "resilver" in scan else "A scrub had to repair data.")
    grave = rule in (DOWN, DAMAGED)
    yield rule.finding(
        pool.name,
        quote(out, *pool.said.values(), *(it.line for it in suspects)),
        " ".join(facts),
        impact=impact,
        caused_by=() if grave else drive_keys(_drive(it.name, layout) for it in suspects),
        endangers=[at for source, at, _ in layout.mounts if grave and source.partition("/")[0] == pool.name],
    )


def _drive(device: str, layout: Layout) -> str:
    """Names under /dev/disk/by-id end in the drive's serial."""
    by_serial = (name for name, drive in layout.drives.items() if drive.serial and drive.serial in device)
    return next(by_serial, drive_of(device.removeprefix("/dev/")))


def _judge(out: Read, layout: Layout) -> list[Finding] | None:
    pools = _parse_json(out.stdout) if out.stdout.lstrip().startswith("{") else _parse_text(out.stdout)
    pools = pools or [Pool(it[1], {"state": it[0]}, it[2]) for it in _LISTED.finditer(out.stdout)]
    if not (pools := [pool for pool in pools if re.fullmatch(_STATES, pool.state)]):
        return [] if _NO_TROUBLE.search(out.text) else None
    return [finding for pool in pools for finding in _judged(out, pool, layout)]


def _examine(case: Case) -> Reading[None]:
    layout = yield from read_layout()
    if "zfs" not in layout.marks or layout.in_container:  # asking would load the module
        return
    out = yield from read("zpool status")
    if (findings := _judge(out, layout)) is not None:
        case.report(*findings)
    elif not is_missing(out) or any(kind == "zfs" for *_, kind in layout.mounts):
        case.unchecked("ZFS pools", out, emergency=True)


def _judge_paste(out: Read, _: Thresholds) -> list[Finding] | None:
    return _judge(out, Layout())


CHECK = Check("ZFS pools", _examine, r"zfs|zpool|pool", emergency=True, rerun=False)
FORMAT = Format(
    "zpool status",
    r"^zpool (?:status|list|import)\b",
    rf"^\s?[ \t]*+(?:pool: \S++$|state: (?:{_STATES})|NAME\s++STATE\s++READ)"
    rf"|^NAME .* HEALTH|\"zpool status\"|{_NO_TROUBLE.pattern[4:]}",
    _judge_paste,
)

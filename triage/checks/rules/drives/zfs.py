"""ZFS pools."""

import re
from dataclasses import replace

from triage.checks.engine import Case, Cause, Check, Format, Output, Reading, Rule, Unrecognised, gather, read
from triage.checks.facts.block_devices import BlockDevices, block_devices
from triage.checks.facts.drivers import loaded_drivers
from triage.checks.facts.zfs import GROUP, NO_TROUBLE, REFUSAL, STATES, Device, Pool, parse_pools
from triage.checks.rulebook.arrays import ZFS_DATA_ERRORS, ZFS_DEGRADED, ZFS_DEVICE_ERRORS, ZFS_DOWN
from triage.checks.rulebook.drives import drive_keys
from triage.core.models import Finding, Impact

_MANY_ERRORS = 100


def examine(case: Case) -> Reading[None]:
    devices, drivers = yield from gather(block_devices(), loaded_drivers())
    if "zfs" not in drivers or devices.in_container:
        return
    status = yield from read("zpool status")
    pools = parse_pools(status)
    case.report(*(_sick_pool(pool, status, devices) for pool in pools))
    is_mounted = any(mount.type == "zfs" for mounts in devices.mounts.values() for mount in mounts)
    is_unused = status.missing and not is_mounted
    if not (pools or is_unused or re.search(NO_TROUBLE, status.text, re.MULTILINE)):
        status.mark_unanswered()


def _sick_pool(pool: Pool, source: Output, devices: BlockDevices) -> Finding | None:
    suspects = [device for device in pool.devices if device.lost or device.errors]
    suspects = [device for device in suspects if not GROUP.fullmatch(device.name)]  # it only repeats its members
    suspects.sort(key=lambda device: not device.lost)
    if not (rule := _rule_for(pool, suspects)):
        return None
    lines = (pool.stated, pool.suspended, pool.damaged, pool.repaired, *(device.line for device in suspects))
    cause = Cause(evidence=source.quote(*lines), detail=_described(pool, suspects, devices))
    if rule in (ZFS_DOWN, ZFS_DATA_ERRORS):
        return rule.finding(pool.name, cause, endangers=devices.mounted_from(pool.name))
    drives = drive_keys(devices.drive_named(device.name) for device in suspects)
    many_errors = any(device.errors >= _MANY_ERRORS and not device.optional for device in suspects)
    impact = Impact.FAILURE_IMMINENT if rule is ZFS_DEVICE_ERRORS and many_errors else None
    return rule.finding(pool.name, replace(cause, caused_by=drives), impact=impact)


def _rule_for(pool: Pool, suspects: list[Device]) -> Rule | None:
    if pool.state in ("FAULTED", "UNAVAIL", "OFFLINE", "REMOVED", "SUSPENDED") or pool.suspended:
        return ZFS_DOWN
    if pool.damaged:
        return ZFS_DATA_ERRORS
    if pool.state == "DEGRADED" or any(device.lost and not device.optional for device in suspects):
        return ZFS_DEGRADED
    return ZFS_DEVICE_ERRORS if suspects or pool.repaired else None


def _described(pool: Pool, suspects: list[Device], devices: BlockDevices) -> str:
    sentences = []
    for device in suspects[:8]:
        errors = f", with {device.errors:,.0f} errors" if device.errors else ""
        sentences.append(f"{devices.label(device.name)} is {device.state}{errors}.")
    if len(suspects) > 8:
        sentences.append(f"{len(suspects) - 8} more are lost or have errors.")
    if pool.repaired:
        sentences.append("It is resilvering." if "resilver" in pool.repaired else "A scrub had to repair data.")
    return " ".join(sentences)


def _judge_paste(case: Case, output: Output) -> None:
    pools = parse_pools(output)
    if not (pools or output.unparsed_lines or re.search(NO_TROUBLE, output.text, re.MULTILINE)):
        raise Unrecognised
    case.report(*(_sick_pool(pool, output, BlockDevices()) for pool in pools))
    if output.stdout.count("errors: ") >= len(pools):  # that line ends the status of each
        for pool in pools:
            case.shows(pool.name, output.quote(pool.stated), ZFS_DOWN, ZFS_DATA_ERRORS, ZFS_DEGRADED, ZFS_DEVICE_ERRORS)


CHECK = Check("ZFS pools", examine, r"zfs|zpool|pool", emergency=True, rerun=False)
FORMAT = Format(
    "zpool status",
    r"^zpool (?:status|list|import)\b",
    rf"^\s?[ \t]*+(?:pool: \S++$|state: (?:{STATES})|NAME\s++STATE\s++READ)"
    rf"|^NAME .* HEALTH|\"zpool status\"|{NO_TROUBLE}|{REFUSAL}",
    _judge_paste,
)

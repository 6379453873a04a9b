"""Linux software RAID."""

import re

from triage.checks.engine import Case, Cause, Check, Format, Output, Reading, Unrecognised, read_batched
from triage.checks.facts.block_devices import BlockDevices, block_devices, drive_of
from triage.checks.facts.mdstat import SPARE_PARITY, Array, parse_detail, parse_mdstat
from triage.checks.rulebook.arrays import RAID_DEGRADED, RAID_FAILED, RAID_FAILED_MEMBER, RAID_MISMATCH
from triage.checks.rulebook.drives import drive_keys
from triage.core.models import Finding

_STRAY_MISMATCHES = 1024


def examine(case: Case) -> Reading[None]:
    devices = yield from block_devices()
    if devices.in_container:
        return
    case.report(*(lost_members(array, devices) for array in devices.arrays.values()))
    # Mirrors differ harmlessly wherever a page changed while it was being written.
    with_parity = [name for name, array in devices.arrays.items() if array.level in SPARE_PARITY]
    for counts in (
        yield from read_batched("grep -H .", (f"/sys/block/{name}/md/mismatch_cnt" for name in with_parity))
    ):
        case.report(*(_mismatch(line, counts) for line in counts.lines))


def lost_members(array: Array, devices: BlockDevices) -> Finding | None:
    if not (array.failed or array.degraded or array.faulty):
        return None
    name, detail = array.name, _described(array, devices)
    if array.failed:
        cause = Cause(evidence=array.evidence, detail=detail)
        return RAID_FAILED.finding(name, cause, endangers=devices.endangered_by(name), name=name)
    cause = Cause(evidence=array.evidence, detail=detail, caused_by=drive_keys(map(drive_of, array.faulty)))
    return (RAID_DEGRADED if array.degraded else RAID_FAILED_MEMBER).finding(name, cause, name=name)


def _described(array: Array, devices: BlockDevices) -> str:
    sentences = []
    if array.slots:
        sentences.append(f"{array.slots.count('U')} of its {len(array.slots)} members are in sync.")
    if array.faulty:
        sentences.append(f"Failed: {', '.join(map(devices.label, array.faulty))}.")
    elif devices.drives and not array.failed:
        sentences.append(f"Still in it: {', '.join(map(devices.label, array.members))}.")
    if array.state != "active":
        sentences.append(f"It is {array.state}.")
    if array.rebuilt:
        sentences.append(f"A rebuild is {array.rebuilt} done.")
    return " ".join(sentences)


def _mismatch(line: str, counts: Output) -> Finding | None:
    row = re.fullmatch(r"/sys/block/(?P<name>\w+)/md/mismatch_cnt:(?P<sectors>\d{1,20})", line)
    if not row:
        counts.mark_unparsed(line)
    if not row or int(row["sectors"]) <= _STRAY_MISMATCHES:
        return None
    cause = Cause(evidence=counts.quote(line), detail=f"The last check found {row['sectors']} sectors that differ.")
    return RAID_MISMATCH.finding(row["name"], cause, name=row["name"])


def _judge_mdstat(case: Case, output: Output) -> None:
    arrays = parse_mdstat(output)
    if not (arrays or output.unparsed_lines or "unused devices:" in output.stdout):
        raise Unrecognised
    case.report(*(lost_members(array, BlockDevices()) for array in arrays))


def _judge_detail(case: Case, output: Output) -> None:
    arrays = parse_detail(output)
    if not (arrays or output.unparsed_lines):
        raise Unrecognised
    case.report(*(lost_members(array, BlockDevices()) for array in arrays))


CHECK = Check("software RAID", examine, r"raid|array|mdadm|mirror", emergency=True, rerun=False)
FORMATS = (
    Format(
        "/proc/mdstat", r"/proc/mdstat", r"^ *+(?:Personalities ?:|md\w+ ?: (?:(?:in)?active|broken) )", _judge_mdstat
    ),
    Format("mdadm --detail", r"^mdadm\b.* (?:-D|--detail)", r"^ *+Raid Level : ", _judge_detail),
)

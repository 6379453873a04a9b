"""Linux software RAID."""

import re
from dataclasses import replace

from triage.checks.engine import Case, Cause, Check, Format, Output, Reading, Unrecognised, lines_of, read_batched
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
    case.report(*(_lost_members(array, devices) for array in devices.arrays.values()))
    # Mirrors differ harmlessly wherever a page changed while it was being written.
    with_parity = [name for name, array in devices.arrays.items() if array.level in SPARE_PARITY]
    outputs = yield from read_batched("grep -H .", (f"/sys/block/{name}/md/mismatch_cnt" for name in with_parity))
    for counts in outputs:
        if not counts.ok:
            counts.mark_unanswered()
        case.report(*(_mismatch(line, counts) for line in lines_of(counts.seen)))


def _lost_members(array: Array, devices: BlockDevices) -> Finding | None:
    if not (array.failed or array.degraded or array.faulty):
        return None
    cause = Cause(evidence=array.evidence, detail=_described(array, devices))
    if array.failed:
        return RAID_FAILED.finding(array.name, cause, endangers=devices.endangered_by(array.name))
    rule = RAID_DEGRADED if array.degraded else RAID_FAILED_MEMBER
    return rule.finding(array.name, replace(cause, caused_by=drive_keys(map(drive_of, array.faulty))))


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
    return RAID_MISMATCH.finding(row["name"], cause)


def _report_pasted(case: Case, arrays: list[Array]) -> None:
    for array in arrays:
        case.report(_lost_members(array, BlockDevices()))
        if array.slots:
            slots = map(str, range(len(array.slots)))  # a mirror that was shrunk to one drive is whole, yet not mended
            case.shows(array.name, array.evidence, RAID_FAILED, RAID_DEGRADED, RAID_FAILED_MEMBER, measures=slots)


def _judge_mdstat(case: Case, output: Output) -> None:
    arrays = parse_mdstat(output)
    if not (arrays or output.unparsed_lines or "unused devices:" in output.stdout):
        raise Unrecognised
    _report_pasted(case, arrays)


def _judge_detail(case: Case, output: Output) -> None:
    arrays = parse_detail(output)
    if not (arrays or output.unparsed_lines):
        raise Unrecognised
    _report_pasted(case, arrays)


CHECK = Check("software RAID", examine, r"raid|array|mdadm|mirror", emergency=True, rerun=False)
FORMATS = (
    Format(
        "/proc/mdstat", r"/proc/mdstat", r"^ *+(?:Personalities ?:|md\w+ ?: (?:(?:in)?active|broken) )", _judge_mdstat
    ),
    Format("mdadm --detail", r"^mdadm\b.* (?:-D|--detail)", r"^ *+Raid Level : ", _judge_detail),
)

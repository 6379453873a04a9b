"""Linux software RAID."""

import re
from collections.abc import Iterable, Iterator

from triage.checks.base import Case, Check, Format, quote
from triage.checks.engine.thresholds import Thresholds
from triage.checks.hardware.layout import MDSTAT, Layout, drive_of, read_layout
from triage.checks.hardware.mdstat import Array, parse_detail, parse_mdstat
from triage.checks.hardware.rule import Rule, drive_keys
from triage.checks.reading import Reading, read
from triage.core.events import Read
from triage.core.models import Category, Finding, Impact

FAILED = Rule(
    "raid.failed",
    Impact.DATA_AT_RISK,
    "RAID array {} has failed",
    "Its data cannot be read in full, though it can often be recovered if nothing is written to the members.",
    "Save `mdadm --examine` of every member, check their cables and power, and assemble on copies or overlays.",
    "`mdadm --create`, `--zero-superblock`, or adding a disk.",
)
DEGRADED = Rule(
    "raid.degraded",
    Impact.REDUNDANCY_LOST,
    "RAID array {} is degraded",
    "It still serves its data, with less protection or none.",
    "Copy the data off or confirm the backup. Unless it is rebuilding, replace the lost drive, found by its serial.",
    "Pulling the wrong drive, or adding the bad one again.",
)
FAILED_MEMBER = Rule(
    "raid.failed_member",
    Impact.DEGRADED,
    "RAID array {} is whole, but still holds a failed drive",
    "A spare has taken its place, or it was a spare itself.",
    "Remove the failed drive, found by its serial, and add a new spare.",
    "Adding the bad drive again.",
)
MISMATCH = Rule(
    "raid.mismatch",
    Impact.FAILURE_IMMINENT,
    "The parity of RAID array {} does not match its data",
    "A rebuild would write wrong data there.",
    "Confirm the backup, and look for a bad drive, cable or memory module before any repair.",
    "A blind `repair`, which makes the parity agree with data that may be wrong.",
    Category.NEEDS_HUMAN,
)
_STRAY_MISMATCHES = 1024


def _judged(out: Read, arrays: Iterable[Array], layout: Layout) -> Iterator[Finding]:
    for array in arrays:
        evidence = quote(out, *array.lines)
        facts = [f"{array.slots.count('U')} of its {len(array.slots)} members are in sync."] if array.counted else []
        if array.faulty:
            facts.append(f"Failed: {', '.join(map(layout.label, array.faulty))}.")
        if array.failed:
            facts += [f"It is {array.state}."] if array.state != "active" else []
            yield FAILED.finding(array.name, evidence, " ".join(facts), endangers=layout.endangered_by(array.name))
        elif array.degraded or array.faulty:
            facts += [f"A rebuild is {array.rebuilt} done."] if array.rebuilt else []
            if layout.drives and not array.faulty:
                facts.append(f"Still in it: {', '.join(map(layout.label, array.members))}.")
            causes = drive_keys(map(drive_of, array.faulty))
            rule = DEGRADED if array.degraded else FAILED_MEMBER
            yield rule.finding(array.name, evidence, " ".join(facts), caused_by=causes)


def _examine(case: Case) -> Reading[None]:
    layout = yield from read_layout()
    if layout.in_container:
        return
    out = yield from read(MDSTAT)
    if not out.ok and "No such file" not in out.stderr:
        case.unchecked("software RAID", out, emergency=True)
    case.report(*_judged(out, layout.arrays.values(), layout))
    # Mirrors differ harmlessly wherever a page changed while it was being written.
    if parity := [name for name, array in layout.arrays.items() if array.level in ("raid4", "raid5", "raid6")]:
        counts = yield from read("grep -H . " + " ".join(f"/sys/block/{name}/md/mismatch_cnt" for name in parity))
        for found in re.finditer(r"(?m)^/sys/block/(\w+)/md/mismatch_cnt:(\d+)$", counts.stdout):
            if int(found[2]) > _STRAY_MISMATCHES:
                detail = f"The last check found {found[2]} sectors that differ."
                case.report(MISMATCH.finding(found[1], quote(counts, found[0]), detail))


def _judge_mdstat(out: Read, _: Thresholds) -> list[Finding] | None:
    arrays = parse_mdstat(out.stdout)
    findings = list(_judged(out, arrays, Layout()))
    cut_short = any(array.cut_short for array in arrays) or not (arrays or "unused devices:" in out.stdout)
    return None if cut_short and not findings else findings


def _judge_detail(out: Read, _: Thresholds) -> list[Finding] | None:
    arrays = parse_detail(out.stdout)
    return list(_judged(out, arrays, Layout())) if arrays else None


CHECK = Check("software RAID", _examine, r"raid|array|mdadm|mirror", emergency=True, rerun=False)
FORMATS = [
    Format(
        "/proc/mdstat", r"/proc/mdstat", r"^ *+(?:Personalities ?:|md\w+ ?: (?:(?:in)?active|broken) )", _judge_mdstat
    ),
    Format("mdadm --detail", r"^mdadm\b.* (?:-D|--detail)", r"^ *+Raid Level : ", _judge_detail),
]

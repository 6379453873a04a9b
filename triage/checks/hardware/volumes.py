"""What lies between drives and files: btrfs devices and chunks, LVM thin pools, and SAN paths."""

import json
import re
import shlex
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from triage.checks.base import Case, Check, Format, is_missing, quote
from triage.checks.engine.thresholds import Thresholds
from triage.checks.hardware.layout import Layout, drive_of, read_layout
from triage.checks.hardware.rule import Rule, drive_keys
from triage.checks.reading import Reading, read, together
from triage.core.events import Read
from triage.core.models import Category, Finding, Impact

BTRFS_ERRORS = Rule(
    "btrfs.device_errors",
    Impact.DEGRADED,
    "btrfs has counted errors on {}",
    "The counters last until they are reset, so the cause may already be gone.",
    "Copy the data off or confirm the backup. Scrub if the drive and cable are sound; if not, use `btrfs replace`.",
    "`btrfs check --repair`, or zeroing the counters as the cure.",
)
BTRFS_MISSING = Rule(
    "btrfs.device_missing",
    Impact.REDUNDANCY_LOST,
    "The btrfs filesystem {} has lost a device",
    "Whatever has no second copy cannot be read.",
    "Copy the data off, then reconnect the device or use `btrfs replace`.",
    "`btrfs check --repair`, or running degraded for long.",
)
BTRFS_DAMAGED = Rule(
    "btrfs.data_errors",
    Impact.DATA_AT_RISK,
    "The btrfs filesystem {} has data that it cannot repair",
    "No good copy of those blocks is left.",
    "Copy the data off, rule out the drive and the memory, then restore the files that the kernel log names.",
    "`btrfs check --repair`.",
)
BTRFS_CHUNKS = Rule(
    "btrfs.out_of_chunks",
    Impact.FAILURE_IMMINENT,
    "The btrfs filesystem {} has no room left for metadata",
    "Writes fail with 'No space left on device' even while df shows free space.",
    "Free or add some space, then run a filtered balance such as `btrfs balance start -dusage=10`.",
    "A full balance, which needs the very space that is missing.",
    Category.SOFTWARE_FIXABLE,
)
THIN_FULL = Rule(
    "lvm.thin_full",
    Impact.SERVICE_DOWN,
    "The thin pool {} is running out of space",
    "When it is full, writes to all its volumes stall or fail, though df still shows free space.",
    "Extend the pool with lvextend (--poolmetadatasize for metadata), fstrim its volumes, and review old snapshots.",
    "Growing a thin volume, or fsck while the pool is full.",
    Category.SOFTWARE_FIXABLE,
)
PARTIAL = Rule(
    "lvm.partial",
    Impact.DATA_AT_RISK,
    "Logical volume {} has lost a drive",
    "Whatever has no second copy cannot be read.",
    "Copy the data off, then use `pvs` to find the missing drive, and check its cable and power.",
    "`vgreduce --removemissing --force`, which deletes the volume.",
)
PATH_LOST = Rule(
    "san.path_lost",
    Impact.REDUNDANCY_LOST,
    "A path to the SAN is down ({})",
    "I/O depends on the paths that remain.",
    "Repair the fabric: the adapter, the cable, the switch port or the array's controller.",
    "Flushing a multipath map that is in use.",
    Category.NEEDS_HUMAN,
)

Judge = Callable[[Read, Thresholds], list[Finding] | None]
_COUNTER = re.compile(r"(?m)^ *+\[(?:/dev/)?([^\]\n]{1,200})\]\.(\w+)_errs\s++(\d+)$")
_JSON_COUNTER = re.compile(r'"device": ?"(?:/dev/)?([^"]++)"|"(\w{1,20})_errs": ?"?(\d+)"?')
_SIZE = r"([\d.]{1,20})([KMGTP]?)i?B?"
_LVS = "lvs --reportformat json -o vg_name,lv_name,lv_attr,data_percent,metadata_percent"
_PATH = re.compile(r"(?:\d+|#):[\d#]+:[\d#]+:[\d#]+ +(\S+) +[\d#]+:[\d#]+ +(\w+) +(\w+)")


def _btrfs_stats(out: Read, layout: Layout) -> list[Finding] | None:
    counters = [(it[1], it[2], int(it[3]), it[0]) for it in _COUNTER.finditer(out.stdout)]
    device = ""
    for found in _JSON_COUNTER.finditer(out.stdout):
        device = found[1] or device
        counters += [(device, found[2], int(found[3]), found[0])] if found[2] else []
    errors = defaultdict(list)
    for device, kind, count, line in counters:
        if count:
            errors[device].append((kind.removesuffix("_io"), count, line))
    findings = [
        BTRFS_ERRORS.finding(
            device,
            quote(out, *(line for *_, line in found)),
            f"By kind: {', '.join(f'{count:,} {kind}' for kind, count, _ in found)}.",
            culprit=layout.label(device),
            impact=Impact.FAILURE_IMMINENT if any(kind in ("write", "flush") for kind, *_ in found) else None,
            caused_by=drive_keys([drive_of(device)]),
        )
        for device, found in errors.items()
    ]
    return findings if counters else None


def _btrfs_subject(out: Read) -> str:
    return next((word for word in reversed(shlex.split(out.command)) if word.startswith("/")), "shown")


def _btrfs_scrub(out: Read, _: Thresholds) -> list[Finding] | None:
    for rule, kind, fate in (
        (BTRFS_DAMAGED, "uncorrectable", "could not repair"),
        (BTRFS_ERRORS, "corrected", "repaired"),
    ):
        if found := re.search(rf"(?i)\b{kind}(?: errors)?: ++([1-9]\d*)", out.stdout):
            return [rule.finding(_btrfs_subject(out), quote(out, found[0]), f"Blocks that a scrub {fate}: {found[1]}.")]
    return [] if re.search(r"no errors found| with 0 errors", out.stdout) else None


def _btrfs_usage(out: Read, _: Thresholds, *, sees_devices: bool = True) -> list[Finding] | None:
    def size(found: re.Match[str], group: int = 1) -> float:
        return float(found[group]) * 1024.0 ** " KMGTP".index(found[group + 1] or " ")

    mount = _btrfs_subject(out)
    missing = re.search(
        r"Device missing:\s++(?!0(?:\.00B)?\s)(\d\S*+)|Some devices missing|path \S{0,200} ?MISSING", out.stdout
    )
    total = re.search(rf"Device size:\s++{_SIZE}", out.stdout)
    # The tool calls a device missing when it cannot open its node. A filesystem that answers has not lost them all.
    unseen = set(re.findall(r"Total devices (\d+)", out.stdout)) == {"1"} or (
        missing and total and missing[1] == total[0].split()[-1]
    )
    findings = [BTRFS_MISSING.finding(mount, quote(out, missing[0]))] if missing and sees_devices and not unseen else []
    free = re.search(rf"Device unallocated:\s++{_SIZE}", out.stdout)
    metadata = re.search(rf"Metadata,\w+: Size:{_SIZE}, Used:{_SIZE}", out.stdout)
    if total and free and metadata:
        reserve = re.search(rf"Global reserve:\s++{_SIZE}", out.stdout)
        needed = size(metadata, 3) + (size(reserve) if reserve else 0)
        if size(free) < min(size(total) * 0.02, 2**30) and needed > size(metadata) * 0.95:
            detail = "Every chunk is allocated, and those for metadata are full."
            findings.append(BTRFS_CHUNKS.finding(mount, quote(out, free[0], metadata[0]), detail))
    return findings if findings or total or "Total devices" in out.stdout else None


def _logical_volumes(out: Read, limits: Thresholds) -> list[Finding] | None:
    rows = []
    for found in re.finditer(r'\{[^{}]*?"lv_attr"[^{}]*+\}', out.stdout):
        row = json.loads(found[0])
        percents = [row.get("data_percent"), row.get("metadata_percent")]
        rows.append((f"{row['vg_name']}/{row['lv_name']}", row["lv_attr"], list(filter(None, percents)), found[0]))
    for line in out.stdout.splitlines():
        words = line.split()
        if len(words) > 3 and re.fullmatch(r"[a-zA-Z-][wrR-][a-zA-Z-]{8}", words[2]):
            percents = [word for word in words[4:] if re.fullmatch(r"\d{1,3}[.,]\d\d", word)]
            rows.append((f"{words[1]}/{words[0].strip('[]')}", words[2], percents, line))
    findings = []
    for name, attributes, percents, line in rows:
        used = [float(str(percent).replace(",", ".")) for percent in percents[:2]]
        fullest = max(used, default=0)
        if attributes[8:9] == "p" and attributes[0] not in "iIe":  # its images would only repeat it
            impact = Impact.REDUNDANCY_LOST if attributes[0] in "rRmM" else None
            findings.append(PARTIAL.finding(name, quote(out, line), impact=impact))
        elif attributes.startswith("t") and fullest >= limits.disk_routine_percent:
            detail = " ".join(
                f"Its {what} is {it:g}% full." for what, it in zip(("data", "metadata"), used, strict=False)
            )
            impact = Impact.FAILURE_IMMINENT if fullest >= limits.disk_urgent_percent else Impact.DEGRADED
            findings.append(
                THIN_FULL.finding(name, quote(out, line), detail, impact=None if fullest >= 100 else impact)
            )
    return findings if rows or re.search(r'"lv": ?\[\s*+\]', out.stdout) else None


def _multipath(out: Read, _: Thresholds) -> list[Finding] | None:
    maps: dict[str, list[re.Match[str]]] = {}
    heads, name = {}, ""
    for line in (line.strip()[:300] for line in out.stdout.splitlines()):
        if head := re.match(r"(\S+) (?:\(\S+\) +)?dm-\d+ ", line):
            name = head[1]
            maps[name], heads[name] = [], line
        elif name and (path := _PATH.search(line)):
            maps[name].append(path)
    findings = []
    for name, paths in maps.items():
        down = [path for path in paths if path[2] == "failed" or path[3] in ("faulty", "shaky")]
        if down or not paths:
            detail = f"{len(paths) - len(down)} of its {len(paths)} paths work."
            detail += f" Down: {', '.join(path[1] for path in down)}." if down else ""
            impact = Impact.DATA_AT_RISK if down and len(down) == len(paths) else None
            findings.append(
                PATH_LOST.finding(name, quote(out, heads[name], *(it[0] for it in down)), detail, impact=impact)
            )
    return findings if maps else None


def _ask(case: Case, what: str, command: str, judge: Judge) -> Reading[None]:
    out = yield from read(command)
    if (findings := judge(out, case.thresholds)) is not None:
        case.report(*findings)
    elif not out.ok and (not is_missing(out) or command.startswith("btrfs")):  # a loaded driver may well be unused
        case.unchecked(what, out, package="btrfs-progs")


def _examine(case: Case) -> Reading[None]:
    layout = yield from read_layout()
    asks = []
    mounts = {source: mount for source, mount, kind in reversed(layout.mounts) if kind == "btrfs"}
    usage = partial(_btrfs_usage, sees_devices=not layout.in_container)
    for mount in mounts.values():
        path = shlex.quote(mount)
        asks.append(_ask(case, f"btrfs space on {mount}", f"btrfs filesystem usage {path}", usage))
        if not layout.in_container:
            command = f"btrfs device stats {path}"
            asks.append(_ask(case, f"btrfs devices of {mount}", command, lambda out, _: _btrfs_stats(out, layout)))
    if "dm_thin_pool" in layout.marks and not layout.in_container:
        asks.append(_ask(case, "thin pools", _LVS, _logical_volumes))
    if layout.multipaths and not layout.in_container:
        asks.append(_ask(case, "SAN paths", "multipath -ll", _multipath))
    yield from together(asks)


CHECK = Check("volumes", _examine, r"btrfs|lvm|thin|\bsan\b|multipath|iscsi|no space")
FORMATS = [
    Format("btrfs device stats", r"^btrfs\b.* dev\w* st", r"write_io_errs", lambda out, _: _btrfs_stats(out, Layout())),
    Format(
        "btrfs filesystem usage", r"^btrfs fi\w* (?:us|sh)", r"Device unallocated:|Total devices \d+ FS", _btrfs_usage
    ),
    Format("btrfs scrub", r"^btrfs scrub", r"^ *+(?:Error summary:|scrub status for )", _btrfs_scrub),
    Format("lvs", r"^lvs\b", r"^ *+LV ++VG ++Attr|\"lv_attr\"| twi-[a-zA-Z-]{6} ", _logical_volumes),
    Format("multipath -ll", r"^multipath\b", r"^size=\S+ features=", _multipath),
]

"""The mistakes in a line of fstab, and their corrections."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches

from triage.checks.engine import Cause, command
from triage.checks.facts.block_ids import Device, Devices, tag_of
from triage.checks.facts.fstab import COMMON_OPTIONS, FSTAB, OPTIONS, SOURCE, TYPE, Entry
from triage.checks.facts.mounts import IMAGES, KERNEL_VIEWS, Mount
from triage.checks.repairs import edits
from triage.checks.rulebook.disks import FSTAB_BROKEN
from triage.core.models import Finding, Impact, Verification
from triage.core.regex import Regex

_SIX_FIELDS = "Give it six fields: device, mount point, type, options, 0, and 0, 1 or 2. Write a space as \\040."
_ESSENTIAL = ("/", "/usr", "/etc", "/var", "/var/lib", "/boot", "/boot/efi", "/efi")
_FAMILIES = {"ext2": "ext", "ext3": "ext", "ext4": "ext", "xfs": "xfs", "btrfs": "btrfs", "vfat": "vfat"}
_COMMON_TYPES = ("ext4", "xfs", "btrfs", "tmpfs", "vfat", "swap", "nfs", "cifs", "none", "auto", "overlay")
_OTHER_TYPES = Regex(
    r"ext[23]|nfs4|(?!tmfs)[a-z]{1,2}fs|f2fs|ntfs.*|exfat|fat|smb.*|bind|fuse.*|devtmpfs|overlayfs|gfs2|hfs.*|ocfs2"
    r"|s3fs|sshfs|nilfs2|jffs2|ubifs|davfs|sw|.*,.*"
)
# Each filesystem has options of its own, so only a near miss of a common one counts as a mistake.
_OTHER_OPTIONS = Regex(
    r"(?:no)?(?:atime|diratime|relatime|lazytime|strictatime|auto|exec|suid|dev|discard|tail|uuid|quota|defrag)"
    r"|rbind|_rnetdev|[a-z]{1,4}size|[a-z]{1,3}mode|(?:usr|grp|prj|[ugp])j?quota|inode\d*|[Xx]-.*|setuid|mirrors?"
)


def broken(entry: Entry, cause: Cause, *, running: bool = True) -> Finding:
    impact, outlook = Impact.DEGRADED, "It will fail when it is next used."
    if entry.required and entry.type != "swap":
        impact = Impact.FAILURE_IMMINENT if running else Impact.SERVICE_DOWN
        outlook = "The next boot may stop in emergency mode, without SSH."
    advice = f"{cause.advice} Then check with `findmnt --verify`." if running else cause.advice
    cause = replace(cause, advice=advice, detail=f"The line is `{' '.join(entry.fields)}`. {outlook}")
    place = f"{FSTAB} line {entry.number}" if entry.number else f"A line of {FSTAB}"
    line = f"{place}, for {entry.subject},"
    return FSTAB_BROKEN.finding(entry.subject, cause.citing(*entry.evidence), impact=impact, line=line)


def mistake_in(entry: Entry, real: Device | Mount | None = None) -> Cause | None:
    """One that shows in its text, or beside the filesystem that it stands for."""
    return _malformed(entry) or _misspelt_type(entry) or _bad_option(entry) or _wrong_type(entry, real)


def _wrong_type(entry: Entry, filesystem: Device | Mount | None) -> Cause | None:
    if not filesystem or entry.is_bind:
        return None
    real = filesystem.type
    if entry.type not in _FAMILIES or real not in _FAMILIES or _is_of_type(entry, real):
        return None
    summary = f"it says {entry.type}, but the filesystem there is {real}"
    return _corrected(Cause(summary, filesystem.evidence, f"It should be `{real}`."), entry, entry.having(TYPE, real))


def unclaimed(devices: Devices, entries: Sequence[Entry]) -> list[Device]:
    """The filesystems that no line names."""
    claimed = {device.name for entry in entries if (device := devices.named(entry.source))}
    return [device for device in devices.all if device.by_uuid and device.name not in claimed]


def fitting(entry: Entry, devices: Sequence[Device]) -> list[Device]:
    return [device for device in devices if _is_of_type(entry, device.type)]


def nearly_named(entry: Entry, spare: Sequence[Device]) -> Device | None:
    """The only one whose UUID is nearly that in the line."""
    by_uuid = {device.by_uuid.lower(): device for device in fitting(entry, spare)}
    near = get_close_matches(tag_of(entry.source).lower()[:80], by_uuid, 2, 0.92)
    return by_uuid[near[0]] if len(near) == 1 else None


def source_is_gone(entry: Entry, meant: Device | None = None, spare: Sequence[Device] = ()) -> Cause:
    summary = f"it names {entry.source}, which does not exist"
    if meant:
        cause = Cause(summary, meant.evidence, f"The filesystem on {meant.name} has {meant.by_uuid or 'no UUID'}.")
        return _corrected(cause, entry, entry.having(SOURCE, meant.by_uuid)) if meant.by_uuid else cause
    advice = "Attach it, or correct or remove the line."
    if others := fitting(entry, spare)[:3]:
        advice += f" No line names {', '.join(f'{device.name} ({device.by_uuid})' for device in others)}."
    if entry.target in _ESSENTIAL:
        return Cause(summary, advice=f"{advice} The system needs {entry.target}, so `nofail` is no way out.")
    cause = Cause(summary, advice=f"{advice} Until then `nofail` lets the machine boot, without {entry.subject}.")
    return _corrected(cause, entry, entry.having(OPTIONS, ",".join([*entry.fields[OPTIONS:][:1], "nofail"])))


def _corrected(cause: Cause, entry: Entry, line: str) -> Cause:
    return cause.mended(
        f"Correct line {entry.number} of {FSTAB}",
        edits.substitute(entry.file, entry.number, entry.line, line),
        why=f"The line is broken: {cause.summary}. {cause.advice}",
        effect="The line will no longer fail at boot. Nothing is mounted or unmounted now.",
        verify=Verification(command=f"sed -n {entry.number}p {FSTAB} | grep -F -e {command(line)}"),
    )


def _is_of_type(entry: Entry, real: str) -> bool:
    return _FAMILIES.get(entry.type, entry.type) in ("auto", _FAMILIES.get(real, real))


def _malformed(entry: Entry) -> Cause | None:
    if len(entry.fields) < 3:
        return Cause("it has too few fields", advice=_SIX_FIELDS)
    if not all(re.fullmatch(r"-?\d+", field) for field in entry.fields[4:6]):
        joined = re.sub(r"\s?,\s+|\s,", ",", entry.line)
        if joined != entry.line and re.fullmatch(r"(?:\S+\s+){3}\S+(?:\s+\d){0,2}", joined):
            return _corrected(Cause("it has a space among its options", advice="Remove the space."), entry, joined)
        return Cause("it has a field too many", advice=_SIX_FIELDS)
    if entry.field(OPTIONS).isdigit():
        if entry.type.partition(",")[0] in COMMON_OPTIONS:
            return Cause("it has no filesystem type", advice=_SIX_FIELDS)
        line = entry.having(OPTIONS, f"defaults {entry.fields[OPTIONS]}")
        return _corrected(Cause("it has no options field", advice=_SIX_FIELDS), entry, line)
    if not entry.has_mount_point and entry.target not in ("none", "swap") and entry.type != "swap":
        return Cause(f"its mount point `{entry.target}` is not a full path", advice=_SIX_FIELDS)
    return None


def _misspelt_type(entry: Entry) -> Cause | None:
    exists = entry.type in IMAGES or entry.type in KERNEL_VIEWS or _OTHER_TYPES.fullmatch(entry.type)
    if exists or entry.is_bind or not (meant := _nearest(entry.type, _COMMON_TYPES, 0.75)):
        return None
    cause = Cause(f"it has the unknown type `{entry.type}`", advice=f"It should be `{meant}`.")
    return _corrected(cause, entry, entry.having(TYPE, meant))


def _bad_option(entry: Entry) -> Cause | None:
    if entry.type == "swap" or entry.type.startswith("fuse"):  # these pass over, or pass on, what they do not know
        return None
    for option in entry.options:
        name, equals, value = option.partition("=")
        summary = f"it has the invalid option `{option}`"
        if entry.type == "tmpfs" and name == "size" and not re.fullmatch(r"(?i)\d+[kmgtpe%]?", value):
            if not (size := re.fullmatch(r"(?i)(\d+[kmgt])i?b", value)):
                return Cause(summary, advice="Give a whole number, with k, m, g or %.")
            meant = f"size={size[1]}"
        elif not _OTHER_OPTIONS.fullmatch(name) and (right := _nearest(name, COMMON_OPTIONS, 0.82)):
            meant = right + equals + value
        else:
            continue
        options = ",".join(meant if other == option else other for other in entry.fields[OPTIONS].split(","))
        return _corrected(Cause(summary, advice=f"It should be `{meant}`."), entry, entry.having(OPTIONS, options))
    return None


def _nearest(word: str, known: Sequence[str], cutoff: float) -> str:
    if word in known or len(word) > 40:
        return ""
    swapped = [other for other in known if sorted(other) == sorted(word)]
    return next(iter(swapped or get_close_matches(word.lower(), known, 1, cutoff)), "")

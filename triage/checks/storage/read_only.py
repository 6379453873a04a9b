"""Filesystems that have become read-only, told apart from those that are meant to be."""

import posixpath
import re
import shlex
from collections.abc import Sequence

from triage.checks.base import Case, Format
from triage.checks.engine.thresholds import Thresholds
from triage.checks.reading import Reading
from triage.checks.storage.fstab import Entry
from triage.checks.system.files import is_plain, texts
from triage.checks.system.mount_table import Mount, parse_listing, parse_mountinfo
from triage.checks.system.wording import fault, repair
from triage.core.events import Read
from triage.core.models import Category, Evidence, Finding, Impact

_ON_DISK = {"ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "jfs", "vfat"}
_STOPPED = {"emergency_ro", "shutdown"}  # how newer kernels mark it
_IMMUTABLE = re.compile(r"/(?:usr|sysroot|boot|efi|nix|gnu|run|etc|oem|system|vendor|ostree)(?:/|$)")
_MEANT = re.compile(
    r"(?i)snap|(?<![a-z])(?:ro|iso|img|image|old|lower)(?![a-z])|read.?only|recover|rescue|evidence|verity"
)


def _is_forced(mount: Mount) -> bool:
    """An error makes the filesystem read-only and leaves its mounts as they were. `mount` changes both."""
    stopped = "ro" in mount.shared_options or not _STOPPED.isdisjoint(mount.shared_options)
    return mount.type in _ON_DISK and stopped and "rw" in mount.options


def read_only_mounts(case: Case, entries: Sequence[Entry], mounts: Sequence[Mount]) -> Reading[None]:
    listed = {it.target: it for it in entries}
    complained = re.search(r"(?i)read.?only|EROFS", case.symptom)
    seen = set()
    for mount in sorted(mounts, key=lambda it: len(it.target)):
        entry = listed.get(mount.target)
        if not mount.holds_data or mount.device in seen or (entry and "ro" in entry.options):
            continue
        evidence = (*mount.evidence, *(entry.evidence if entry else ()))
        by_design = _IMMUTABLE.match(mount.target) and ("rw" in mount.shared_options or not entry)
        if _is_forced(mount):
            seen.add(mount.device)
            case.report(_forced(mount, evidence))
        elif mount.read_only and not by_design and (entry or (complained and mount.type in {*_ON_DISK, "tmpfs"})):
            case.report((yield from _remounted(mount, evidence, listed=entry is not None)))


def _forced(mount: Mount, evidence: tuple[Evidence, ...]) -> Finding:
    finding = fault(
        f"fs.read_only:{mount.target}",
        f"{mount.target} ({mount.source}) has become read-only",
        "The kernel does this after an error in the filesystem or its device, to prevent more damage.",
        evidence,
        Impact.DATA_AT_RISK,
        category=Category.NEEDS_HUMAN,
        advice="Read the kernel log, check the device and copy the data off. Only then check it offline.",
        avoid="Do not `mount -o remount,rw`, or run fsck while it is mounted.",
    )
    return finding.model_copy(update={"endangers": (mount.target,)})


def _remounted(mount: Mount, evidence: tuple[Evidence, ...], *, listed: bool) -> Reading[Finding]:
    has_no_error = mount.type == "tmpfs" or "rw" in mount.shared_options
    if mount.type in _ON_DISK and not has_no_error:
        counter = f"/sys/fs/ext4/{posixpath.basename(mount.source)}/errors_count"
        errors = yield from texts(shlex.quote(counter))
        if errors.first(counter) != "0":
            return _forced(mount, evidence)
        evidence += errors.quote(counter)
    target = shlex.quote(mount.target)
    fix = repair(
        f"Make {mount.target} writable again",
        "A command made it read-only. No error of a device is behind it.",
        f"mount -o remount,{'bind,' * ('rw' in mount.shared_options)}rw {target}",
        effect=f"Writes to {mount.target} will succeed.",
        verify=f"findmnt -n -o OPTIONS -M {target} | grep '^rw'",
        undo="Make it read-only again.",
        undo_commands=[f"mount -o remount,bind,ro {target}"],
    )
    return fault(
        f"mount.read_only:{mount.target}",
        f"{mount.target} is mounted read-only" + ", though /etc/fstab says read-write" * listed,
        f"Every write there fails. {mount.source} shows no error, so it was probably mounted this way by a command.",
        evidence,
        Impact.SERVICE_DOWN,
        advice="Find out who did it and why, and read the kernel log, before you make it writable.",
        avoid="Do not make it writable while the kernel log shows errors for its device.",
        fix=fix if has_no_error and listed and not mount.remote and is_plain(mount.target) else None,
    )


def _judge(output: Read, _: Thresholds) -> list[Finding] | None:
    if "fstab" in output.command or re.search(r"\b(?:UUID|LABEL)=|\sdefaults\b", output.stdout):
        return None  # fstab looks like /proc/mounts, but its `ro` is a wish
    if not (mounts := parse_mountinfo(output) or parse_listing(output)):
        return None
    # Where the same device is writable elsewhere, only this view of it is read-only.
    settled = {it.device for it in mounts if not it.read_only and _STOPPED.isdisjoint(it.shared_options)}
    findings = []
    for mount in sorted(mounts, key=lambda it: len(it.target)):
        if mount.type in _ON_DISK and mount.holds_data and mount.device not in settled and _looks_forced(mount):
            settled.add(mount.device)
            findings.append(_forced(mount, mount.evidence))
    return findings


def _looks_forced(mount: Mount) -> bool:
    """With no fstab to compare, the place and the options must tell."""
    if _is_forced(mount):
        return True
    if _MEANT.search(f"{mount.source} {mount.target}") or _IMMUTABLE.match(mount.target):
        return False
    if not {"norecovery", "noload"}.isdisjoint(mount.shared_options) or mount.source.startswith("/dev/loop"):
        return False
    visitor = mount.type == "vfat" or re.match(r"/(?:mnt|media)\b|.*(?:archive|backup)", mount.target)
    return not visitor or (mount.type != "vfat" and "errors=remount-ro" in mount.shared_options)


FORMAT = Format(
    "mount",
    r"^(?:mount|findmnt)\b|/proc/(?:\w+/)?mount|/etc/mtab",
    r"^\S++ on /.* type \S++ \(r[ow]\b|^\S++ /\S*+ \S++ r[ow]\b\S*+ 0 0$|^TARGET ++SOURCE ++FSTYPE ++OPTIONS"
    r"|^\d++ \d++ \d++:\d++ /",
    _judge,
)

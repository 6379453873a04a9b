"""Filesystems that have become read-only, told apart from those that are meant to be."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from triage.checks.engine import Case, Cause, Fact, Format, Output, Reading, Unrecognised, command, separately
from triage.checks.facts.fstab import FSTAB, Entry
from triage.checks.facts.mounts import Mount, Mounts, one_per_filesystem, parse_mounts
from triage.checks.facts.paths import is_nameable
from triage.checks.facts.texts import grep_files
from triage.checks.rulebook.disks import FS_READ_ONLY, MOUNT_READ_ONLY
from triage.core.models import Finding, Verification
from triage.core.regex import Regex

_ON_DISK = {"ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "jfs", "vfat"}
_STOPPED = {"emergency_ro", "shutdown"}  # how newer kernels mark it
_IMMUTABLE = Regex(r"/(?:usr|sysroot|boot|efi|nix|gnu|run|etc|oem|system|vendor|ostree)(?:/|$)")
_MEANT = Regex(r"(?i)snap|(?<![a-z])(?:ro|iso|img|image|old|lower)(?![a-z])|read.?only|recover|rescue|evidence|verity")


def forced_read_only(entries: Sequence[Entry], mounts: Mounts) -> Iterator[Finding]:
    meant = {entry.target for entry in entries if "ro" in entry.options}
    forced = [mount for mount in mounts.values() if _is_forced(mount) and mount.target not in meant]
    return map(_stopped, one_per_filesystem(forced))


def left_read_only(case: Case, entries: Sequence[Entry], table: Fact[Mounts]) -> Reading[None]:
    listed = {entry.target: entry for entry in entries}
    complained = re.search(r"(?i)read.?only|EROFS", case.symptom)
    forced = {mount.device for mount in table.whole.values() if _is_forced(mount)}
    readings = []
    for target, mount in table.whole.items():
        if not mount.read_only or not mount.holds_data or mount.device in forced:
            continue
        is_immutable = bool(_IMMUTABLE.match(target))
        if entry := listed.get(target):
            is_meant = "ro" in entry.options or (is_immutable and "rw" in mount.shared_options)
        else:
            is_meant = not complained or is_immutable or mount.type not in {*_ON_DISK, "tmpfs"}
        if not is_meant:
            readings.append(_remounted(case, mount, entry))
    yield from separately(readings)


def _is_forced(mount: Mount) -> bool:
    """An error makes the filesystem read-only and leaves its mounts as they were. `mount` changes both."""
    stopped = "ro" in mount.shared_options or not _STOPPED.isdisjoint(mount.shared_options)
    return mount.type in _ON_DISK and stopped and "rw" in mount.options


def _stopped(mount: Mount) -> Finding:
    cause, culprit = Cause(evidence=mount.evidence), f"{mount.target} ({mount.source})"
    return FS_READ_ONLY.finding(mount.target, cause, endangers=[mount.target], name=culprit)


def _remounted(case: Case, mount: Mount, entry: Entry | None) -> Reading[None]:
    cause = Cause(evidence=mount.evidence)
    if entry:
        cause = Cause(f"{FSTAB} says read-write", (*mount.evidence, *entry.evidence))
    only_this_view = "rw" in mount.shared_options
    if mount.type in _ON_DISK and not only_this_view:
        counter = f"/sys/fs/ext4/{posixpath.basename(mount.source)}/errors_count"
        errors = yield from grep_files([counter])
        if errors.first(counter) != "0":
            case.report(_stopped(mount))
            return
        cause = cause.citing(*errors.quote(counter))
    elif entry and (only_this_view or mount.type == "tmpfs") and not mount.remote and is_nameable(mount.target):
        target = command(mount.target)
        cause = cause.mended(
            f"Make {mount.target} writable again",
            f"mount -o remount,{'bind,rw' if only_this_view else 'rw'} {target}",
            why="A command made it read-only. No error of a device is behind it.",
            effect=f"Writes to {mount.target} will succeed.",
            verify=Verification(command=f"findmnt -n -o OPTIONS -M {target} | grep '^rw'"),
            undo="Make it read-only again.",
            undo_commands=[f"mount -o remount,bind,ro {target}"],
        )
    case.report(MOUNT_READ_ONLY.finding(mount.target, cause, source=mount.source))


def _judge_listing(case: Case, output: Output) -> None:
    if "fstab" in output.command or re.search(r"\b(?:UUID|LABEL)=|\sdefaults\b", output.stdout):
        raise Unrecognised  # fstab looks like /proc/mounts, but its `ro` is a wish
    if not (mounts := parse_mounts(output).seen.values()):
        raise Unrecognised
    # Where the same device is writable elsewhere, only this view of it is read-only.
    writable = {mount.device for mount in mounts if not mount.read_only and _STOPPED.isdisjoint(mount.shared_options)}
    forced = [mount for mount in mounts if mount.device not in writable and _looks_forced(mount)]
    case.report(*map(_stopped, one_per_filesystem(forced)))
    for mount in mounts:
        if "rw" in mount.options and not mount.read_only:
            case.shows(mount.target, mount.evidence, FS_READ_ONLY, device=mount.source)


def _looks_forced(mount: Mount) -> bool:
    """With no fstab to compare, the place and the options must tell."""
    if _is_forced(mount):
        return True
    if mount.type not in _ON_DISK or mount.type == "vfat" or mount.source.startswith("/dev/loop"):
        return False
    if _MEANT.search(f"{mount.source} {mount.target}") or _IMMUTABLE.match(mount.target):
        return False
    if not {"norecovery", "noload"}.isdisjoint(mount.shared_options):
        return False
    is_a_visitor = re.match(r"/(?:mnt|media)\b|.*(?:archive|backup)", mount.target)
    return not is_a_visitor or "errors=remount-ro" in mount.shared_options


FORMAT = Format(
    "mount",
    r"^(?:mount|findmnt)\b|/proc/(?:\w+/)?mount|/etc/mtab",
    r"^[> ]*+(?:(?://.{1,200}?|\S++) on /.* type \S++ \(r[ow]\b|\S++ /\S*+ \S++ r[ow]\b\S*+ 0 0$"
    r"|TARGET ++SOURCE ++FSTYPE|\d++ \d++ \d++:\d++ /|/dev/\S++ on /)",
    _judge_listing,
)

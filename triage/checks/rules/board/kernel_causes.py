"""Makes a finding of each trouble in the kernel log, and says which other trouble would explain it."""

import re
from collections.abc import Iterable, Sequence

from triage.checks.engine import Rule
from triage.checks.facts.block_devices import BlockDevices, drive_of
from triage.checks.facts.log import Line, Log
from triage.checks.rulebook.arrays import LVM_THIN_FULL, RAID_CONTROLLER_FAULT, RAID_DEGRADED, RAID_FAILED, ZFS_DOWN
from triage.checks.rulebook.board import (
    BOARD_MACHINE_CHECK,
    BOARD_OVERHEATED,
    BOARD_PCIE_CORRECTED,
    BOARD_PCIE_UNCORRECTED,
    BOARD_THROTTLED,
    MEMORY_CORRECTED,
    MEMORY_UNCORRECTED,
)
from triage.checks.rulebook.disks import FS_READ_ONLY
from triage.checks.rulebook.drives import DISK_IO_ERRORS, DISK_OFFLINE, DISK_UNREADABLE, FOLDING_ORDER, drive_keys
from triage.checks.rulebook.kernel import (
    FS_CORRUPT,
    FS_MOUNT_FAILED,
    FS_NEEDS_CHECK,
    KERNEL_HUNG_TASK,
    KERNEL_LOCKUP,
    KERNEL_OOPS,
    KERNEL_SEGFAULTS,
    KERNEL_WARNING,
    MEMORY_ALLOCATION_FAILED,
    MEMORY_OOM_KILL,
    NFS_NOT_RESPONDING,
)
from triage.checks.rulebook.network import NET_CARD_HUNG, NET_LINK_FLAPPING
from triage.checks.signs.matching import Event, Trouble, troubles_in
from triage.checks.signs.sign import DAY
from triage.core.models import Finding, Impact
from triage.core.text import size_in_words

_STACKED = ("dm-", "md")  # devices that are built on others
# For each rule, those that would explain it, whatever their subject.
_EXPLAINED_BY = {
    BOARD_MACHINE_CHECK: (MEMORY_UNCORRECTED,),
    MEMORY_CORRECTED: (MEMORY_UNCORRECTED, BOARD_MACHINE_CHECK),
    BOARD_PCIE_CORRECTED: (BOARD_PCIE_UNCORRECTED,),
    BOARD_THROTTLED: (BOARD_OVERHEATED,),
    KERNEL_HUNG_TASK: (NFS_NOT_RESPONDING, DISK_OFFLINE, DISK_UNREADABLE, ZFS_DOWN, LVM_THIN_FULL, KERNEL_OOPS),
    KERNEL_LOCKUP: (KERNEL_OOPS,),
    KERNEL_WARNING: (KERNEL_OOPS, KERNEL_LOCKUP, FS_READ_ONLY),
    KERNEL_OOPS: (MEMORY_UNCORRECTED, BOARD_MACHINE_CHECK),
    KERNEL_SEGFAULTS: (MEMORY_UNCORRECTED,),
    MEMORY_ALLOCATION_FAILED: (MEMORY_OOM_KILL,),
    NET_LINK_FLAPPING: (NET_CARD_HUNG,),
}
# For each of a filesystem's rules, those into which it folds.
_GRAVER_FOR_A_FILESYSTEM = {
    FS_READ_ONLY: (),
    FS_CORRUPT: (FS_READ_ONLY,),
    FS_NEEDS_CHECK: (FS_READ_ONLY, FS_CORRUPT),
    FS_MOUNT_FAILED: (FS_READ_ONLY, FS_CORRUPT),
}
_WAITS = {
    "an NFS server": r"\b(?:nfs|rpc)_\w+\+0x",
    "a disk": r"\b(?:io_schedule|jbd2_|xlog_|blk_mq_|md_write_start|wait_on_page|txg_wait)\w*\+0x",
    "a lock in the kernel": r"(?:mutex_lock|rwsem_down)[\w.]*\+0x",
}


class _Suspects:
    """What else has gone wrong in the same log."""

    def __init__(self, log: Log, troubles: Sequence[Trouble], devices: BlockDevices) -> None:
        self._devices = devices
        # Of each rule's subjects: a real device before one that is built on others, and then the last to appear.
        ranked = sorted(troubles, key=lambda trouble: (not trouble.subject.startswith(_STACKED), trouble.last.position))
        self._likeliest = {trouble.rule: trouble.subject for trouble in ranked}
        arrays_carried_on = RAID_FAILED not in self._likeliest and FS_READ_ONLY not in self._likeliest
        self.absorbed_drives = _dropped_by_arrays(log.lines if arrays_carried_on else ())

    def likeliest(self, rules: Iterable[Rule]) -> list[str]:
        return [rule.on(self._likeliest[rule]) for rule in rules if rule in self._likeliest]

    def beneath(self, device: str) -> list[str]:
        parts = self._devices.beneath(device)
        keys = [*map(RAID_FAILED.on, parts), *drive_keys(sorted(parts, key=lambda part: part == device))]
        if device.startswith(_STACKED) and not self._devices.mounts:  # a paste does not say what lies beneath
            return self.likeliest((LVM_THIN_FULL, RAID_FAILED, DISK_UNREADABLE, DISK_OFFLINE, DISK_IO_ERRORS)) + keys
        return keys


def findings_in(log: Log, events: Sequence[Event], devices: BlockDevices) -> list[Finding | None]:
    troubles = troubles_in(log, events)
    suspects = _Suspects(log, troubles, devices)
    return [_finding(trouble, suspects, devices) for trouble in troubles]


def _finding(trouble: Trouble, suspects: _Suspects, devices: BlockDevices) -> Finding | None:
    if trouble.rule in FOLDING_ORDER:
        return _failing_drive(trouble, suspects, devices)
    if trouble.rule in _GRAVER_FOR_A_FILESYSTEM:
        return _damaged_filesystem(trouble, suspects, devices)
    caused_by = suspects.likeliest(_EXPLAINED_BY.get(trouble.rule, ()))
    if trouble.rule in (RAID_FAILED, RAID_DEGRADED, RAID_CONTROLLER_FAULT):
        cause = trouble.cause(caused_by=_behind_the_array(trouble, suspects))
    elif trouble.rule is MEMORY_OOM_KILL:
        cause = trouble.cause(f"{_whose_memory(trouble)} {_size_of_the_victim(trouble)}".strip(), caused_by)
    elif trouble.rule is KERNEL_HUNG_TASK:
        cause = trouble.cause(_what_it_waits_for(trouble), caused_by)
    else:
        cause = trouble.cause(caused_by=caused_by)
    return trouble.rule.finding(trouble.subject, cause, impact=trouble.impact)


def _failing_drive(trouble: Trouble, suspects: _Suspects, devices: BlockDevices) -> Finding:
    drive, impact = trouble.subject, trouble.impact
    caused_by = drive_keys([drive], before=trouble.rule)
    if drive.startswith(_STACKED):
        caused_by += suspects.beneath(drive)
    endangered = []
    if impact is Impact.DATA_AT_RISK:
        endangered = devices.endangered_by(drive)
        if drive in suspects.absorbed_drives and not endangered and trouble.rule is not DISK_UNREADABLE:
            impact = Impact.REDUNDANCY_LOST
    cause = trouble.cause(caused_by=caused_by)
    return trouble.rule.finding(drive, cause, impact=impact, endangers=endangered, name=devices.label(drive))


def _damaged_filesystem(trouble: Trouble, suspects: _Suspects, devices: BlockDevices) -> Finding | None:
    device = trouble.subject
    mounts = devices.mounted_from(device)
    if devices.knows_all_mounts and not mounts and trouble.last.line.age > DAY:
        return None  # it has long been unmounted
    subject, name = (mounts[0], f"{mounts[0]} ({device})") if mounts else (device, device)
    caused_by = [rule.on(subject) for rule in _GRAVER_FOR_A_FILESYSTEM[trouble.rule]]
    endangered = []
    if trouble.impact is Impact.DATA_AT_RISK:
        caused_by, endangered = suspects.beneath(device) + caused_by, mounts
    cause = trouble.cause(caused_by=caused_by)
    return trouble.rule.finding(subject, cause, impact=trouble.impact, endangers=endangered, name=name)


def _behind_the_array(trouble: Trouble, suspects: _Suspects) -> list[str]:
    """The drives that its own lines name, or else the last that any array dropped."""
    graver = [RAID_FAILED.on(trouble.subject)] if trouble.rule is RAID_DEGRADED else []
    if not suspects.absorbed_drives:
        return graver
    own = _dropped_by_arrays(event.line for event in trouble.events)
    return drive_keys(own or [next(reversed(suspects.absorbed_drives))]) + graver


def _dropped_by_arrays(lines: Iterable[Line]) -> dict[str, None]:
    failures = (re.search(r"Disk failure on (\w+)", line.message) for line in lines)
    return dict.fromkeys(drive_of(failure[1]) for failure in failures if failure)


def _whose_memory(kill: Trouble) -> str:
    report = "\n".join(kill.log.around(kill.last.position, before=3))
    if not re.search("Memory cgroup out of memory|CONSTRAINT_MEMCG|as a result of limit", report):
        return "The whole machine ran out of memory."
    group = re.search(r"(?:oom_memcg=|limit of )([^\s,]+)", report)
    return f"It reached the memory limit of {group[1] if group else 'its cgroup'}; the machine may have plenty."


def _size_of_the_victim(kill: Trouble) -> str:
    held = re.search(r"anon-rss:(\d{1,15})kB", kill.last.line.message)
    return f"It held {size_in_words(int(held[1]) * 1024)}." if held else ""


def _what_it_waits_for(task: Trouble) -> str:
    stack = "\n".join(task.log.around(task.last.position, after=29))
    for awaited, frames in _WAITS.items():
        if re.search(frames, stack):
            return f"Its stack shows it waiting for {awaited}."
    return ""

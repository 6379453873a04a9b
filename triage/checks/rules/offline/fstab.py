"""Compares fstab with the devices that are really there."""

import re
from collections.abc import Collection, Sequence

from triage.checks.engine import Case, Check, Reading, gather, read
from triage.checks.facts.block_ids import Device, tag_of
from triage.checks.facts.files import absent
from triage.checks.facts.fstab import FSTAB, Entry, fstab
from triage.checks.facts.mounts import REMOTE
from triage.checks.repairs.fstab_lines import broken, fitting, mistake_in, nearly_named, source_is_gone, unclaimed
from triage.checks.rules.offline.disks import Disks, visible_disks


def examine(case: Case) -> Reading[None]:
    listed, disks = yield from gather(fstab(), visible_disks(case))
    if not all(output.ok for output in listed.sources):
        case.unchecked("fstab", f"there is no {FSTAB}. If the system had one, restore it from a backup.")
    sought = []
    for entry in disks.system.entries:
        device = disks.devices.named(entry.source)
        if cause := mistake_in(entry, device if tag_of(entry.source) else None):  # a path may name another disk here
            case.report(broken(entry, cause, running=False))
        elif entry.required and _is_local(entry) and not device:
            sought.append(entry)
    in_sight = [entry for entry in sought if not disks.system.hides(case, _name(entry), entry.source)]
    yield from _without_source(case, in_sight, disks)


def _without_source(case: Case, sought: Sequence[Entry], disks: Disks) -> Reading[None]:
    gone = yield from absent(entry.source for entry in sought if not tag_of(entry.source))
    encrypted = set((yield from read("cut -d '#' -f 1 /etc/crypttab")).stdout.split()) if gone else set()
    spare = unclaimed(disks.devices, disks.system.entries)
    for entry in sought:
        if tag_of(entry.source):
            # What the operator has mounted in its place was meant, or else the only device with nearly that UUID.
            meant = disks.mounted_at(entry.target) or nearly_named(entry, spare)
            doubt = disks.blind if meant else disks.doubt(entry.source, entry.target)
        elif entry.source in gone:
            meant, doubt = None, _doubt_about_path(entry, disks, spare, encrypted)
        else:
            continue
        if doubt:
            case.unchecked(_name(entry), doubt)
        else:
            case.report(broken(entry, source_is_gone(entry, meant, spare), running=False))


def _name(entry: Entry) -> str:
    return f"{entry.source}, for {entry.subject}"


def _is_local(entry: Entry) -> bool:
    if entry.is_bind:  # what lies in these appears only once the system runs
        return bool(re.match(r"/(?!(?:proc|sys|dev|run|tmp)(?:/|$))", entry.source))
    if REMOTE.fullmatch(entry.type) or "_netdev" in entry.options or entry.is_virtual:
        return False
    made_at_boot = re.match(r"//|/dev/(?:root$|zram|zvol/|drbd|nbd|rbd)", entry.source)
    return bool(tag_of(entry.source)) or (entry.source.startswith("/") and not made_at_boot)


def _doubt_about_path(entry: Entry, disks: Disks, spare: Sequence[Device], encrypted: Collection[str]) -> str:
    if not entry.source.startswith("/dev/"):
        return ""
    if entry.source.removeprefix("/dev/mapper/") in encrypted:
        return "/etc/crypttab makes it at boot. Unlock it under that name to have it checked."
    root = disks.mounted_at("/")
    others = [device for device in fitting(entry, spare) if device != root]
    if others and re.match(r"/dev/(?:[shv]d|xvd|nvme|mmcblk|md)", entry.source):
        return f"a live system may name devices differently, and it could be {others[0].name}. Compare with blkid."
    return disks.doubt(entry.source, entry.target)


CHECK = Check("fstab", examine, r"mount|fstab|boot|emergency|uuid")

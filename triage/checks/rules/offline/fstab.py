"""Compares fstab with the devices that are really there."""

import re
from collections.abc import Collection, Sequence

from triage.checks.engine import Case, Check, Reading, gather, read
from triage.checks.facts.block_ids import Device, tag_of
from triage.checks.facts.files import absent
from triage.checks.facts.fstab import FSTAB, Entry, fstab
from triage.checks.facts.mounts import REMOTE
from triage.checks.repairs import fstab_lines
from triage.checks.rules.offline.disks import Disks, visible_disks
from triage.checks.rules.offline.layout import Layout, layout


def examine(case: Case) -> Reading[None]:
    listed, system, disks = yield from gather(fstab(), layout(case), visible_disks(case))
    if not all(output.ok for output in listed.sources):
        case.unchecked("fstab", f"there is no {FSTAB}. If the system had one, restore it from a backup.")
    sought = []
    for entry in system.entries:
        cause, device = fstab_lines.mistake_in(entry), disks.devices.named(entry.source)
        if not cause and device and tag_of(entry.source):
            cause = fstab_lines.wrong_type(entry, device.type, device.evidence)
        if cause:
            case.report(fstab_lines.broken(entry, cause, running=False))
        elif entry.required and _is_local(entry) and not device and not system.hides(case, _name(entry), entry.source):
            sought.append(entry)
    gone = yield from absent(entry.source for entry in sought if not tag_of(entry.source))
    encrypted = set((yield from read("cut -d '#' -f 1 /etc/crypttab")).stdout.split()) if gone else set()
    spare = fstab_lines.unclaimed(disks.devices, system.entries)
    for entry in sought:
        if tag_of(entry.source):
            _lost_tag(case, entry, system, disks, spare)
        elif entry.source in gone:
            _report(case, entry, _doubt_about_path(entry, system, disks, spare, encrypted), None, spare)


def _name(entry: Entry) -> str:
    return f"{entry.source}, for {entry.subject}"


def _is_local(entry: Entry) -> bool:
    if entry.is_bind:  # what lies in these appears only once the system runs
        return bool(re.match(r"/(?!(?:proc|sys|dev|run|tmp)(?:/|$))", entry.source))
    if REMOTE.fullmatch(entry.type) or "_netdev" in entry.options or entry.is_virtual:
        return False
    made_at_boot = re.match(r"//|/dev/(?:root$|zram|zvol/|drbd|nbd|rbd)", entry.source)
    return bool(tag_of(entry.source)) or (entry.source.startswith("/") and not made_at_boot)


def _lost_tag(case: Case, entry: Entry, system: Layout, disks: Disks, spare: Sequence[Device]) -> None:
    """What the operator has mounted in its place was meant, or else the only device with nearly that UUID."""
    meant = disks.devices.under(system.mounts.get(entry.target)) or fstab_lines.nearly_named(entry, spare)
    _report(case, entry, disks.blind if meant else disks.doubt(entry.source, entry.target, system), meant, spare)


def _doubt_about_path(
    entry: Entry, system: Layout, disks: Disks, spare: Sequence[Device], encrypted: Collection[str]
) -> str:
    if not entry.source.startswith("/dev/"):
        return ""
    if entry.source.removeprefix("/dev/mapper/") in encrypted:
        return "/etc/crypttab makes it at boot. Unlock it under that name to have it checked."
    root = disks.devices.under(system.mounts.get("/"))
    others = [device for device in fstab_lines.fitting(entry, spare) if device != root]
    if others and re.match(r"/dev/(?:[shv]d|xvd|nvme|mmcblk|md)", entry.source):
        return f"a live system may name devices differently, and it could be {others[0].name}. Compare with blkid."
    return disks.doubt(entry.source, entry.target, system)


def _report(case: Case, entry: Entry, doubt: str, meant: Device | None, spare: Sequence[Device]) -> None:
    if doubt:
        case.unchecked(_name(entry), doubt)
    else:
        case.report(fstab_lines.broken(entry, fstab_lines.source_is_gone(entry, meant, spare), running=False))


CHECK = Check("fstab", examine, r"mount|fstab|boot|emergency|uuid")

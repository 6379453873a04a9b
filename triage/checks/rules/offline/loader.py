"""Boot menu entries that name a kernel, an initramfs or a root filesystem that is not there."""

import posixpath
from collections.abc import Mapping
from dataclasses import replace

from triage.checks.engine import Case, Cause, Check, Reading, gather
from triage.checks.facts.block_ids import tag_of
from triage.checks.facts.boot_menu import MenuEntry, boot_menu
from triage.checks.facts.files import absent
from triage.checks.rulebook.boot import BOOT_ENTRY, BOOT_INITRAMFS, BOOT_ROOT
from triage.checks.rules.offline.disks import Disks, visible_disks
from triage.core.models import Evidence, Finding, Impact

_NAME = "boot loader"


def examine(case: Case) -> Reading[None]:
    disks, menu = yield from gather(visible_disks(case), boot_menu())
    if disks.system.hides(case, _NAME, "/boot") or (not menu and disks.system.hides(case, _NAME, "/boot/efi", "/efi")):
        return
    if not menu:
        case.unchecked(_NAME, "no GRUB or BLS entry can be read in /boot. Mount it, or look at the menu yourself.")
    places = [place for entry in menu for path in (entry.kernel, *entry.initrds) for place in entry.places(path)]
    gone = yield from absent(places)
    lost = {root for root in dict.fromkeys(entry.root for entry in menu) if _is_lost(case, root, disks)}
    for entry in menu:  # findings with one key are joined later
        impact = Impact.SERVICE_DOWN if entry is menu[0] else Impact.DEGRADED
        rank = "the first, and so the usual default" if entry is menu[0] else "not the first"
        cause = Cause(detail=f"That entry cannot boot. It is {rank}.")
        case.report(_missing_file(entry, gone, cause, impact))
        if entry.root in lost:
            case.report(_missing_root(entry, disks, cause, impact))


def _is_lost(case: Case, root: str, disks: Disks) -> bool:
    if not root or disks.devices.named(root):
        return False
    doubt = disks.doubt(root, "/")
    if not tag_of(root) or "$" in root or "/PARTNROFF=" in root:
        doubt = "it can be resolved only at boot. Compare it with blkid."
    elif any(entry.target == "/" and disks.devices.named(entry.source) for entry in disks.system.entries):
        doubt = disks.blind  # the system's disk is here, even if it is not what is mounted
    if doubt:
        case.unchecked(f"the boot menu's root={root}", doubt)
    return not doubt


def _missing_file(
    entry: MenuEntry, gone: Mapping[str, tuple[Evidence, ...]], cause: Cause, impact: Impact
) -> Finding | None:
    for path in (entry.kernel, *entry.initrds):
        if (places := entry.places(path)) and all(place in gone for place in places):
            kind, cause = "kernel", cause.citing(*entry.evidence[path], *gone[places[0]])
            if path != entry.kernel:
                kind, cause = "initramfs", replace(cause, caused_by=[BOOT_INITRAMFS.on(entry.version)])
            name, mend = posixpath.basename(path), _to_mend(entry)
            return BOOT_ENTRY.finding(name, cause, impact=impact, file=entry.file, kind=kind, path=path, mend=mend)
    return None


def _missing_root(entry: MenuEntry, disks: Disks, cause: Cause, impact: Impact) -> Finding:
    where = ""
    if (real := disks.mounted_at("/")) and real.by_uuid:
        cause, where = cause.citing(*real.evidence), f"The system is on {real.name}, with {real.by_uuid}. "
    cause = cause.citing(*entry.evidence[entry.root])
    return BOOT_ROOT.finding(entry.root, cause, impact=impact, file=entry.file, real_root=where, mend=_to_mend(entry))


def _to_mend(entry: MenuEntry) -> str:
    if not entry.is_grub:
        return f"correct {entry.file}"
    return f"run `{'grub2' if '/grub2/' in entry.file else 'grub'}-mkconfig -o {entry.file}` in the system or a chroot"


CHECK = Check(_NAME, examine, r"boot|grub|kernel|initr|root")

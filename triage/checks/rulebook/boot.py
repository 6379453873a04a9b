"""Booting

On a running machine, only `boot.initramfs` applies. The other rules read a system that is mounted and not running, as
with `triage run --local --root DIR`. There `fstab.broken`, `disk.full`, `disk.inodes` and `packages.interrupted` apply
too, and `unit.failed` is a routine finding about a service that failed in the last boot and did not start again. The
hardware rules look at the live system.

On a mounted system these are reported as not checked, and never as healthy or as a fault:

- whatever lies on a filesystem that fstab lists and that is not mounted;
- a device that may be inside a locked or inactive volume, or that the live system may name differently;
- the root device and its space, when `DIR` is a plain folder;
- devices, when Triage is not run as root;
- a system with no kernel, boot menu, stored journal, or dpkg or pacman database to read;
- failed services beyond the first 100, and all but the last 20,000 mounts and failures in the journal.
"""

from triage.checks.engine import Rule
from triage.core.models import Category, Impact

_AVOID_WITH_MENU = "Do not reinstall the boot loader or repartition for this."
_AVOID_WITH_MOUNTS = "Do not format a disk, or run fsck on one that is mounted or failing."

BOOT_INITRAMFS = Rule(
    "boot.initramfs",
    Impact.FAILURE_IMMINENT,
    fires_when="The newest kernel's initramfs is missing, or under a tenth of the size of the others. "
    "On a mounted system the older kernels are judged too, as routine.",
    fix="On a mounted system, build it, if the modules are there and /boot has room.",
    title="The {age} kernel, {subject}, may not boot",
    meaning="Without a whole initramfs it will probably fail to find the root filesystem.",
    advice="See that /boot has room. {run} and update the boot menu.",
    avoid="Do not remove a kernel that still boots, or reboot a running machine until this is mended.",
)
BOOT_ENTRY = Rule(
    "boot.entry",
    Impact.SERVICE_DOWN,
    category=Category.NEEDS_HUMAN,
    fires_when="A GRUB or BLS entry names a kernel or an initramfs that is gone. It is routine unless it is the first.",
    title="{file} names the {kind} {path}, which does not exist",
    advice="Choose another entry at boot, or reinstall that kernel's package. Then {mend}.",
    avoid=_AVOID_WITH_MENU,
)
BOOT_ROOT = Rule(
    "boot.root",
    Impact.SERVICE_DOWN,
    category=Category.NEEDS_HUMAN,
    fires_when="The UUID or label in an entry's `root=` is on no device. It is routine unless the entry is the first.",
    title="{file} boots with root={subject}, which does not exist",
    advice="{real_root}Correct root= for one boot by pressing `e` in the menu. To make it last, {mend}.",
    avoid=_AVOID_WITH_MENU,
)
BOOT_EMERGENCY = Rule(
    "boot.emergency",
    Impact.SERVICE_DOWN,
    fires_when="The last boot stopped in emergency mode. It is routine if a mount did it and fstab has changed.",
    notes="It joins the finding about the mount that caused it.",
    title="The last boot stopped in emergency mode",
    meaning="Something that it needs did not start.",
    advice="Read what failed with `journalctl -b -p err`.",
    avoid=_AVOID_WITH_MOUNTS,
)
BOOT_MOUNT = Rule(
    "boot.mount",
    Impact.DEGRADED,
    fires_when="A mount failed in the last boot, and never came up.",
    notes="It joins the finding about its line of fstab.",
    title="{subject} could not be mounted in the last boot",
    advice="Compare its line in /etc/fstab with blkid, and try to mount it read-only by hand.",
    avoid=_AVOID_WITH_MOUNTS,
)
BOOT_PANIC = Rule(
    "boot.panic",
    Impact.SERVICE_DOWN,
    category=Category.NEEDS_HUMAN,
    fires_when="The last boot's journal holds a kernel panic.",
    title="The last boot ended in a panic",
    meaning="The kernel stopped the machine.",
    advice="Read the lines before it with `journalctl -b -k`, and try an older kernel from the boot menu.",
    avoid="Do not remove the older kernels.",
)

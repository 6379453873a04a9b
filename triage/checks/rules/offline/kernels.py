"""Each kernel's initramfs, and how to build one that is missing."""

from collections.abc import Collection, Sequence

from triage.checks.engine import Case, Cause, Check, Reading, gather, read
from triage.checks.facts.boot_menu import boot_menu
from triage.checks.facts.files import listing_of
from triage.checks.facts.kernels import Kernel, kernels_among
from triage.checks.facts.space import DF_SPACE, parse_df
from triage.checks.repairs.initramfs import defect_of, other_sizes, rebuild_command
from triage.checks.rulebook.boot import BOOT_INITRAMFS
from triage.checks.rules.offline.layout import layout
from triage.core.models import Impact, Verification

_DEBIAN, _DRACUT = "/usr/sbin/update-initramfs", "/usr/bin/dracut"
_BUILDERS = (_DEBIAN, _DRACUT, "/usr/bin/mkinitcpio", "/sbin/mkinitfs")
_FILES = f"/boot/vmlinuz-* /boot/init* /lib/modules/* {' '.join(_BUILDERS)}"
_USUAL_SIZE = 100 * 2**20  # of an initramfs, where there is no other to go by


def examine(case: Case) -> Reading[None]:
    system, listing, menu = yield from gather(layout(case), listing_of(_FILES), boot_menu())
    if system.hides(case, "kernels", "/boot"):
        return
    files = listing.whole
    if not (kernels := kernels_among(files)):
        case.unchecked("kernels", "no kernel can be seen in /boot. If that is a partition, mount it.")
        return
    case.describe("Kernels", ", ".join(kernel.version for kernel in kernels))
    uses_none = not any(kernel.initramfs for kernel in kernels) and files.keys().isdisjoint(_BUILDERS)
    for kernel in kernels:
        entries = [entry for entry in menu if entry.version == kernel.version]
        initrds = [name for entry in entries for name in entry.initrds]
        boots_without = bool(entries) and not initrds
        cause = defect_of(kernel, kernels)
        if not cause or (boots_without and uses_none) or _is_excused(kernel, initrds):
            continue
        if not boots_without and (yield from _has_room(kernel, kernels)):
            cause = _rebuilt(cause, kernel, files)
        age, impact = ("newest", Impact.SERVICE_DOWN) if kernel is kernels[-1] else ("older", Impact.DEGRADED)
        run = f"In a chroot, run {rebuild_command(kernel, _DEBIAN in files)}"
        case.report(BOOT_INITRAMFS.finding(kernel.version, cause, impact=impact, age=age, run=run))


def _is_excused(kernel: Kernel, initrds: Sequence[str]) -> bool:
    """The kernel is an empty placeholder, or the menu names an initramfs of its own choosing, microcode aside."""
    if kernel.initramfs:
        return not kernel.file.size
    return any(kernel.version not in name and "code" not in name for name in initrds)


def _has_room(kernel: Kernel, kernels: Sequence[Kernel]) -> Reading[bool]:
    needed = 1.2 * max(other_sizes(kernel, kernels), default=_USUAL_SIZE)
    return any(usage.free * 1024 > needed for usage in parse_df((yield from read(f"{DF_SPACE} /boot"))))


def _rebuilt(cause: Cause, kernel: Kernel, files: Collection[str]) -> Cause:
    version, image = kernel.version, kernel.initramfs
    if f"/lib/modules/{version}" not in files:
        return cause
    if _DEBIAN in files:
        path, step = f"/boot/initrd.img-{version}", f"update-initramfs -c -k {version}"
    elif _DRACUT in files:
        path = image.path if image else f"/boot/initramfs-{version}.img"
        step = f"dracut --force --no-hostonly {path} {version}"  # the host that it would see is the live system
    else:
        return cause
    return cause.mended(
        f"Build the initramfs for {version}",
        step,
        why="The kernel and its modules are there, so the system's own tool can build it, in a chroot.",
        effect=f"{path} will be whole.",
        verify=Verification(command=f"find {path} -size +{image.size if image else 0}c", expect=path),
        undo="The truncated one is not kept." if image else f"Remove {path}.",
        undo_commands=[] if image else [f"rm -f {path}"],
    )


CHECK = Check("kernels", examine, r"boot|kernel|initr|panic")

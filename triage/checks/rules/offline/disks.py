"""The block devices that the live system sees, and whether the absence of one proves anything."""

from triage.checks.engine import Case, Reading, gather, read_all
from triage.checks.facts.block_ids import Device, Devices, parse_blkid, tag_of
from triage.checks.rules.offline.layout import Layout, layout
from triage.core.values import value_class

_TO_OPEN = {
    "crypto_LUKS": "Unlock it with `cryptsetup open`",
    "LVM2_member": "Activate it with `vgchange -ay`",
    "linux_raid_member": "Start it with `mdadm --assemble --scan --readonly`",
}


@value_class
class Disks:
    system: Layout
    devices: Devices
    blind: str  # why they cannot all be listed
    closed: str  # what may hold more of them

    def mounted_at(self, target: str) -> Device | None:
        return self.devices.under(self.system.mounts.get(target))

    def doubt(self, source: str, target: str) -> str:
        """Why a source that is not to be found may be there all the same when the system boots."""
        if self.blind:
            return self.blind
        if known := self.mounted_at(target):
            return "" if tag_of(source) else f"it is {known.name} here, and a live system may name devices differently."
        if target == "/":
            return f"{self.system.folder} is not mounted straight from a disk that blkid shows. Mount the disk itself."
        return self.closed


def visible_disks(case: Case) -> Reading[Disks]:
    listings = read_all("blkid -c /dev/null -d", "lsblk -rpno PKNAME", about="devices", timeout=20)
    system, (listing, tree) = yield from gather(layout(case), listings)
    devices, opened = parse_blkid(listing), set(tree.seen.split())
    blind = ""
    if listing.exit_code not in (0, 2) or not listing.is_whole:  # 2: there are none
        blind = listing.why_unanswered("util-linux")
    elif not case.identity.root:
        blind = "only root can read the disks' labels. Run Triage with sudo."
    shut = next((device for device in devices.all if device.type in _TO_OPEN and device.name not in opened), None)
    return Disks(system, devices, blind, f"it may be inside {shut.name}. {_TO_OPEN[shut.type]}." if shut else "")

"""Which drives the machine has, what is built on them, and what is mounted from each."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from triage.checks.engine import Output, Reading, gather, lines_of, read
from triage.checks.facts.files import in_container
from triage.checks.facts.mdstat import Array, software_arrays
from triage.checks.facts.mounts import Mount, mount_table
from triage.core.regex import Regex
from triage.core.values import value_class

VIRTUAL = Regex(
    r"(?i)qemu|vmware|vbox|virtual ?(?:disk|hd)|virtio|\bmsft\b|\bxen|persistentdisk|nvme_card|elastic block store"
    r"|ec2 nvme|^(?:do|hc|scw|linode) |blockvolume|nutanix|bhyve|lio-org|/dev/x?vd[a-z]"
)
_LSBLK = "lsblk -P -o NAME,KNAME,PKNAME,TYPE,SIZE,TRAN,VENDOR,MODEL,SERIAL"
_COLUMN = Regex(r'([A-Z]++)="([^"]*+)" *+')
_DRIVE = Regex(r"((?:sd|vd|xvd|hd)[a-z]{1,3})\d*|(nvme\d+)(?:c\d+)?(?:n\d+(?:p\d+)?)?|(mmcblk\d+)(?:p\d+)?")

Row = defaultdict[str, str]  # by lsblk's names for its columns


@value_class
class Drive:
    device: str
    model: str = ""
    serial: str = ""
    virtual: bool = False


@dataclass
class BlockDevices:
    """By the kernel's names, such as dm-0. Empty for a paste, where nothing is known of the machine."""

    in_container: bool = False  # then the drives are the host's
    all_listed: bool = False
    drives: dict[str, Drive] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)
    multipaths: set[str] = field(default_factory=set)
    above: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    below: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    mounts: dict[str, list[Mount]] = field(default_factory=dict)  # by device; ZFS datasets by their pool
    knows_all_mounts: bool = False  # so that a device which has none is surely not mounted

    def label(self, name: str, model: str = "", serial: str = "") -> str:
        """Enough to find the drive in its bay."""
        known = self.drives.get(drive_of(name), Drive(name))
        model, serial = model or known.model, serial or known.serial
        particulars = ", ".join(filter(None, (model, serial and f"serial {serial}")))
        if name == serial:  # a paste may not say which device it is
            return particulars
        return f"{name} ({particulars})" if particulars else name

    def drive_named(self, name: str) -> str:
        """The drive that a path or a link stands for. Names under /dev/disk/by-id end in its serial."""
        link = re.sub(r"(?:_\d)?(?:-part\d+)?$", "", name, count=1)
        endings = (link[separator.end() :] for separator in re.finditer("[_-](?=.)", link))
        by_serial = (self._by_serial[ending] for ending in endings if ending in self._by_serial)
        return next(by_serial, drive_of(name.removeprefix("/dev/")))

    def mounted_from(self, device: str) -> list[str]:
        return [mount.target for mount in self.mounts.get(device, [])]

    def endangered_by(self, name: str) -> list[str]:
        """The mount points that would be lost with this drive or array."""
        lost = _reached(name, lambda part: {whole for whole in self.above[part] if not self._outlives(whole, part)})
        return sorted(target for device in lost for target in self.mounted_from(device))

    def beneath(self, device: str) -> list[str]:
        """The device's own drive, or the arrays and drives that it is built on."""
        return sorted(set(map(drive_of, _reached(device, lambda whole: self.below[whole]))))

    def stack(self, whole: str, part: str) -> None:
        self.above[part].add(whole)
        self.below[whole].add(part)

    @cached_property
    def _by_serial(self) -> dict[str, str]:
        return {drive.serial: name for name, drive in self.drives.items()}

    def _outlives(self, device: str, part: str) -> bool:
        return device in self.multipaths or (device in self.arrays and self.arrays[device].can_lose(part))


def _reached(start: str, neighbours: Callable[[str], set[str]]) -> set[str]:
    found, waiting = set(), {start}
    while waiting:
        found.add(device := waiting.pop())
        waiting |= neighbours(device) - found
    return found


def drive_of(device: str) -> str:
    """sda for sda1, nvme0 for nvme0n1p2; any other name is left as it is."""
    found = _DRIVE.fullmatch(device)
    return next(filter(None, found.groups())) if found else device


def block_devices() -> Reading[BlockDevices]:
    container, listing, table, arrays = yield from gather(
        in_container(), read(_LSBLK, about="drives"), mount_table(), software_arrays()
    )
    rows = _parse_lsblk(listing)
    if not rows and not container:  # BusyBox has no lsblk
        names = yield from read("ls /sys/block", about="drives")
        rows = [defaultdict(str, KNAME=name, TYPE="disk") for name in names.seen.split()]
        if not names.ok:
            listing.mark_unanswered("util-linux")
    devices = BlockDevices(container, listing.is_whole, arrays={array.name: array for array in arrays})
    devices.knows_all_mounts = table.is_whole and listing.ok and listing.is_whole
    for row in rows:
        _add_row(devices, row)
    for array in arrays:
        for member in array.members:
            devices.stack(array.name, member)
    kernel_names = {row["NAME"]: row["KNAME"] for row in rows}
    for mount in table.seen.values():
        source = mount.source.removeprefix("/dev/").removeprefix("mapper/")
        device = source.partition("/")[0] if mount.type == "zfs" else kernel_names.get(source, source)
        devices.mounts.setdefault(device, []).append(mount)
    for device in (*devices.above, *devices.mounts):
        if drive_of(device) != device:
            devices.stack(device, drive_of(device))
    return devices


def _parse_lsblk(listing: Output) -> list[Row]:
    rows = []
    for line in filter(str.strip, lines_of(listing.seen)):
        row = defaultdict(str, _COLUMN.findall(line))
        if row["KNAME"]:
            rows.append(row)
        if not row["KNAME"] or not row["TYPE"] or _COLUMN.sub("", line).strip():
            listing.mark_unparsed(line)
    return rows


def _add_row(devices: BlockDevices, row: Row) -> None:
    device = row["KNAME"]
    if row["PKNAME"]:
        devices.stack(device, row["PKNAME"])
    if row["TYPE"] == "mpath":
        devices.multipaths.add(device)
    if row["TYPE"] == "disk" and row["SIZE"] != "0B" and _DRIVE.fullmatch(device):
        model = row["MODEL"].replace("\\x20", " ").strip()
        virtual = row["TRAN"] in ("iscsi", "fc") or bool(VIRTUAL.search(f"{row['VENDOR']} {model} /dev/{device}"))
        devices.drives.setdefault(drive_of(device), Drive(device, model, row["SERIAL"].strip(), virtual))

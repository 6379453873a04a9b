"""What blkid knows of each block device: its type, UUID and label."""

import re

from triage.checks.engine import Output
from triage.checks.facts.mounts import Mount
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

_TAG = Regex(r"((?:PART)?(?:UUID|LABEL))=(.+)|/dev/disk/by-((?:part)?(?:uuid|label))/(.+)")


@value_class
class Device:
    name: str
    type: str
    by_uuid: str  # as fstab would name it; empty if it has none
    evidence: tuple[Evidence, ...]


@value_class
class Devices:
    all: list[Device]
    by_name: dict[str, Device]  # by its path, and by each of its tags

    def named(self, source: str) -> Device | None:
        return self.by_name.get(tag_of(source) or source)

    def under(self, mount: Mount | None) -> Device | None:
        """The device that is mounted there, unless only a folder of it is."""
        return self.named(mount.source) if mount and (mount.root == "/" or mount.type == "btrfs") else None


def parse_blkid(listing: Output) -> Devices:
    devices = Devices([], {})
    for line in listing.lines:
        if not line.startswith("/dev/"):
            listing.mark_unparsed(line)
            continue
        tags = dict(re.findall(r' (\w+)="([^"]*)"', line))
        by_uuid = f"UUID={tags['UUID']}" if re.fullmatch(r"[\w-]+", tags.get("UUID", "")) else ""
        device = Device(line.partition(": ")[0], tags.get("TYPE", ""), by_uuid, listing.quote(line))
        devices.all.append(device)
        for name in (device.name, *map("=".join, tags.items())):
            devices.by_name.setdefault(name, device)
    return devices


def tag_of(source: str) -> str:
    """`LABEL=data`, from that or from its link in /dev/disk. A source of another kind has none."""
    if not (found := _TAG.fullmatch(source)):
        return ""
    value = found[2] or re.sub(r"\\x([0-7][0-9a-f])", lambda escape: chr(int(escape[1], 16)), found[4])
    return (found[1] or found[3]).upper() + "=" + value.strip("'")


def link_of(tag: str) -> str:
    """As udev writes it."""
    kind, _, value = tag.partition("=")
    return f"/dev/disk/by-{kind.lower()}/" + re.sub(r"[^\w#+.:=@-]", lambda odd: f"\\x{ord(odd[0]):02x}", value)

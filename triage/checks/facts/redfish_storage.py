"""Finds a machine's drives, volumes and controllers, in Redfish's own places and in its vendor's."""

import re
from dataclasses import dataclass, field, replace

from triage.checks.engine import Reading, gather, together
from triage.checks.facts.redfish import Resource, fitted
from triage.checks.facts.redfish_walk import Walk

_SMART_STORAGE = ("Oem/Hpe/Links/SmartStorage", "Oem/Hp/Links/SmartStorage", "Oem/Hp/links/SmartStorage")
_BATTERIES = ("Oem/Hpe/SmartStorageBattery", "Oem/Dell/DellControllerBattery")


@dataclass(frozen=True)
class Storage:
    """One of the BMC's views of it. Two views may show the same part."""

    wholes: list[Resource] = field(default_factory=list)
    drives: list[Resource] = field(default_factory=list)
    volumes: list[Resource] = field(default_factory=list)
    controllers: list[Resource] = field(default_factory=list)
    batteries: list[Resource] = field(default_factory=list)
    members: dict[str, list[str]] = field(default_factory=dict)  # the links to a volume's drives, by its path


def standard_storage(
    walk: Walk, root: list[Resource], systems: list[Resource], enclosures: list[Resource]
) -> Reading[Storage]:
    # An enclosure of drives has its storage in no system.
    stores = yield from walk.members([system for system in systems if system.links("Storage")] or root, "Storage")
    drives, volumes, controllers = yield from gather(
        walk.linked(stores, "Drives"),
        walk.members(stores, "Volumes"),
        together(_controllers_of(store, walk) for store in stores),
    )
    return Storage(
        fitted(stores),
        fitted(drives),
        fitted(volumes),
        [controller for each in controllers for controller in each],
        fitted(part for owner in (*enclosures, *stores) for name in _BATTERIES for part in owner.inside(name)),
        {volume.path: volume.links("Links/Drives") for volume in volumes},
    )


def other_drives(walk: Walk, enclosures: list[Resource], known: list[Resource]) -> Reading[list[Resource]]:
    """A drive that hangs on no controller, as NVMe often does, is listed only by its chassis."""
    paths = {drive.path.rstrip("/") for drive in known}
    links = (link for chassis in enclosures for link in chassis.links("Links/Drives"))
    listed, linked = yield from gather(
        walk.members(enclosures, "Drives"), walk.get(link for link in links if link.rstrip("/") not in paths)
    )
    by_place = {(drive.path.rstrip("/"), drive.subject): drive for drive in (*listed, *linked)}
    return fitted(drive for (path, _), drive in by_place.items() if path not in paths)


def simple_storage(walk: Walk, systems: list[Resource]) -> Reading[Storage]:
    stores = yield from walk.members(systems, "SimpleStorage")
    return Storage(fitted(stores), fitted(drive for store in stores for drive in store.inside("Devices")))


def smart_storage(walk: Walk, systems: list[Resource]) -> Reading[Storage]:
    """HPE's, where iLO 4 and 5 keep what is behind a Smart Array."""
    roots = yield from walk.linked(systems, *_SMART_STORAGE)
    controllers = yield from walk.members(roots, *_links("ArrayControllers", "HostBusAdapters"))
    drives, volumes, cages = yield from gather(
        walk.members(controllers, *_links("PhysicalDrives", "DiskDrives")),
        walk.members(controllers, *_links("LogicalDrives")),
        walk.members(controllers, *_links("StorageEnclosures")),
    )
    members = yield from together(walk.members([volume], *_links("DataDrives")) for volume in volumes)
    return Storage(
        fitted(map(_as_standard, roots + cages)),
        fitted(map(_as_standard, drives)),
        fitted(map(_as_standard, volumes)),
        list(map(_as_standard, controllers)),
        members={volume.path: [drive.path for drive in each] for volume, each in zip(volumes, members, strict=True)},
    )


def identity_of(part: Resource) -> str:
    """What two views of one part have in common, if anything."""
    durable = next((each.text("DurableName") for each in part.inside("Identifiers")), "")
    return part.text("SerialNumber", "VolumeUniqueIdentifier") or durable


def _controllers_of(store: Resource, walk: Walk) -> Reading[list[Resource]]:
    return (yield from walk.members([store], "Controllers")) or store.inside("StorageControllers")


def _links(*names: str) -> list[str]:
    return [f"{holder}/{name}" for holder in ("Links", "links") for name in names]


def _as_standard(part: Resource) -> Resource:
    """HPE names every part after its schema, as in HpeSmartStorageDiskDrive."""
    if not re.match(r"Hpe? ?Smart ?Storage", part.name):
        return part
    place = part.text("Location")
    return replace(part, title=part.text("LogicalDriveName") or (f"at {place}" if place else part.text("Id")))

"""Drives, volumes and their controllers, from Storage and SimpleStorage."""

import re
from collections import defaultdict
from collections.abc import Iterator

from triage.checks.engine import Reading, gather
from triage.checks.facts.redfish import Health, Resource, fitted
from triage.checks.facts.redfish_walk import Bmc, Walk
from triage.checks.rulebook.arrays import RAID_CONTROLLER_FAULT, RAID_DEGRADED, RAID_FAILED
from triage.checks.rulebook.drives import DISK_FAILED, DISK_FAILING, DISK_WARNING, DISK_WORN
from triage.checks.rules.redfish.proof import HEALTH, reported, unhealthy
from triage.core.models import Finding, Impact
from triage.core.text import plural

RULES = (DISK_FAILED, DISK_FAILING, DISK_WORN, DISK_WARNING, RAID_FAILED, RAID_DEGRADED, RAID_CONTROLLER_FAULT)
_LIFE = "PredictedMediaLifeLeftPercent"
_KIND = ("RAIDType", "VolumeType")
_OPERATION = ("Operation", "OperationName")
_ASK_THE_DRIVES = "Run Triage on the host, which can ask the drives themselves."


def examine(bmc: Bmc, systems: list[Resource], enclosures: list[Resource]) -> Reading[list[Resource]]:
    """Returns the storage subsystems, whose roll-ups may tell of more."""
    case, walk = bmc.case, Walk(bmc, "drives", emergency=True)
    stores, simple = yield from gather(walk.members(systems, "Storage"), walk.members(systems, "SimpleStorage"))
    drives, volumes, controllers = yield from gather(
        walk.linked(stores, "Drives"), walk.members(stores, "Volumes"), walk.members(stores, "Controllers")
    )
    drives = drives or (yield from walk.members(enclosures, "Drives"))
    known = {drive.name for drive in drives}  # SimpleStorage often repeats them
    drives += [drive for store in simple for drive in store.inside("Devices") if drive.name not in known]
    drives, volumes = fitted(drives), fitted(volumes)
    controllers = controllers or [card for store in stores for card in store.inside("StorageControllers")]
    case.report(*_faults_in(drives, volumes, bmc), *(unhealthy(RAID_CONTROLLER_FAULT, card) for card in controllers))
    if not drives:
        walk.miss("The BMC shows no drive.", _ASK_THE_DRIVES)
    else:
        case.describe("Drives", f"{plural(len(drives), 'drive')}, {plural(len(volumes), 'volume')}")
    if silent := [drive.name for drive in drives if not drive.health and drive.value("FailurePredicted") is None]:
        walk.miss(f"The BMC gives no health for {', '.join(silent[:5])}.", _ASK_THE_DRIVES)
    return fitted(stores + simple)


def _faults_in(drives: list[Resource], volumes: list[Resource], bmc: Bmc) -> Iterator[Finding | None]:
    above = _volumes_by_drive(drives, volumes, bmc)
    lost_drives: dict[str, list[str]] = defaultdict(list)  # the keys, by volume
    for drive in drives:
        finding = _gravest_fault(drive, above[drive.path])
        yield finding
        if finding and finding.key != DISK_WORN.on(drive.subject):
            for volume in above[drive.path]:
                lost_drives[volume.subject].append(finding.key)
    for volume in volumes:
        yield _failed_volume(volume) or _degraded_volume(volume, lost_drives[volume.subject])


def _volumes_by_drive(drives: list[Resource], volumes: list[Resource], bmc: Bmc) -> dict[str, list[Resource]]:
    """By the drive's path. Either may link to the other."""
    above: dict[str, list[Resource]] = defaultdict(list)
    for volume in volumes:
        for path in map(bmc.path_of, volume.links("Links/Drives")):
            above[path].append(volume)
    by_path = {volume.path: volume for volume in volumes}
    for drive in drives:
        paths = map(bmc.path_of, drive.links("Links/Volumes"))
        above[drive.path] += [by_path[path] for path in paths if path in by_path]
    return above


def _gravest_fault(drive: Resource, volumes: list[Resource]) -> Finding | None:
    light, life = drive.text("StatusIndicator"), drive.number(_LIFE)
    cause = reported(drive, HEALTH, "FailurePredicted", "StatusIndicator")
    if drive.health is Health.CRITICAL or light == "Fail":
        impact = Impact.REDUNDANCY_LOST if _can_be_spared(drive, volumes) else Impact.DATA_AT_RISK
        return DISK_FAILED.finding(drive.subject, cause, impact=impact, name=drive.label)
    if drive.value("FailurePredicted") is True or light == "PredictiveFailureAnalysis":
        return DISK_FAILING.finding(drive.subject, cause, name=drive.label)
    if life is not None and 0 <= life <= 10 and drive.text("MediaType") != "HDD":
        cause = reported(drive, _LIFE, summary=f"{life:g}% of its life is left")
        impact = Impact.DEGRADED if life else Impact.FAILURE_IMMINENT
        return DISK_WORN.finding(drive.subject, cause, impact=impact, name=drive.label)
    if drive.health is Health.WARNING:
        return DISK_WARNING.finding(drive.subject, cause, name=drive.label)
    return None


def _can_be_spared(drive: Resource, volumes: list[Resource]) -> bool:
    if not volumes:
        return drive.text("HotspareType") in ("Global", "Chassis", "Dedicated")
    return all(_is_redundant(volume) and volume.health in (Health.OK, Health.WARNING) for volume in volumes)


def _failed_volume(volume: Resource) -> Finding | None:
    """It stays a finding of its own, since the advice for one drive would not save it."""
    if volume.health is not Health.CRITICAL:
        return None
    advice = "Save the controller's log, and copy off what can be read."
    return RAID_FAILED.finding(volume.subject, reported(volume, HEALTH, *_KIND, advice=advice), name=volume.name)


def _degraded_volume(volume: Resource, lost_drives: list[str]) -> Finding | None:
    rebuilds = [work for work in volume.inside("Operations") if "rebuild" in work.text(*_OPERATION).lower()]
    if volume.health is not Health.WARNING and not rebuilds:
        return None
    cause = reported(volume, HEALTH, *_KIND, summary="it is rebuilding" if rebuilds else "", caused_by=lost_drives)
    if rebuilds:
        cause = cause.citing(*rebuilds[0].quote(*_OPERATION))
    never_redundant = volume.text(*_KIND) and not _is_redundant(volume)
    impact = Impact.DEGRADED if never_redundant else Impact.REDUNDANCY_LOST
    return RAID_DEGRADED.finding(volume.subject, cause, impact=impact, name=volume.name)


def _is_redundant(volume: Resource) -> bool:
    return re.match(r"RAID[1-9]|(Spanned)?(Mirror|Stripe[ds]WithParity)", volume.text(*_KIND)) is not None

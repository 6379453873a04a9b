"""Drives, volumes, their controllers and their batteries."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from triage.checks.engine import Reading, gather
from triage.checks.facts.redfish import Health, Resource
from triage.checks.facts.redfish_storage import (
    Storage,
    identity_of,
    other_drives,
    simple_storage,
    smart_storage,
    standard_storage,
)
from triage.checks.facts.redfish_walk import Bmc, Walk
from triage.checks.rulebook.arrays import RAID_CARD_BATTERY, RAID_CONTROLLER_FAULT, RAID_DEGRADED, RAID_FAILED
from triage.checks.rulebook.drives import DISK_FAILED, DISK_FAILING, DISK_WARNING, DISK_WORN
from triage.checks.rules.redfish.proof import HEALTH, impact_of, reported
from triage.core.models import Finding, Impact
from triage.core.text import plural

RULES = (
    *(DISK_FAILED, DISK_FAILING, DISK_WORN, DISK_WARNING),
    *(RAID_FAILED, RAID_DEGRADED, RAID_CONTROLLER_FAULT, RAID_CARD_BATTERY),
)
_LIFE, _WEAR = "PredictedMediaLifeLeftPercent", "SSDEnduranceUtilizationPercentage"
_DELL_PREDICTION = "Oem/Dell/DellPhysicalDisk/PredictiveFailureState"
_KIND = ("RAIDType", "VolumeType", "Raid")
_OPERATION = ("Operation", "OperationName")
_INSIDE_A_CONTROLLER = ("ControllerBoard/Status/Health", "CacheSummary/Status/Health", "CacheModuleStatus/Health")
_ASK_THE_DRIVES = "Run Triage on the host, which can ask the drives themselves."


def examine(
    bmc: Bmc, root: list[Resource], systems: list[Resource], enclosures: list[Resource]
) -> Reading[list[Resource]]:
    """Returns the storage subsystems, whose roll-ups may tell of more."""
    case, walk = bmc.case, Walk(bmc, "drives", emergency=True)
    standard, smart, simple = yield from gather(
        standard_storage(walk, root, systems, enclosures), smart_storage(walk, systems), simple_storage(walk, systems)
    )
    in_chassis = Storage(drives=(yield from other_drives(walk, enclosures, standard.drives)))
    drives = _merged(standard.drives, in_chassis.drives, identity_of, _gravity)
    drives = _merged(drives, smart.drives, identity_of, _gravity)
    drives = _merged(drives, simple.drives, lambda drive: drive.name, _gravity)
    volumes = _merged(standard.volumes, smart.volumes, identity_of, lambda volume: volume.health)
    above = _volumes_by_drive((standard, in_chassis, smart), volumes, bmc)
    case.report(*_faults_in(drives, volumes, above), *map(_spent_battery, standard.batteries))
    for card in _merged(standard.controllers, smart.controllers, identity_of, lambda card: card.rating(_worst(card))):
        case.report(_faulty_controller(card, smart.drives + smart.volumes))
    if not drives:
        walk.miss("The BMC shows no drive.", _ASK_THE_DRIVES)
    else:
        case.describe("Drives", f"{plural(len(drives), 'drive')}, {plural(len(volumes), 'volume')}")
    if silent := [drive.name for drive in drives if not drive.health and drive.value("FailurePredicted") is None]:
        walk.miss(f"The BMC gives no health for {', '.join(silent[:5])}.", _ASK_THE_DRIVES)
    return standard.wholes + smart.wholes + simple.wholes


def _merged(
    parts: list[Resource],
    others: list[Resource],
    known_by: Callable[[Resource], str],
    gravity: Callable[[Resource], int],
) -> list[Resource]:
    """A part that both views show counts once, as the graver shows it. Namesakes within a view stay apart."""
    worst: dict[str, int] = defaultdict(lambda: -1)
    for part in parts:
        worst[known_by(part)] = max(worst[known_by(part)], gravity(part))
    counts = Counter(map(known_by, parts))
    others_counts = Counter(map(known_by, others))

    def is_repeated(other: Resource) -> bool:
        name = known_by(other)
        is_one_part = counts[name] == others_counts[name] == 1
        return bool(name) and gravity(other) <= worst[name] and (is_one_part or gravity(other) <= Health.OK)

    added = [other for other in others if not is_repeated(other)]
    replaced = {name for name in map(known_by, added) if name and counts[name] == others_counts[name] == 1}
    return [part for part in parts if known_by(part) not in replaced] + added


def _gravity(drive: Resource) -> int:
    finding = _gravest_fault(drive, [])
    return Health.WARNING + finding.level.rank if finding else drive.health


def _faults_in(drives: list[Resource], volumes: list[Resource], above: dict[str, list[Resource]]) -> Iterator[Finding]:
    lost_drives: dict[str, list[str]] = defaultdict(list)  # the keys, by volume
    for drive in drives:
        if finding := _gravest_fault(drive, above[drive.path]):
            yield finding
            if finding.key != DISK_WORN.on(drive.subject):
                for volume in above[drive.path]:
                    lost_drives[volume.subject].append(finding.key)
    for volume in volumes:
        if finding := _failed_volume(volume) or _degraded_volume(volume, lost_drives[volume.subject]):
            yield finding


def _volumes_by_drive(views: Sequence[Storage], kept: list[Resource], bmc: Bmc) -> dict[str, list[Resource]]:
    """By the drive's path. Either may link to the other, and a volume that was merged stands for its twin."""
    twins = {identity_of(volume): volume for volume in kept}
    by_path = {volume.path: twins.get(identity_of(volume), volume) for view in views for volume in view.volumes}
    by_path |= {volume.path: volume for volume in kept}
    above: dict[str, list[Resource]] = defaultdict(list)
    for view in views:
        for volume in view.volumes:
            for path in map(bmc.path_of, view.members[volume.path]):
                above[path].append(by_path[volume.path])
        for drive in view.drives:
            paths = map(bmc.path_of, drive.links("Links/Volumes"))
            above[drive.path] += [by_path[path] for path in paths if path in by_path]
    return above


def _gravest_fault(drive: Resource, volumes: list[Resource]) -> Finding | None:
    light, life, wear = drive.text("StatusIndicator"), drive.number(_LIFE), drive.number(_WEAR)
    if life is None and wear is not None and wear < 255:
        life = max(0, 100 - wear)
    reasons = [reason for reason in drive.texts("DiskDriveStatusReasons") if reason != "None"]
    summary = ", ".join(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", reason).lower() for reason in reasons)[:200]
    cause = reported(drive, HEALTH, "FailurePredicted", "StatusIndicator", _DELL_PREDICTION, summary=summary)
    if drive.health is Health.CRITICAL or light == "Fail":
        impact = Impact.REDUNDANCY_LOST if _can_be_spared(drive, volumes) else Impact.DATA_AT_RISK
        return DISK_FAILED.finding(drive.subject, cause, impact=impact, name=drive.label)
    vendor_predicts = "predict" in summary or drive.text(_DELL_PREDICTION) == "SmartAlertPresent"
    if drive.value("FailurePredicted") is True or light == "PredictiveFailureAnalysis" or vendor_predicts:
        return DISK_FAILING.finding(drive.subject, cause, name=drive.label)
    if life is not None and 0 <= life <= 10 and drive.text("MediaType") != "HDD":
        cause = reported(drive, _LIFE, _WEAR, summary=f"{life:g}% of its life is left")
        impact = Impact.DEGRADED if life else Impact.FAILURE_IMMINENT
        return DISK_WORN.finding(drive.subject, cause, impact=impact, name=drive.label)
    if drive.health is Health.WARNING:
        return DISK_WARNING.finding(drive.subject, cause, name=drive.label)
    return None


def _can_be_spared(drive: Resource, volumes: list[Resource]) -> bool:
    if not volumes:
        return drive.text("HotspareType", "DiskDriveUse") in ("Global", "Chassis", "Dedicated", "Spare")
    return all(_is_redundant(volume) and volume.health in (Health.OK, Health.WARNING) for volume in volumes)


def _faulty_controller(card: Resource, smart_parts: list[Resource]) -> Finding | None:
    """A Smart Array is rated by the worst of what is behind it, which is then no fault of its own."""
    worst = _worst(card)
    health = card.rating(worst)
    if not card.present or health < Health.WARNING:
        return None
    behind = (part for part in smart_parts if part.subject.startswith(f"{card.subject}/"))
    if worst == HEALTH and any(part.health >= health for part in behind):
        return None
    return RAID_CONTROLLER_FAULT.finding(card.subject, reported(card, worst), impact=impact_of(health), name=card.label)


def _worst(card: Resource) -> str:
    return max((*_INSIDE_A_CONTROLLER, HEALTH), key=card.rating)


def _spent_battery(battery: Resource) -> Finding | None:
    if battery.health < Health.WARNING and battery.text("PrimaryStatus") not in ("Degraded", "Error"):
        return None
    cause = reported(battery, HEALTH, "PrimaryStatus", "RAIDState")
    return RAID_CARD_BATTERY.finding(battery.subject, cause, name=f"battery {battery.label}")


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
    return re.match(r"(RAID)?[1-9]|(Spanned)?(Mirror|Stripe[ds]WithParity)", volume.text(*_KIND)) is not None

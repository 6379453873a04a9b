"""Compares fstab with the devices that exist and the filesystems that are mounted."""

import re
from collections.abc import Sequence
from dataclasses import replace

from triage.checks.engine import Case, Cause, Check, Fact, Reading, command, gather, read, read_all, separately
from triage.checks.facts.block_ids import Device, Devices, link_of, parse_blkid, tag_of
from triage.checks.facts.files import absent, in_container
from triage.checks.facts.fstab import FSTAB, Entry, fstab
from triage.checks.facts.mounts import KERNEL_VIEWS, REMOTE, Mount, Mounts, holding, mount_table
from triage.checks.facts.paths import is_nameable, lineage
from triage.checks.facts.vitals import vitals
from triage.checks.repairs.fstab_lines import broken, mistake_in, nearly_named, source_is_gone, unclaimed
from triage.checks.rulebook.disks import FSTAB_BROKEN, MOUNT_MISSING, SWAP_OFF
from triage.checks.rules.disks.read_only import forced_read_only, left_read_only
from triage.core.models import Finding, Impact, Verification
from triage.core.text import some


def examine(case: Case) -> Reading[None]:
    listed, mounts, container = yield from gather(fstab(), mount_table(), in_container())
    case.report(*forced_read_only(listed.seen, mounts.seen))
    # A container's image often keeps the root line of the machine that it was made from.
    entries = [entry for entry in listed.whole if not (container and entry.target == "/")]
    readings = [_entries(case, entries, mounts), left_read_only(case, entries, mounts)]
    yield from separately(readings if container else [*readings, _swap(case, entries)])


def _swap(case: Case, entries: Sequence[Entry]) -> Reading[None]:
    if not (swap := next((entry for entry in entries if entry.type == "swap" and entry.required), None)):
        return
    meminfo = (yield from vitals()).lines.get("/proc/meminfo", [])
    if any(re.match(r"SwapTotal:\s+0 ", line) for line in meminfo):
        cause = Cause(evidence=swap.evidence, caused_by=[FSTAB_BROKEN.on(swap.subject)])
        case.report(SWAP_OFF.finding(swap.subject, cause, number=swap.number, source=swap.source))


def _entries(case: Case, entries: Sequence[Entry], table: Fact[Mounts]) -> Reading[None]:
    sound = []
    for entry in entries:
        if cause := mistake_in(entry, table.whole.get(entry.target) if table.is_whole else None):
            case.report(broken(entry, cause))
        elif not entry.on_demand:
            sound.append(entry)
    mounts = table.whole
    waiting = [
        entry for entry in sound if entry.has_mount_point and entry.type != "swap" and entry.target not in mounts
    ]
    # What lies on a share, or on a filesystem that is not mounted, cannot be looked for.
    unseen = {target for target, mount in mounts.items() if mount.remote} | {entry.target for entry in waiting}
    sought = [entry for entry in sound if unseen.isdisjoint(lineage(_source_path(entry)))]
    gone = yield from _without_source(case, sought, entries, mounts)
    yield from separately(_unmounted(case, entry, mounts) for entry in waiting if entry not in gone)


def _source_path(entry: Entry) -> str:
    if not entry.source.startswith("/"):
        return link_of(tag_of(entry.source)) if tag_of(entry.source) else ""
    is_remote = entry.source.startswith("//") or REMOTE.fullmatch(entry.type)
    is_a_mere_name = entry.source == "/dev/root" or (entry.is_virtual and not entry.is_bind)
    return "" if is_remote or is_a_mere_name else entry.source


def _without_source(
    case: Case, sought: Sequence[Entry], entries: Sequence[Entry], mounts: Mounts
) -> Reading[set[Entry]]:
    """Reports those whose source does not exist, and returns them."""
    proofs = yield from absent(map(_source_path, sought))
    if not (suspects := [entry for entry in sought if _source_path(entry) in proofs]):
        return set()
    devices = parse_blkid((yield from read("blkid -c /dev/null", timeout=10)))  # without udev there are no links
    in_use = {mount.source for mount in mounts.values()}
    spare = [device for device in unclaimed(devices, entries) if device.name not in in_use]
    reported = {*FSTAB_BROKEN.subjects_in(case.earlier), *MOUNT_MISSING.subjects_in(case.earlier)}
    gone = [entry for entry in suspects if not devices.named(entry.source)]
    for entry in gone:
        if mount := mounts.get(entry.target):
            _mounted_all_the_same(case, entry, mount, devices)
        else:
            case.report(_not_attached(entry, spare, entry.subject in reported))
    return set(gone)


def _mounted_all_the_same(case: Case, entry: Entry, mount: Mount, devices: Devices) -> None:
    if not entry.is_bind and (device := devices.under(mount)):
        case.report(broken(entry, source_is_gone(entry, device)))
    elif tag_of(entry.source) and not devices.named(mount.source):
        case.unchecked(f"the device for {entry.target}", "blkid does not show it; run as root on the host.")
    else:
        advice = f"It is mounted from {mount.source} now: correct the line."
        case.report(broken(entry, replace(source_is_gone(entry), evidence=mount.evidence, advice=advice, fix=None)))


def _not_attached(entry: Entry, spare: Sequence[Device], was_reported: bool) -> Finding | None:
    meant = nearly_named(entry, spare)
    if meant or entry.required:
        return broken(entry, source_is_gone(entry, meant, spare))
    if not was_reported:  # `nofail` is a site's word that it can do without, unless it was Triage that added it
        return None
    advice = f"Attach {entry.source} and mount it, or remove line {entry.number} of {FSTAB}."
    return _missing(entry, Cause("it is still without its source", entry.evidence, advice))


def _unmounted(case: Case, entry: Entry, mounts: Mounts) -> Reading[None]:
    above, is_share = holding(entry.target, mounts), REMOTE.fullmatch(entry.type)
    if not above or above.remote or not is_nameable(entry.target) or (is_share and not entry.required):
        return
    if entry.type in KERNEL_VIEWS or entry.type == "ignore":
        return
    target = command(entry.target)
    real, content = yield from read_all(f"readlink -f {target}", f"ls -A {target} | head -n 20")
    if real.stdout.strip() in mounts:
        return
    hidden = f" Mounting will hide what is in the folder now: {some(content.lines)}." if content.lines else ""
    detail = f"Its files are missing, and what is written there lands on {above.target} instead.{hidden}"
    when = "Once the server answers" if is_share else "Unless it is out for repair"
    cause = Cause(evidence=entry.evidence, advice=f"{when}, run `mount {target}`.", detail=detail)
    if not is_share:  # mounting one that is down would hang
        steps = [f"mkdir -p {target}"] if "No such file" in content.stderr else []
        cause = cause.mended(
            f"Mount {entry.target}",
            *steps,
            f"mount {target}",
            why=f"{FSTAB} says that it should be mounted.{hidden}",
            effect=f"{entry.source} will be at {entry.target} again.",
            verify=Verification(command=f"mountpoint {target}"),
            undo="Unmount it again.",
            undo_commands=[f"umount {target}"],
        )
    case.report(_missing(entry, cause))


def _missing(entry: Entry, cause: Cause) -> Finding:
    impact = Impact.SERVICE_DOWN if entry.required else Impact.DEGRADED
    return MOUNT_MISSING.finding(entry.subject, cause, impact=impact, number=entry.number, source=entry.source)


CHECK = Check("mounts", examine, r"mount|fstab|boot|read.?only|EROFS", emergency=True)

"""Space and inodes on the system's own filesystems."""

from dataclasses import replace

from triage.checks.engine import Case, Cause, Check, Reading, command, read, together, unless_incomplete
from triage.checks.facts.folder_sizes import heaviest, largest
from triage.checks.facts.mounts import one_per_filesystem
from triage.checks.facts.space import DF_INODES, DF_SPACE, parse_df
from triage.checks.repairs.full_filesystems import impact_of, too_full
from triage.checks.rules.offline.layout import layout
from triage.core.regex import Regex

_LENT = Regex(r"/(?:dev|run)(?:/|$)")  # by the live system, for a chroot
_OUTLOOK = "A system that cannot write may fail to start its services, to finish an upgrade or to let anyone log in."


def examine(case: Case) -> Reading[None]:
    system = yield from layout(case)
    if "/" not in system.mounts:
        case.unchecked("space on /", f"{system.folder} is a folder on another system's disk. Mount the disk itself.")
    for place in ("/boot", "/usr", "/var", "/var/log"):
        if place in system.unmounted:
            system.hides(case, f"space on {place}", place)
    own = [mount for mount in system.mounts.values() if not mount.remote and not _LENT.match(mount.target)]
    yield from together(
        _measure(case, df, mount.target) for mount in one_per_filesystem(own) for df in (DF_SPACE, DF_INODES)
    )


def _measure(case: Case, df: str, place: str) -> Reading[None]:
    output = yield from read(f"{df} {command(place)}", timeout=10)
    if not (usages := parse_df(output)):
        case.unchecked(f"space on {place}", output)
    elif impact := impact_of(usage := replace(usages[0], target=place), case.thresholds):
        advice = f"Move what can be spared to another disk. Its files are in {case.identity.mounted_at}{place}."
        cause = Cause(advice=advice, detail=_OUTLOOK)
        sizes = yield from unless_incomplete(largest(usage, [place]))
        if sizes and (top := heaviest(sizes.seen, place)):
            cause = replace(cause, summary=str(top), evidence=top.evidence)
        case.report(too_full(usage, impact, cause))


CHECK = Check("disk space", examine, r"space|full|inode|ENOSPC")

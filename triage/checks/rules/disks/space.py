"""Space and inodes on every filesystem, and mounts that hang when they are asked."""

import re
from collections.abc import Sequence

from triage.checks.engine import (
    Case,
    Cause,
    Check,
    Format,
    Output,
    Reading,
    Unrecognised,
    command,
    gather,
    read,
    read_batched,
    together,
)
from triage.checks.facts.files import in_container
from triage.checks.facts.mounts import Mount, mount_table, one_per_filesystem
from triage.checks.facts.paths import is_nameable
from triage.checks.facts.space import DF_INODES, DF_SPACE, Usage, parse_df
from triage.checks.repairs.full_filesystems import impact_of, too_full
from triage.checks.rulebook.disks import DISK_FULL, DISK_INODES, MOUNT_HUNG
from triage.checks.rules.disks.culprit import Survey
from triage.checks.rules.disks.growth import what_fills
from triage.core.models import Impact
from triage.core.text import some

_PATIENCE = 3
_MOST_SEARCHED = 20  # each search walks a whole filesystem
_DEAD = "Stale (?:NFS )?file handle|not connected|Host is down|Input/output error|timed out"


def examine(case: Case) -> Reading[None]:
    mounts, container = yield from gather(mount_table(), in_container())
    # Each further probe of a mount that hangs would leave one more process that cannot be killed.
    hung = set(MOUNT_HUNG.subjects_in(case.earlier))
    case.report(*(finding for finding in case.earlier if MOUNT_HUNG.subjects_in([finding])))
    # An overlay repeats the figures of the disk beneath it, which only a container cannot see.
    own = [mount for mount in mounts.seen.values() if mount.type != "overlay" or mount.target == "/"]
    filesystems = [mount for mount in one_per_filesystem(own) if mount.target not in hung]
    local = [mount.target for mount in filesystems if not mount.remote and not mount.read_only]
    measurements = [_measure(case, "space", DF_SPACE, local), _measure(case, "inodes", DF_INODES, local)]
    measurements += [_probe(case, mount) for mount in filesystems if mount.remote]
    usages = [usage for answer in (yield from together(measurements)) for usage in answer]
    room = {usage.target: usage.free * 1024 for usage in usages if not usage.inodes}
    survey = Survey(case, mounts, room, MOUNT_HUNG.subjects_in(case.findings))
    yield from _report_the_full(survey, usages, container)


def _measure(case: Case, what: str, df: str, targets: Sequence[str]) -> Reading[list[Usage]]:
    outputs = yield from read_batched(df, filter(is_nameable, targets), timeout=10)
    usages = {usage.target: usage for output in outputs for usage in parse_df(output)}
    if missed := [target for target in targets if target not in usages]:
        failed = next((output for output in outputs if not output.ok or not output.is_whole), None)
        why = failed or f"`{df}` did not report it. Run that yourself."
        case.unchecked(f"{what} on {some(missed)}", why, emergency=not failed)
    return [usages[target] for target in targets if target in usages]


def _probe(case: Case, mount: Mount) -> Reading[list[Usage]]:
    answer = yield from read(f"{DF_SPACE} {command(mount.target)}", timeout=_PATIENCE)
    if error := re.search(_DEAD, answer.stderr):
        cause = Cause(evidence=answer.quote_matching(_DEAD), detail=f"It fails ({error[0]}).")
    elif answer.timed_out:
        cause = Cause(evidence=answer.quote_timeout(), detail=f"It did not answer within {_PATIENCE} s.")
    else:
        usages = [usage for usage in parse_df(answer) if usage.target == mount.target]
        if not usages and not mount.type.startswith("fuse"):  # FUSE shuts out all but its owner, by design
            case.unchecked(f"space on {mount.target}", answer)
        return [] if mount.read_only else usages
    behind = "the program that serves it" if mount.type.startswith("fuse") else "the server and the route to it"
    name = f"{mount.type} mount {mount.target} from {mount.source}"
    case.report(MOUNT_HUNG.finding(mount.target, cause.citing(*mount.evidence), mount=name, server=behind))
    return []


def _report_the_full(survey: Survey, usages: Sequence[Usage], container: bool) -> Reading[None]:
    full = {}
    for usage in sorted(usages, key=lambda usage: -usage.percent):
        impact = impact_of(usage, survey.case.thresholds)
        # A container's root is the host's disk, and its own problem only when writes are about to fail.
        if impact and not (container and usage.target == "/" and impact is Impact.DEGRADED):
            full[usage] = impact
    searched = list(full)[:_MOST_SEARCHED]
    causes = dict(zip(searched, (yield from together(what_fills(survey, usage) for usage in searched)), strict=True))
    survey.case.report(*(too_full(usage, impact, causes.get(usage, Cause())) for usage, impact in full.items()))


def _judge_df(case: Case, output: Output) -> None:
    usages = parse_df(output)
    for error in re.finditer(rf"(?m)^df: (?:cannot access )?(.{{1,4200}}): [^:\n]*(?:{_DEAD}).*", output.stdout):
        target, cause = error[1].strip("'`\u2018\u2019"), Cause(evidence=output.quote(error[0]))
        case.report(MOUNT_HUNG.finding(target, cause, mount=f"mount at {target}", server="the server or the device"))
    if not usages and not case.findings:
        raise Unrecognised
    reported = set()
    for usage in sorted(usages, key=lambda usage: (usage.source == "overlay", len(usage.target))):
        # Overlays and bind mounts repeat the figures of the filesystem beneath them.
        figures = (usage.size, usage.used, usage.free)
        repeats = usage.size and (usage.source, figures) in reported
        if (impact := impact_of(usage, case.thresholds)) and not usage.is_image and not repeats:
            case.report(too_full(usage, impact, Cause()))
            reported |= {(usage.source, figures), ("overlay", figures)}
        elif impact or not (usage.size or usage.percent):
            continue
        rule = DISK_INODES if usage.inodes else DISK_FULL
        case.shows(usage.target, usage.evidence, rule, MOUNT_HUNG, device=usage.source)


CHECK = Check("disk space", examine, r"space|full|inode|ENOSPC|quota|disk|upload|writ|nfs|hang")
FORMAT = Format(
    "df",
    r"^df\b",
    r"(?i:^[> ]*+filesystem\s.*(?:use%|capacity))|Use%.*Mounted on|Mounted on.*Use%|\d[\s>]*+%[\s>]++/",
    _judge_df,
)

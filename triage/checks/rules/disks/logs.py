"""Logs that fill a filesystem, and how to set them aside."""

import posixpath
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from itertools import chain

from triage.checks.engine import Cause, Fact, command
from triage.checks.facts.files import File
from triage.checks.facts.mounts import holding
from triage.checks.facts.processes import Process
from triage.checks.facts.space import Usage
from triage.checks.rules.disks.culprit import Culprit, Survey, freeing
from triage.core.regex import Regex
from triage.core.text import size_in_words, some

_ROTATED = Regex(r"[.-]\d[\d_-]*(?:\.(?:gz|xz|zst|bz2))?$|\.(?:old|gz|xz|zst|bz2)$")
_LOG = Regex(r"[._-]log$|\.(?:out|err|trace)$|/logs?/(?:[^/]+/)*[^/.]+(?:\.(?:txt|jsonl?|debug|info|warn))?$")
_ONLY_NAMED_LOG = Regex(
    r"/(?:\d+\.log|lastlog|faillog|tallylog|[uwb]tmp|tc\.log)$|/journal/|/\.git/|ib_logfile|aria_log|/pg_xlog/"
    r"|(?<![a-z])(?:wal|redo|undo|bin_?log|bin\.|relay|commit_?log|txn?_?log|transactions?|raft|kafka-logs)(?![a-z])"
)
_NO_PLACE_FOR_LOGS = Regex(r"/(?:$|boot|etc/|dev$|run/)")


def is_log(path: str) -> bool:
    return bool(_LOG.search(_ROTATED.sub("", path))) and not _ONLY_NAMED_LOG.search(path)


def runaway_logs(survey: Survey, usage: Usage, logs: Sequence[File], writers: Fact[Mapping[str, Process]]) -> Culprit:
    chief, size = max(logs, key=lambda log: log.on_disk), sum(log.on_disk for log in logs)
    paths = [log.path for log in logs]
    summary = f"the log {chief.path} has grown to {size_in_words(chief.on_disk)}"
    if chief.on_disk < size / 2:
        summary = f"{len(logs)} logs in {posixpath.commonpath(paths)} take {size_in_words(size)}"
    whose = f"written by {writers.seen[chief.path]}" if chief.path in writers.seen else f"owned by {chief.owner}"
    detail = f"{chief.path} takes {size_in_words(chief.on_disk)} and is {whose}."
    if len(logs) > 1:
        detail += f" With {len(logs) - 1} more logs it comes to {size_in_words(size)}."
    advice = f"See why it logs so much (`{command('tail', chief.path)}`), and rotate it by size, or it will refill."
    if chief.path.endswith("-json.log"):
        advice = "Cap container logs with `max-size` under `log-opts` in /etc/docker/daemon.json, and recreate it."
    closed = [path for path in paths if _ROTATED.search(path) and writers.is_whole and path not in writers.seen]
    cause = _set_aside(Cause(summary, chief.evidence, advice, detail), survey, usage, logs, closed)
    return Culprit(size // 1024, cause, paths)


def _set_aside(cause: Cause, survey: Survey, usage: Usage, logs: Sequence[File], closed: Sequence[str]) -> Cause:
    """Copies the logs to where there is room, and only then empties them. A step that fails stops the rest."""
    by_name: dict[str, File] = {}
    for log in logs:  # they are saved side by side
        by_name.setdefault(posixpath.basename(log.path), log)
    logs = list(by_name.values())
    size, home = sum(log.on_disk for log in logs), posixpath.dirname(logs[0].path)
    place = other_disk = _place_with_room(survey, usage, size, in_memory=False)
    if not other_disk:  # only compression can help, and what is compressed already would not shrink
        logs, closed = [log for log in logs if not log.path.endswith((".gz", ".xz", ".zst", ".bz2"))], []
        place = home if usage.free * 1024 > size / 4 else _place_with_room(survey, usage, size / 4, in_memory=True)
    if not logs or not place:
        return cause
    name = f"{posixpath.basename(logs[0].path)}-saved-{datetime.fromtimestamp(logs[0].modified, UTC):%Y%m%d}"
    folder, paths = posixpath.join(place, name), [log.path for log in logs]
    steps = _saving_steps(paths, closed, folder)
    if not other_disk and place != home:
        steps.append(command("mv", folder, home))
        folder = posixpath.join(home, name)
    return freeing(
        cause,
        usage,
        sum(log.on_disk for log in logs) / 1024 * (1 if other_disk else 0.75),
        f"Save {some(paths, 1)} in {folder}, then free the space",
        *steps,
        why="A log that is emptied in place stays open for its writer. Only lines written during the copy are lost.",
        undo=f"The old content is in {folder}.",
    )


def _place_with_room(survey: Survey, usage: Usage, size: float, *, in_memory: bool) -> str | None:
    for folder in chain(["/var/tmp"], survey.room):
        mount = holding(folder, survey.mounts.whole)
        if not mount or mount.remote or mount.target == usage.target or _NO_PLACE_FOR_LOGS.match(folder):
            continue
        if (mount.type == "tmpfs") == in_memory and survey.room.get(mount.target, 0) > size:
            return folder
    return None


def _saving_steps(paths: Sequence[str], closed: Sequence[str], folder: str) -> list[str]:
    steps = [command("mkdir", "-m", "700", folder)]
    if moved := [path for path in paths if path in closed]:
        steps.append(command("mv", *moved, folder))
    if emptied := [path for path in paths if path not in closed]:
        steps += [f"gzip -c {command(path)} > {command(f'{folder}/{posixpath.basename(path)}.gz')}" for path in emptied]
        steps.append(command("truncate", "-s", "0", *emptied))
    return steps

"""What fills a filesystem, and how to free it without losing anything of unknown worth."""

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase

from triage.checks.base import quote
from triage.checks.reading import Reading, read, read_all
from triage.checks.storage.df import Usage
from triage.checks.system.files import File
from triage.checks.system.processes import Process
from triage.checks.system.wording import repair, some
from triage.core.events import Read
from triage.core.models import Evidence, Proposal
from triage.core.text import plural, size_in_words

_ROTATED = r"[.-]\d[\d_-]*(?:\.(?:gz|xz|zst|bz2))?$|\.(?:old|gz|xz|zst|bz2)$"
_LOG = re.compile(r"[._-]log$|\.(?:out|err|trace)$|/logs?/(?:[^/]+/)*[^/.]+(?:\.(?:txt|jsonl?|debug|info|warn))?$")
_ONLY_NAMED_LOG = re.compile(
    r"/(?:\d+\.log|lastlog|faillog|tallylog|[uwb]tmp|tc\.log)$|/journal/|/\.git/|ib_logfile|aria_log|/pg_xlog/"
    r"|(?<![a-z])(?:wal|redo|undo|bin_?log|bin\.|relay|commit_?log|txn?_?log|transactions?|raft|kafka-logs)(?![a-z])"
)
_DATA = re.compile(r"\.(?:db|sqlite3?|ibd|frm|mdb|rdb|aof|wal|qcow2|vmdk|raw|img|sql|dump|bak)$|-wal$")
_KEPT = re.compile(r"(?i)mail|postfix|exim|mqueue|queue|backup|archive|upload|record|/\.git|mysql|postgres|pgsql")
_EXPIRING = re.compile(r"(?i)/(?:[^/]*[._-])?(?:sess(?:ions?)?|caches?|thumb(?:nail)?s)(?:[._-][^/]*)?(?:/|$)")
_TEMPORARY = re.compile(r"/(?:te?mp|scratch)(?:/|$)")
_EXPIRING_NAMES = ("sess_*", "sess-*", "*.sess", "*.session", "*.cache", "*.tmp", "*.temp")
_PACKAGE_CACHES = {
    "/var/cache/apt": "apt-get clean",
    "/var/cache/dnf": "dnf clean all",
    "/var/cache/yum": "yum clean all",
    "/var/cache/zypp": "zypper clean",
}
_REOPEN = {"nginx": "USR1", "rsyslogd": "HUP", "syslog-ng": "HUP", "apache2": "USR1", "httpd": "USR1"}
_GONE = "What is removed comes back only if a backup was taken."


@dataclass(frozen=True)
class Culprit:
    amount: int  # KiB or inodes, as df counts
    summary: str
    detail: str
    advice: str
    evidence: tuple[Evidence, ...]
    fix: Proposal | None = None
    paths: tuple[str, ...] = ()


def is_log(path: str) -> bool:
    return bool(_LOG.search(re.sub(_ROTATED, "", path))) and not _ONLY_NAMED_LOG.search(path)


def freeing(usage: Usage, amount: float, title: str, why: str, *steps: str, undo: str = _GONE) -> Proposal:
    """Its check is that at least half of the expected amount came free."""
    df = f"df -P{'i' if usage.inodes else 'k'} {shlex.quote(usage.target)}"
    freed = f"{amount:,.0f} inodes" if usage.inodes else size_in_words(amount * 1024)
    return repair(
        title,
        why,
        *steps,
        effect=f"About {freed} on {usage.target} will be free again.",
        verify=df,
        compare="<",
        expect=f"{usage.used - amount / 2:.0f}",
        column=3,
        undo=undo,
    )


def deleted_files(usage: Usage, holder: Process, files: Sequence[File], names: Mapping[str, str]) -> Culprit:
    largest = max(files, key=lambda it: it.on_disk)
    name, amount = names[largest.path], sum(it.on_disk for it in files) // 1024
    why = f"The space of {name} comes back only when {holder.name} closes it."
    advice, fix = f"Make {holder.name} reopen its files, or restart it cleanly; do not kill -9 it.", None
    if is_log(name) and holder.service and (signal := _REOPEN.get(holder.program)):
        step = f"systemctl kill --kill-who=main --signal={signal} {shlex.quote(holder.service)}"
        fix = freeing(usage, amount, f"Make {holder.service} reopen its logs", why, step)
    elif any(_DATA.search(names[it.path]) for it in files):
        advice = (
            f"{name} looks like live data. If it is needed, copy it from {largest.path} before {holder.name} stops."
        )
    elif holder.service and not holder.keeps_state:
        step = f"systemctl restart {shlex.quote(holder.service)}"
        fix = freeing(usage, amount, f"Restart {holder.service} to release {name}", why, step)
    elif is_log(name):
        step = f"truncate -s 0 {largest.path}"
        fix = freeing(usage, largest.on_disk / 1024, f"Empty the deleted log {name}", why, step)
    return Culprit(
        amount,
        f"{holder} holds the deleted file {name} open",
        f"{name} was deleted, but still takes {size_in_words(largest.on_disk)} because {holder} has it open.",
        advice,
        largest.evidence,
        fix,
    )


def runaway_logs(
    usage: Usage, logs: Sequence[File], writers: Mapping[str, Process], places: Sequence[tuple[str, int, bool]]
) -> Culprit:
    largest, size = max(logs, key=lambda it: it.on_disk), sum(it.on_disk for it in logs)
    writer = f"written by {writers[largest.path]}" if largest.path in writers else f"owned by {largest.owner}"
    others = f" With {len(logs) - 1} more logs it comes to {size_in_words(size)}." if logs[1:] else ""
    advice = f"See why it logs so much (`tail {shlex.quote(largest.path)}`), and rotate it by size, or it will refill."
    if largest.path.endswith("-json.log"):
        advice = "Cap container logs with `max-size` under `log-opts` in /etc/docker/daemon.json, and recreate it."
    summary = f"the log {largest.path} has grown to {size_in_words(largest.on_disk)}"
    if largest.on_disk < size / 2:
        summary = f"{len(logs)} logs in {posixpath.commonpath([it.path for it in logs])} take {size_in_words(size)}"
    return Culprit(
        size // 1024,
        summary,
        f"{largest.path} takes {size_in_words(largest.on_disk)} and is {writer}.{others}",
        advice,
        largest.evidence,
        _set_aside(usage, logs, writers, places),
        tuple(it.path for it in logs),
    )


def _set_aside(
    usage: Usage, logs: Sequence[File], writers: Mapping[str, Process], places: Sequence[tuple[str, int, bool]]
) -> Proposal | None:
    """Compresses the logs to where there is room, and only then empties them. A step that fails stops the rest."""
    logs = list({posixpath.basename(it.path): it for it in reversed(logs)}.values())[::-1]
    size, home = sum(it.on_disk for it in logs), posixpath.dirname(logs[0].path)
    on_disk = [folder for folder, room, in_memory in places if not in_memory and room > size]
    in_memory = [folder for folder, room, in_memory in places if in_memory and room > size / 4]
    here = [home] * (usage.free * 1024 > size / 4)
    if not on_disk:  # what is compressed already would not shrink
        logs = [it for it in logs if not it.path.endswith((".gz", ".xz", ".zst", ".bz2"))]
    place = next(iter([*on_disk, *here, *in_memory]), None)
    if not logs or place is None:
        return None
    name = f"{posixpath.basename(logs[0].path)}-saved-{datetime.fromtimestamp(logs[0].modified, UTC):%Y%m%d}"
    folder = posixpath.join(place, name)
    closed = [it.path for it in logs if re.search(_ROTATED, it.path) and it.path not in writers] if on_disk else []
    live = [it.path for it in logs if it.path not in closed]
    steps = [shlex.join(["mkdir", "-m", "700", folder])]
    steps += [shlex.join(["mv", *closed, folder])] * bool(closed)
    steps += [f"gzip -c {shlex.quote(it)} > {shlex.quote(f'{folder}/{posixpath.basename(it)}.gz')}" for it in live]
    steps += [shlex.join(["truncate", "-s", "0", *live])] * bool(live)
    if place in in_memory:
        steps.append(shlex.join(["mv", folder, home]))
        folder = posixpath.join(home, name)
    return freeing(
        usage,
        sum(it.on_disk for it in logs) / 1024 * (1 if on_disk else 0.75),
        f"Save {some([it.path for it in logs], 1)} in {folder}, then free the space",
        "A log that is emptied in place stays open for its writer. Only lines written during the copy are lost.",
        *steps,
        undo=f"The old content is in {folder}.",
    )


def known_stores(usage: Usage, listing: Read, sizes: Mapping[str, tuple[int, str]]) -> Reading[list[Culprit]]:
    """Folders that have their own tool for cleaning."""
    culprits = []
    for folder, (size, line) in sizes.items():
        taken = f"{folder} takes {size_in_words(size * 1024)}"
        plain = Culprit(size, taken, f"{taken}.", "", quote(listing, line), paths=(folder,))
        if folder in ("/var/log/journal", "/run/log/journal") and size > usage.used / 5:
            steps = "journalctl --rotate", f"journalctl --vacuum-size={max(size // 4, 1024)}K"
            fix = freeing(usage, size / 2, "Vacuum the journal", "This drops its oldest entries.", *steps)
            culprits.append(replace(plain, advice="Cap the journal with SystemMaxUse in journald.conf.", fix=fix))
        elif command := _PACKAGE_CACHES.get(folder.removesuffix("/archives") if folder == usage.target else folder):
            fix = freeing(usage, size / 2, "Clean the package cache", "It can all be downloaded again.", command)
            culprits.append(replace(plain, advice=f"Run `{command}`.", fix=fix))
        elif folder in ("/var/lib/docker", "/var/lib/containers") and size > usage.used / 5:
            logged = sum(it[0] for path, it in sizes.items() if path.endswith("-json.log"))
            culprits.append((yield from _container_store(usage, replace(plain, amount=size - logged))))
    return culprits


def _container_store(usage: Usage, store: Culprit) -> Reading[Culprit]:
    tool = "docker" if store.paths[0].endswith("docker") else "podman"
    summary, dangling = yield from read_all(f"{tool} system df", f"{tool} images -q -f dangling=true", timeout=20)
    rows = [line for line in summary.stdout.splitlines() if re.match(r"Images|Containers|Local Vol|Build Cache", line)]
    fix = None
    if dangling.ok and dangling.stdout.strip():
        fix = repair(
            "Prune dangling images",
            "They have no tag and no container uses them. Volumes, containers and tagged images stay.",
            f"{tool} image prune -f",
            effect=f"Their layers on {usage.target} will be free again.",
            verify=f"{dangling.command} | wc -l",
            compare="<",
            expect=str(len(dangling.stdout.split())),
            undo="They can only be built or pulled again.",
        )
    advice = f"See `{tool} system df -v`, and remove the images you know are unused. Never prune with --volumes."
    summary_line = f"the container store {store.summary}"
    return replace(store, summary=summary_line, advice=advice, evidence=store.evidence + quote(summary, *rows), fix=fix)


def large_file(usage: Usage, file: File, writer: Process | None) -> Culprit:
    taken = f"{file.path} takes {size_in_words(file.on_disk)}"
    changed = f"{datetime.fromtimestamp(file.modified, UTC):%Y-%m-%d %H:%M} UTC"
    who = f"{writer} is writing it" if writer else f"it belongs to {file.owner} and last changed {changed}"
    advice = f"Ask whether {file.path} is needed: move it elsewhere, or enlarge {usage.target}."
    return Culprit(file.on_disk // 1024, taken, f"{taken}; {who}.", advice, file.evidence)


def large_folder(
    usage: Usage, folder: str, size: int, files: Sequence[File], evidence: tuple[Evidence, ...]
) -> Reading[Culprit]:
    taken = f"{folder} takes {size_in_words(size * 1024)}"
    largest = [f"{it.path} ({size_in_words(it.on_disk)})" for it in files[:3]]
    detail = f"{taken}; the largest in it: {', '.join(largest)}." if largest else f"{taken}."
    advice = f"Ask the owner of {folder} what can go or move, or enlarge {usage.target}."
    return Culprit(size, taken, detail, advice, evidence, (yield from _expiry(usage, folder, size)))


def crowded_folder(usage: Usage, folder: str, count: int, evidence: tuple[Evidence, ...]) -> Reading[Culprit]:
    held = f"{folder} holds {count:,} files"
    advice = f"Find what keeps creating files in {folder}, and have the old ones expire."
    return Culprit(count, held, f"{held}.", advice, evidence, (yield from _expiry(usage, folder, count)))


def _expiry(usage: Usage, folder: str, amount: int) -> Reading[Proposal | None]:
    """Deletes by age, but only files whose name or folder says that they are meant to expire."""
    if _KEPT.search(folder) or folder == "/":
        return None
    find = f"find {shlex.quote(folder)} -xdev -type f"
    sample = (yield from read(f"{find} | head -n 200")).stdout.splitlines()
    names = [posixpath.basename(it) for it in sample]
    pattern = next((it for it in _EXPIRING_NAMES if sum(fnmatchcase(name, it) for name in names) > len(names) / 2), "")
    ages: tuple[int, ...] = (30, 7, 1)
    if pattern:
        find += f" -name {shlex.quote(pattern)}"
    elif any(_DATA.search(name) for name in names):
        return None
    elif not _EXPIRING.search(folder):
        if not _TEMPORARY.search(folder) or not usage.inodes:
            return None
        find, ages = f"{find} -size -64k", (30, 7)
    measure = "| wc -l" if usage.inodes else "-printf '%k\\n'"
    answers = yield from read_all(*(f"{find} -mmin +{days * 1440} {measure}" for days in ages))
    freed = [sum(int(line) for line in answer.stdout.splitlines() if line.isdigit()) for answer in answers]
    if freed[-1] < max(amount / 5, 1):
        return None
    days, gain = next(it for it in zip(ages, freed, strict=True) if it[1] >= 0.8 * freed[-1])
    title = f"Delete the {pattern or 'temporary'} files in {folder} that are older than {plural(days, 'day')}"
    why = "Session, cache and temporary files are meant to expire, and nothing has expired these. Newer ones stay."
    return freeing(usage, gain, title, why, f"{find} -mmin +{days * 1440} -delete")

"""Folders that have a tool of their own for cleaning."""

import posixpath
import re
from collections.abc import Mapping

from triage.checks.engine import Cause, Reading, command, gather, read, read_all, unless_incomplete
from triage.checks.facts.files import LANDMARKS, listing_of
from triage.checks.facts.folder_sizes import Size
from triage.checks.facts.kernels import kernels_among
from triage.checks.facts.services import running
from triage.checks.facts.space import Usage
from triage.checks.facts.vitals import vitals
from triage.checks.repairs.images import with_pruning
from triage.checks.rulebook.databases import DB_LOG_RETAINED, DB_NOT_SAVING
from triage.checks.rules.disks.culprit import Culprit, freeing
from triage.core.regex import Regex
from triage.core.text import plural, size_in_words, some

_PACKAGE_CACHES = {
    "/var/cache/apt": "apt-get clean",
    "/var/cache/dnf": "dnf clean all",
    "/var/cache/yum": "yum clean all",
    "/var/cache/zypp": "zypper clean",
}
_CONTAINER_STORES = {"/var/lib/docker": "docker", "/var/lib/containers": "podman"}
_WAL = Regex(r"/(?:pg_wal|[0-9A-F]{24})$")
_SLOTS = "/var/lib/postgresql/*/*/pg_replslot/* /var/lib/pgsql/*/data/pg_replslot/* /var/lib/pgsql/data/pg_replslot/*"
_BINARY_LOG = Regex(r"(?:bin|binlog)\.\d{6,}$")
_KEEP_BINARY_LOGS = "Never delete binary logs by hand. PURGE BINARY LOGS does it, once replicas and backups have them."
_KEEP_THE_WAL = (
    "Never delete files there: that can destroy the database. See what keeps them (archive_command, a replication "
    "slot, wal_keep_size or max_wal_size), or enlarge the filesystem."
)


def known_stores(usage: Usage, sizes: Mapping[str, Size]) -> Reading[list[Culprit]]:
    culprits = []
    for path, size in sizes.items():
        is_large = size.amount > usage.used / 5
        if path in ("/var/log/journal", "/run/log/journal") and is_large:
            culprits.append(_journal(usage, size))
        elif clean := _PACKAGE_CACHES.get(path.removesuffix("/archives") if path == usage.target else path):
            culprits.append(_package_cache(usage, size, clean))
        elif path in _CONTAINER_STORES and is_large:
            logged = sum(log.amount for log in sizes.values() if log.path.endswith("-json.log"))
            culprits.append(Culprit(size.amount - logged, (yield from _container_store(size)), [path]))
    if usage.target == "/boot" and (kernels := (yield from unless_incomplete(_old_kernels(usage)))):
        culprits.append(kernels)
    return culprits


def write_ahead_logs(usage: Usage, sizes: Mapping[str, Size]) -> Reading[list[Culprit]]:
    """Only PostgreSQL may clear its own away, so the finding joins the one that says why it does not."""
    large = [size for size in sizes.values() if size.amount > usage.used / 3]
    if not any(_WAL.search(path) for path in sizes):
        return []
    servers = yield from running("postgres")
    links = yield from read_all(*(command("readlink", "-f", f"/proc/{own.main.pid}/cwd/pg_wal") for own in servers))
    owners = {link.seen.strip(): server for link, server in zip(links, servers, strict=True)}
    culprits = []
    for size in large:
        if size.path in owners or size.path.endswith("/pg_wal"):
            suspects = [owners[size.path]] if size.path in owners else [own for own in servers if own.container]
            causes = [rule.on(server.name) for server in suspects for rule in (DB_NOT_SAVING, DB_LOG_RETAINED)]
            detail = f"{size}.{(yield from _what_may_keep(size.path))}"
            cause = Cause(f"PostgreSQL's write-ahead log {size}", size.evidence, _KEEP_THE_WAL, detail, causes)
            culprits.append(Culprit(size.amount, cause, [size.path]))
    return culprits


def binary_logs(usage: Usage, sizes: Mapping[str, Size]) -> list[Culprit]:
    """Only MySQL may purge its own, so the finding joins the one that says how."""
    folders = {posixpath.dirname(path) for path in sizes if _BINARY_LOG.search(path)}
    culprits = []
    for size in (size for size in sizes.values() if size.path in folders and size.amount > usage.used / 3):
        causes = [DB_LOG_RETAINED.anywhere]
        cause = Cause(f"{size}, with MySQL's binary logs", size.evidence, _KEEP_BINARY_LOGS, f"{size}.", causes)
        culprits.append(Culprit(size.amount, cause, [size.path]))
    return culprits


def _what_may_keep(wal: str) -> Reading[str]:
    """From the files alone, since a server whose disk is full may not answer."""
    slots, marks = yield from gather(listing_of(_SLOTS), read(command("ls", "-1A", f"{wal}/archive_status")))
    names = [path.rpartition("/")[2] for path in slots.seen]
    waiting = marks.seen.count(".ready")
    found = f" It may be kept by the replication slot {some(names)}." if names else ""
    return found + (f" {plural(waiting, 'file')} of it have yet to pass archive_command." if waiting > 2 else "")


def _journal(usage: Usage, size: Size) -> Culprit:
    cause = Cause(str(size), size.evidence, "Cap the journal with SystemMaxUse in journald.conf.", f"{size}.")
    steps = "journalctl --rotate", f"journalctl --vacuum-size={max(size.amount // 4, 1024)}K"
    cause = freeing(cause, usage, size.amount / 2, "Vacuum the journal", *steps, why="This drops its oldest entries.")
    return Culprit(size.amount, cause, [size.path])


def _package_cache(usage: Usage, size: Size, clean: str) -> Culprit:
    cause = Cause(str(size), size.evidence, f"Run `{clean}`.", f"{size}.")
    cause = freeing(cause, usage, size.amount / 2, "Clean the package cache", clean, why="It can be downloaded again.")
    return Culprit(size.amount, cause, [size.path])


def _container_store(size: Size) -> Reading[Cause]:
    tool = _CONTAINER_STORES[size.path]
    advice = f"See `{tool} system df -v`, and remove the images you know are unused. Never prune with --volumes."
    return with_pruning(Cause(f"the container store {size}", size.evidence, advice, f"{size}."), tool, size.path)


def _old_kernels(usage: Usage) -> Reading[Culprit | None]:
    files, counters = yield from gather(listing_of(LANDMARKS), vitals())
    kernels, running = kernels_among(files.whole), counters.first("/proc/sys/kernel/osrelease")
    versions = [kernel.version for kernel in kernels]
    # The running one is known to work. Where it is not here, the one before the newest stands in for it.
    kept = sorted({running, versions[-1]}) if running in versions else versions[-2:]
    if not (old := [kernel for kernel in kernels if kernel.version not in kept]):
        return None
    amount = sum(file.on_disk for kernel in old for file in (kernel.file, kernel.initramfs) if file) // 1024
    cause = Cause(
        f"it holds {plural(len(old), 'old kernel')}",
        [quote for kernel in old[:3] for quote in kernel.file.evidence],
        f"Remove their packages with the package manager. Keep {some(kept)}.",
        f"Old kernels take {size_in_words(amount * 1024)} in /boot: {some([kernel.version for kernel in old], 8)}.",
    )
    owners = yield from read(command("dpkg", "-S", *(kernel.file.path for kernel in old)))
    packages = re.findall(r"(?m)^(linux-image-[\w.+~-]+): /boot/", owners.seen)
    if running and len(packages) == len(old):
        title, step = f"Remove {some(packages)}", command("dpkg", "--purge", *packages)
        why = f"They are neither running nor the newest. Keep {some(kept)}."
        cause = freeing(cause, usage, amount, title, step, why=why, undo="Install the packages again.")
    return Culprit(amount, cause, ["/boot"])

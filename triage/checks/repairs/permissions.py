"""Why an account is denied a path, with the least change that lets it in and the check that shows that it was made.

Each function returns None if nothing stops the account. What is private to the system or to another user is never
opened, and a folder that all share is never handed over: the cause then has no fix.
"""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from triage.checks.engine import Cause, Reading, Step, command, read, together, unless_incomplete
from triage.checks.facts.files import File, stat_files
from triage.checks.facts.paths import is_plain, is_shared, lineage
from triage.checks.facts.permissions import EXECUTE, READ, WRITE, Account, Barrier, Way, barriers
from triage.checks.facts.texts import Text
from triage.checks.facts.unit_files import files_of, setting
from triage.checks.facts.units import Unit
from triage.checks.repairs import edits, grants
from triage.checks.repairs.grants import Grant
from triage.checks.repairs.restarts import DAEMON_RELOAD
from triage.core.regex import Regex

# What a site plainly means to publish. Any other file may be unreadable on purpose.
_PUBLISHED = Regex(r"(?i).*\.(?:html?|css|js|png|jpe?g|gif|svg|webp|ico|woff2?)")
_MOST_OPENED_FILES = 40


def shut_out(way: Way, account: Account, need: int, *, denied: bool = False) -> Reading[Cause | None]:
    """For a service's own files, folders and programs. `need` and `denied` are as for `barriers`."""
    found = yield from barriers(way, account, need, denied=denied)
    if not found:
        return None
    if need & WRITE and way.end and not way.end.is_folder:
        found = [_with_data_folder(barrier, way.end) for barrier in found]
    first = found[0]
    consequence = "" if first.file == way.end else f", so it cannot use {way.path}"
    advice = f"Give {account.user} that access and no more. Do not use chmod 777, and do not run it as root instead."
    cause = replace(_cause_of(found, advice), summary=f"{first}{consequence}")
    changes = yield from together(unless_incomplete(grants.for_service(barrier, way.path)) for barrier in found)
    return _mended(cause, f"Give {account.user} the access it needs to {first.file.path}", changes)


def unpublished(way: Way, worker: Account, *, root: str = "", denied: bool = False) -> Reading[Cause | None]:
    """For a page or folder that a web server must read. Given the site's `root`, the fix takes in the page's like.

    A file that `is_published` does not know, such as a password file, is opened to the worker alone.
    """
    end = way.end
    found = yield from barriers(way, worker, READ if end and not end.is_folder else EXECUTE, denied=denied)
    if not found:
        return None
    if grants.is_private(found[0].file.path, worker.user):
        return _cause_of(found, f"Move the site out of {found[0].file.path}, which is closed on purpose.")
    cause = _cause_of(found, f"If {way.path} is meant to be served, let {worker.user} read it, and no more.")
    public = bool(root) or is_published(way.path)
    site = _real(root, way) if root else ""
    inside = [barrier for barrier in found if site in lineage(barrier.file.path)]
    changes = [
        grants.for_visitor(barrier, public=public and (barrier in inside or not site or barrier.file == end))
        for barrier in found
    ]
    cause = _mended(cause, f"Let {worker.user} read {root or way.path}", changes)
    if not cause.fix or not inside or found[-1].acl:
        return cause
    alike = (yield from unless_incomplete(_shut_alike(inside, site))) or []
    if len(alike) > _MOST_OPENED_FILES:
        detail = f"{len(alike)} more files and folders are shut in the same way. The fix opens {_MOST_OPENED_FILES}."
        cause = replace(cause, detail=detail)
    further = (grants.for_visitor(barrier, public=True) for barrier in alike[:_MOST_OPENED_FILES])
    return cause.then(*(step for change in further if change for step in change.steps))


def is_published(path: str) -> bool:
    return bool(_PUBLISHED.fullmatch(path)) and not re.search(r"(?i)/\.|private|secret|admin|internal", path)


def socket_closed(way: Way, client: Account, maker: Unit | None) -> Reading[Cause | None]:
    """`maker` is the .socket or .service unit that makes it anew at each start, so its settings are changed too."""
    found = yield from barriers(way, client, WRITE)
    if not found or not way.end:
        return None
    advice = (
        f"Have it create its socket with the group {client.groups[0]} and mode 0660, or a restart brings this back."
    )
    cause = _cause_of(found, advice)
    whose = maker.name if maker else "the backend"
    cause = replace(cause, summary=f"{cause.summary}, so it cannot use the socket {way.path} of {whose}")
    changes = [grants.for_visitor(barrier, public=False) for barrier in found]
    cause = _mended(cause, f"Let {client.user} use {way.path}", changes)
    if not maker or not cause.fix:
        return cause
    files = yield from files_of(maker)
    lasting = [*_socket_settings(found[-1], maker, files), *_folder_setting(found[0], files)]
    return cause.then(*lasting, DAEMON_RELOAD) if lasting else cause


def _cause_of(found: Sequence[Barrier], advice: str) -> Cause:
    return Cause(" and ".join(map(str, found)), [quote for barrier in found for quote in barrier.evidence], advice)


def _mended(cause: Cause, title: str, changes: Sequence[Grant | None]) -> Cause:
    known = [change for change in changes if change]
    if len(known) < len(changes):
        return cause
    cause = cause.mended(title)
    for change in known:
        cause = cause.then(*change.steps, verify=change.verify)
    return cause


def _with_data_folder(barrier: Barrier, written: File) -> Barrier:
    """A folder that is closed as a whole is a data folder, in which the service also makes files."""
    folder = barrier.file.path
    is_data_folder = folder == posixpath.dirname(written.path) and not is_shared(folder)
    return replace(barrier, need=barrier.need | WRITE) if is_data_folder else barrier


def _real(root: str, way: Way) -> str:
    """The site's folder with links resolved, which is as far above the way's end as it is above its path."""
    if not way.end or root not in lineage(way.path):
        return root
    return way.end.path.removesuffix(way.path.removeprefix(root))


def _shut_alike(known: Sequence[Barrier], site: str) -> Reading[list[Barrier]]:
    """A recursive chmod or chown also hits the other published files, and the folders above them."""
    search = command("find", site, "-xdev", "-maxdepth", 4, "!", "-perm", "-004", "!", "-type", "l")
    closed = [path for path in (yield from read(search, timeout=5)).lines if is_plain(path)]
    pages = [path for path in closed if is_published(path.removeprefix(site))]
    on_the_way = {step for page in pages for step in lineage(page)}
    files = yield from stat_files(path for path in closed if path in on_the_way)
    shut = {_shape(barrier.file) for barrier in known}
    private = {path for path, file in files.items() if _shape(file) not in shut and path != site}
    wanted = {step for page in pages if private.isdisjoint(lineage(page)) for step in lineage(page)}
    wanted -= {site, *(barrier.file.path for barrier in known)}
    return [
        Barrier(file, known[0].account, EXECUTE if file.is_folder else READ)
        for path, file in files.items()
        if path in wanted
    ]


def _shape(file: File) -> tuple[str, int, str, str]:
    return file.kind, file.mode, file.owner, file.group


def _socket_settings(barrier: Barrier, maker: Unit, files: Sequence[Text]) -> list[Step]:
    group = barrier.account.groups[0]
    if not barrier.file.is_socket:
        return []
    if maker.name.endswith(".socket"):
        folder = f"/etc/systemd/system/{maker.name}.d"
        settings = f"[Socket]\nSocketGroup={group}\nSocketMode=0660\n"
        return [command("mkdir", "-p", folder), edits.create(f"{folder}/web-server.conf", settings)]
    if barrier.file.group != group or not (place := setting(files, "UMask")):
        return []
    file, number = place
    edit = edits.rewrite(file, {number: "UMask=0007"})
    return [edit] if edit else []


def _folder_setting(barrier: Barrier, files: Sequence[Text]) -> list[Step]:
    if not barrier.file.is_folder or not (place := setting(files, "RuntimeDirectoryMode")):
        return []
    file, number = place
    mode = barrier.file.mode | (0o010 if barrier.account.class_in(barrier.file) == "g" else 0o001)
    edit = edits.rewrite(file, {number: f"RuntimeDirectoryMode={mode:04o}"})
    return [edit] if edit else []

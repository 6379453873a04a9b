"""Follows a program's own complaint to the file or folder that it is about."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from triage.checks.engine import Cause, Reading, command
from triage.checks.facts.files import File
from triage.checks.facts.journal import Entry
from triage.checks.facts.mounts import holding, mount_table
from triage.checks.facts.paths import is_shared, paths_in
from triage.checks.facts.permissions import READ, WRITE, Account, Way, way_to
from triage.checks.facts.servers import lines_with
from triage.checks.facts.texts import Text
from triage.checks.facts.unit_files import setting, sources_of, value_of
from triage.checks.facts.units import Unit
from triage.checks.repairs.absence import is_simply_gone, lost, unmade
from triage.checks.repairs.permissions import shut_out
from triage.checks.repairs.programs import unrunnable
from triage.checks.repairs.restarts import override
from triage.checks.rulebook.jobs import LOGROTATE_BROKEN
from triage.checks.rules.services.attempt import Attempt
from triage.core.regex import Regex

_DENIED = Regex(
    r"(?i)permission denied|EACCES|not (?:writ|read)able|cannot (?:write|read|open|create)|unable to (?:open|write)"
)
_ABSENT = Regex(r"(?i)no such file|nonexistent|ENOENT|not found|does not exist|missing")
_READ_ONLY = Regex(r"(?i)read-only file ?system|EROFS")
_NEEDS_SETUID = Regex(r"mail_queue_enter: .*Permission denied|no new privileges|effective uid is not 0")
_FAILS = Regex(r"(?i)fail|error|fatal|can't|cannot|could not|unable")
_WRITING = Regex(r"(?i)\b(?:creat|writ|mkdir|touch|append|sav|bind|lock|tee\b|mv\b|rm\b)|nonexistent")
_FOLDER = Regex(r"(?i)(?<!file or )\b(?:director(?:y|ies)|folder|dir|cd|chdir|mkdir)\b(?! nonexistent)")
_TOO_OPEN = r"(?i)too open|too permissive|(?:insecure|invalid|bad|unsafe) permissions|world[- ](?:access|read|writ)"
_WRITTEN = Regex(r"(?:/var)?/(?:run|tmp)/.*|/var/(?:log|lib|cache|spool)/.*|.*\.(?:log|pid|lock|sock|db|tmp|out)")
_GIVEN = Regex(r".*\.(?:json|ya?ml|toml|ini|conf|cfg|cnf|env|pem|key|crt|py|sh|jar|js)|/etc/.*")
_HOMES_OF_SERVICES = ("/var/lib", "/var/log", "/var/cache", "/var/spool", "/var/run", "/run", "/srv")


def is_its_output(path: str) -> bool:
    """Whether a service writes such a file, as opposed to being given it."""
    return bool(_WRITTEN.fullmatch(path)) and not _GIVEN.fullmatch(path)


def obstructed(attempt: Attempt, *, lost_files: bool = True) -> Reading[Cause | None]:
    if not attempt.own_words or not (account := (yield from attempt.account())):
        return None
    sources = yield from sources_of(attempt.unit)
    for entry in attempt.own_words:
        if unprivileged := _lost_its_privilege(entry, sources):
            return unprivileged
        for path in attempt.paths_named_in(entry)[:3] or _paths_it_may_mean(entry, attempt.unit, sources):
            words = entry.text.replace(path, "")
            complains = any(sign.search(words) for sign in (_DENIED, _ABSENT, _READ_ONLY, _FAILS))
            if not complains or re.match(r"/(?:dev|proc|sys)/", path) or not (way := (yield from way_to(path))):
                continue
            confined = yield from _confined(way, words, attempt.unit, sources)
            naming = [*sources, *(yield from _settings_that_name(way, attempt))]
            if cause := confined or (yield from _obstacle(way, words, account, naming, lost_files)):
                return cause.citing(*entry.evidence)
    return None


def _settings_that_name(way: Way, attempt: Attempt) -> Reading[list[Text]]:
    installed = attempt.installation
    places = (yield from lines_with(installed, way.missing)) if installed and way.missing else []
    return [place.file for place in places]


def _lost_its_privilege(entry: Entry, sources: Sequence[Text]) -> Cause | None:
    place = setting(sources, "NoNewPrivileges|DynamicUser") if _NEEDS_SETUID.search(entry.text) else None
    if not place or place.value not in ("yes", "true", "1"):
        return None
    summary = f"{place.line.strip()} in {place.path} takes the rights from a setuid or setgid program that it runs"
    advice = "Have it do without that program, as by sending mail over SMTP, or take that line out."
    return Cause(summary, (*entry.evidence, *place.evidence), advice)


def _paths_it_may_mean(entry: Entry, unit: Unit, sources: Sequence[Text]) -> list[str]:
    """A guess, which only a start that then succeeds can bear out."""
    if unit["SubState"] == "running" or not _DENIED.search(entry.text) or re.search(r"bind|\w/\w", entry.text):
        return []
    mentioned = dict.fromkeys(path for file in sources for path in paths_in(file.content) if not is_shared(path))
    return [path for path in mentioned if _WRITTEN.fullmatch(path) or _GIVEN.fullmatch(path)][:6]


def _obstacle(
    way: Way, words: str, account: Account, sources: Sequence[Text], lost_files: bool
) -> Reading[Cause | None]:
    path, denied = way.path, "permission denied" in words.lower()
    is_run = any(file.matching(rf"^\s*+(?:exec )?{re.escape(path)}(?!\S)") for file in sources)
    if re.search(r"\bexec\b|bad interpreter|: not found", words) or (is_run and denied):
        return (yield from unrunnable(path, account, sources))
    writing = bool(_WRITING.search(words)) or is_its_output(path)
    if way.end:
        return (yield from _unusable(way, words, writing, account))
    if cause := (yield from _no_folder(way, words, writing, account, sources)):
        return cause
    if (writing or denied) and (closed := (yield from shut_out(way, account, 0 if _GIVEN.fullmatch(path) else WRITE))):
        return closed
    if (writing or denied) and not _ABSENT.search(words):
        return None
    return (yield from lost(way, "the file", sources)) if lost_files or not (yield from is_simply_gone(way)) else None


def _unusable(way: Way, words: str, writing: bool, account: Account) -> Reading[Cause | None]:
    if "is a directory" in words.lower():
        return None  # no right would help, and its own words say what is wrong
    denied = "permission denied" in words.lower()
    if not writing and (unreadable := (yield from shut_out(way, account, READ, denied=denied))):
        return unreadable
    may_write = writing or (denied and not _GIVEN.fullmatch(way.path))
    return (yield from shut_out(way, account, READ | WRITE, denied=denied)) if may_write else None


def _no_folder(way: Way, words: str, writing: bool, account: Account, sources: Sequence[Text]) -> Reading[Cause | None]:
    path, folder = way.path, posixpath.dirname(way.path)
    if way.nearest and not way.nearest.is_folder:
        advice = f"Move {way.nearest.path} aside, and create a folder there."
        return Cause(f"{way.nearest.path} is a file where a folder is expected", way.nearest.evidence, advice)
    is_a_folder = (writing and folder in _HOMES_OF_SERVICES) or _FOLDER.search(words)
    if is_a_folder and not posixpath.splitext(path)[1]:
        return (yield from unmade(way, "its folder", sources, account))
    if way.missing != path and (writing or not _GIVEN.fullmatch(path)):
        cause = yield from unmade(replace(way, path=folder), "its folder", sources, account)
        return replace(cause, summary=f"{cause.summary}, so it cannot use {path}")
    return None


def _confined(way: Way, words: str, unit: Unit, sources: Sequence[Text]) -> Reading[Cause | None]:
    """The path is fine on the machine, but not in the unit's sandbox."""
    path = way.path
    place = setting(sources, "ProtectHome")
    if place and place.value in ("yes", "true", "tmpfs") and path.startswith(("/home/", "/root/")):
        advice = f"Move {path} out of the home folders, or relax ProtectHome."
        return Cause(f"ProtectHome in {place.path} hides {path} from it", place.evidence, advice)
    if not way.nearest or not _READ_ONLY.search(words):
        return None
    if (mount := holding(way.nearest.path, (yield from mount_table()).whole)) and mount.read_only:
        advice = f"Find out why {mount.target} is read-only before you remount it: a failing disk does this."
        return Cause(f"{path} is on {mount.target}, which is mounted read-only", mount.evidence, advice)
    if not (place := setting(sources, "ProtectSystem|ProtectHome|ReadOnlyPaths|DynamicUser")):
        return None
    cause = Cause(f"{place.line.strip()} in {place.path} makes {path} read-only to it", place.evidence)
    opened = way.nearest.path
    if not way.nearest.is_folder and not is_shared(posixpath.dirname(opened)):
        opened = posixpath.dirname(opened)
    if (is_shared(opened) and way.nearest.is_folder) or opened in value_of(sources, "ReadOnlyPaths").split():
        return replace(cause, advice="Have it write elsewhere, or change that setting if it is a mistake.")
    return cause.mended(f"Let {unit.name} write to {opened}", *override(unit, "ReadWritePaths", opened))


def too_open(attempt: Attempt) -> Reading[Cause | None]:
    """Careful programs refuse a key or a data folder that others can reach."""
    if not (said := attempt.said(_TOO_OPEN)):
        return None
    if "parent directory has insecure permissions" in said.text:  # logrotate names the log, and means its folder
        return Cause(said.text[:300], said.evidence, caused_by=[LOGROTATE_BROKEN.anywhere])
    for path in attempt.paths_named_in(said):
        way = yield from way_to(path)
        if way and way.end and way.end.mode & 0o077 and not is_shared(path):
            cause = Cause(f"{way.end} is open to other users", said.evidence + way.end.evidence)
            change = "go=" if way.end.owner == attempt.user else "g-w,o="
            cause = cause.mended(f"Close {path} to other users", command("chmod", change, path))
            return (yield from _still_readable(cause, way.end, attempt))
    return None


def _still_readable(cause: Cause, file: File, attempt: Attempt) -> Reading[Cause]:
    """A service that could read it only because everyone could, keeps that through its own group."""
    account = (yield from attempt.account()) if file.owner == file.group == "root" != attempt.user else None
    return cause.then(command("chgrp", account.groups[0], file.path)) if account else cause

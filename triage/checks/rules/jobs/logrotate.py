"""Logs that are no longer rotated, because logrotate skips their settings."""

import posixpath
import re
from dataclasses import replace

from triage.checks.engine import Case, Cause, Output, Reading, command, first_of, read, separately, unless_incomplete
from triage.checks.facts.files import File, exists, stat_files
from triage.checks.facts.paths import BACKUP, is_plain
from triage.checks.facts.permissions import account_names
from triage.checks.facts.texts import Text, text_of
from triage.checks.facts.units import show
from triage.checks.repairs import edits
from triage.checks.repairs.copies import reverted
from triage.checks.repairs.grants import restoring
from triage.checks.repairs.spelling import meant
from triage.checks.rulebook.jobs import LOGROTATE_BROKEN
from triage.core.models import Verification
from triage.core.regex import Regex

_TEST = "logrotate -d /etc/logrotate.conf"
_UNIT = "logrotate.service"
_FOLDER = "/etc/logrotate.d"
_OPTIONS = """
    hourly daily weekly monthly yearly rotate compress nocompress delaycompress missingok notifempty create copytruncate
    size maxsize minsize maxage dateext dateformat sharedscripts prerotate postrotate endscript olddir
""".split()  # noqa: SIM905
_COMPLAINT = Regex(
    r"(?:error|warning): (?:(?P<file>[\w./@+-]++):(?:(?P<line>\d{1,9}) |(?=prerotate))(?P<message>.*)"
    r"|Ignoring (?P<ignored>\S++) because (?:it is writable|the file owner|of bad file mode).*"
    r"|skipping \"(?P<log>[^\"]++)\" because parent directory has insecure permissions)"
)
# A log, the state file or logrotate's own settings are not there, so nothing waits to be rotated.
_HARMLESS = Regex(r"warning: .*|.*: No such file or directory")


def examine(case: Case) -> Reading[None]:
    if not case.identity.root:
        if (yield from exists("/etc/logrotate.conf")):
            case.unchecked("log rotation", "testing it takes root; run with --sudo.")
        return
    test = yield from read(f"{_TEST} 2>&1 | grep -E '^(error|warning): '")
    if test.missing:
        case.not_applicable("log rotation", "logrotate is not installed")
        return
    complaints: dict[str, re.Match[str]] = {}
    for found in filter(None, map(_COMPLAINT.match, test.lines)):  # after a file's first error come its consequences
        path = posixpath.join(_FOLDER, found["file"] or found["ignored"] or posixpath.dirname(found["log"]))
        if is_plain(path):
            complaints.setdefault(path, found)
    for line in test.lines:
        if not complaints and not _HARMLESS.fullmatch(line):
            test.mark_unparsed(line)
    yield from separately(_judge(case, test, path, found) for path, found in complaints.items())


def _judge(case: Case, test: Output, path: str, found: re.Match[str]) -> Reading[None]:
    if found["file"]:
        traced = _rejected_line(path, int(found["line"] or 0), found["message"])
    else:
        traced = _too_open(path, found["log"])
    cause = (yield from unless_incomplete(traced)) or Cause(f"logrotate objects to {path}")
    effect = "logrotate accepts it, and rotates those logs at its next run."
    cause = cause.citing(*test.quote(found[0])).then(verify=_no_longer_says(found[0]), effect=effect)
    if cause.fix and any(unit["ActiveState"] == "failed" for unit in (yield from unless_incomplete(show(_UNIT))) or ()):
        cause = cause.then(command("systemctl", "reset-failed", _UNIT))
    case.report(LOGROTATE_BROKEN.finding(path, cause))


def _no_longer_says(complaint: str) -> Verification:
    """A run that gets as far as the logs says "Handling" once. That must be all that is counted."""
    ran = f"{_TEST} 2>&1 | grep -c '^Handling '"
    counted = f"{_TEST} 2>&1 | {command('grep', '-cF', '-e', 'Handling ', '-e', complaint)}"
    return Verification(command=f"{ran} && {counted}", compare="=", expect="1")


def _too_open(path: str, log: str) -> Reading[Cause | None]:
    """A file of settings, or a folder of logs."""
    if not (file := (yield from stat_files([path])).get(path)):
        return None
    if file.is_folder:
        advice = f"Add `su {file.owner} {file.group}` to the logrotate settings of these logs, or close the folder."
        cause = Cause(f"logrotate skips the logs in {file}, which others may write to", file.evidence, advice)
        return (yield from unless_incomplete(_as_its_owner(cause, file, log))) or cause
    cause = Cause(f"logrotate ignores {file}, which others may write to", file.evidence)
    return restoring(file, replace(file, mode=0o644, owner="root")).mends(cause, f"Let only root write to {path}")


def _as_its_owner(cause: Cause, folder: File, log: str) -> Reading[Cause | None]:
    """With `su`, logrotate has no more rights in the folder than its owner, who must then own the log too."""
    own = (yield from stat_files([log])).get(log)
    if not own or folder.mode & 0o002 or folder.owner not in ("root", own.owner):
        return None
    holders = (yield from read(command("grep", "-rlF", "-e", f"{folder.path}/", _FOLDER))).lines
    if len(holders) != 1 or not is_plain(holders[0]):
        return None
    file = yield from text_of(holders[0])
    names, braces = file.matching(rf"^[^#]*{re.escape(folder.path)}/"), file.matching(r"^[^#]*\{\s*+$")
    if not names or not (opening := next((number for number in braces if number >= names[0]), 0)):
        return None
    su = f"su {folder.owner} {folder.group}"
    cause = replace(cause, summary=f"{cause.summary}, since {file.path} line {opening} has no `su`")
    return cause.mended(f"Add `{su}` to {file.path}", edits.rewrite(file, {opening: f"{file.line(opening)}\n    {su}"}))


def _rejected_line(path: str, number: int, message: str) -> Reading[Cause | None]:
    file = yield from text_of(path)
    if "\r\n" in file.content:
        return edits.with_unix_endings(Cause(f"{path} has Windows (CRLF) line endings, which logrotate rejects"), file)
    if twice := re.match(r"duplicate log entry for (/\S+)", message):
        return (yield from _duplicate(path, twice[1])).citing(*file.quote(number))
    where = f"{path} line {number}" if number else path
    cause = Cause(f"logrotate rejects {where}: {message}", file.quote(number), f"Correct it, and run `{_TEST}`.")
    return (yield from first_of([_misspelt(cause, file, number, message), reverted(cause, file, number)])) or cause


def _misspelt(cause: Cause, file: Text, number: int, message: str) -> Reading[Cause | None]:
    if not (unknown := re.match(r"unknown (option|user|group) '([^']+)'", message)):
        return None
    kind, word = unknown.groups()
    database = "passwd" if kind == "user" else "group"
    if not (right := meant(word, _OPTIONS if kind == "option" else (yield from account_names(database)))):
        return None
    line = re.sub(rf"(?<!\S){re.escape(word)}(?!\S)", right, file.line(number))
    return cause.mended(f"Correct {word} to {right} in {file.path}", edits.rewrite(file, {number: line}))


def _duplicate(path: str, log: str) -> Reading[Cause]:
    search = yield from read(command("grep", "-rlF", "-e", f"{posixpath.dirname(log)}/", _FOLDER))
    holders = list(filter(is_plain, search.lines)) or [path]
    cause = Cause(f"{log} has a duplicate entry, in {' and '.join(holders)}", advice="Keep one of them.")
    copies = [holder for holder in holders if re.search(rf"{BACKUP}$", holder)]
    if len(copies) != 1:
        return cause
    # logrotate passes over names that end like this.
    return cause.mended(f"Set the copy {copies[0]} aside", command("mv", "-n", copies[0], f"{copies[0]}.disabled"))

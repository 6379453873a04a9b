"""A service that finds its own lock or pid file in place."""

import posixpath
import re

from triage.checks.engine import Cause, Reading, command, read_all
from triage.checks.facts.files import File, stat_files
from triage.checks.facts.paths import paths_in
from triage.checks.facts.processes import Process, processes
from triage.checks.facts.unit_files import sources_of
from triage.checks.facts.units import Unit
from triage.checks.repairs.stateful import holds_state
from triage.checks.rules.services.attempt import Attempt
from triage.core.regex import Regex

_LOCKED = r"(?i)already (?:running|exists|started)|another (?:instance|process|copy)|\block|pid ?file|file exists"
_LOCK = Regex(r".*(?:[./_-](?:pid|lock|lck)(?:file|dir|\.d)?|/LOCK)")
_LONG_COMMAND = 120  # the process table may have cut off the name that would tell


def locked_out(attempt: Attempt) -> Reading[Cause | None]:
    unit = attempt.unit
    entries = [entry for entry in attempt.own_words if re.search(_LOCKED, entry.text)]
    if not entries or re.search("(?i)permission denied|no such file|nonexistent|read-only", entries[0].text):
        return None
    named = [path for entry in entries for path in attempt.paths_named_in(entry)]
    named += [unit["PIDFile"], *(path for file in (yield from sources_of(unit)) for path in paths_in(file.content))]
    for lock in (yield from stat_files(filter(_LOCK.fullmatch, named))).values():
        return (yield from _judged(lock, attempt)).citing(*entries[0].evidence, *lock.evidence)
    return None


def _judged(lock: File, attempt: Attempt) -> Reading[Cause]:
    path = lock.path
    content, users = yield from read_all(
        command("ls", "-A", path) if lock.is_folder else command("grep", "-I", "-D", "skip", "-m", 1, "", path),
        f"find /proc/[0-9]*/fd -maxdepth 1 -lname {command(path)}",
    )
    opener = re.match(r"/proc/(\d+)/", users.stdout)
    written = re.fullmatch(r"\s*+(?:pid\W*+)?(\d{1,9})\s*+", content.stdout)
    claimed = opener or written
    holder = (yield from processes()).whole.get(int(claimed[1])) if claimed else None
    if holder and (opener or _may_be_its_own(holder, attempt.unit)):
        summary = f"its lock {path} is held by `{holder.command[:160]}` (pid {holder.pid}), which is still running"
        return Cause(summary, advice=f"Let that process finish, or stop it. Do not remove {path} while it runs.")
    summary = f"the stale lock {path} is left over"
    if written:
        summary += f" from pid {written[1]}, which {'now belongs to another program' if holder else 'no longer runs'}"
    advice = f"Make sure that no copy of it is running before you remove {path}."
    cause = Cause(summary, content.quote_matching(r"^\s*\d+\s*$", 1), advice)
    holds_more = lock.is_folder and content.stdout.split() not in ([], ["pid"])
    # To a database, the lock that a crash left is the sign that it must recover.
    if not attempt.root or opener or holds_more or holds_state(path):
        return cause
    return cause.mended(f"Remove the stale lock {path}", command("rm", *(["-r"] if lock.is_folder else []), path))


def _may_be_its_own(process: Process, unit: Unit) -> bool:
    names = [unit.stem, *map(posixpath.basename, paths_in(" ".join(unit.command_lines)))]
    is_named = any(name in process.command for name in names)
    return is_named or process.unit == unit.name or len(process.command) > _LONG_COMMAND

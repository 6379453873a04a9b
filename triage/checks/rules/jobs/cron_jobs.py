"""Jobs that cron starts, and that cannot work."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from triage.checks.engine import Cause, Reading, command, first_of, gather, read, together, unless_incomplete
from triage.checks.facts.crontabs import Job, owner_of
from triage.checks.facts.files import absent, stat_files
from triage.checks.facts.paths import is_plain
from triage.checks.facts.permissions import (
    EXECUTE,
    READ,
    WRITE,
    Account,
    account_named,
    account_names,
    barriers,
    way_to,
)
from triage.checks.facts.texts import Text
from triage.checks.repairs import edits
from triage.checks.repairs.absence import unmade
from triage.checks.repairs.permissions import shut_out
from triage.checks.repairs.programs import unrunnable
from triage.checks.repairs.spelling import meant
from triage.core.regex import Regex

_USUAL_FIRST_LINE = Regex(r"#! ?/(?:usr/)?bin/(?:env )?(?:sh|bash|python3|perl)(?: .*\S)?|(?!#!).*")
_NO_USER = Regex(r"[/.\[(].*|cd|test|echo|date|touch|(?:ba)?sh|python3?|php|find|curl|flock")
_SCHEDULE = Regex(r"^\s*+(?:@\S++\s++|(?:\S++\s++){5})")


def broken_jobs(table: Text, jobs: Sequence[Job]) -> Reading[dict[int, Cause]]:
    """By the number of the line."""
    sets_path = bool(table.matching(r"^\s*PATH\s*="))
    causes = yield from together(unless_incomplete(_fault_of(job, sets_path)) for job in jobs)
    return {
        job.number: cause.citing(*table.quote(job.number)) for job, cause in zip(jobs, causes, strict=True) if cause
    }


def _fault_of(job: Job, sets_path: bool) -> Reading[Cause | None]:
    if cause := _no_user_field(job) or _cut_off_at_percent(job):
        return cause
    if not (account := (yield from account_named(job.user))):
        return (yield from _unknown_user(job))
    program = _bad_program(job, account) if sets_path or "/" in job.program else _off_the_path(job)
    if not (cause := (yield from first_of([program, _bad_log(job, account)]))):
        return None
    return replace(cause, summary=f"in {job.where}, {cause.summary}")


def _edited(cause: Cause, title: str, job: Job, line: str) -> Cause:
    edit = edits.rewrite(job.table, {job.number: line})
    return cause.mended(title, edit, verify=edits.is_made(edit))


def _no_user_field(job: Job) -> Cause | None:
    if owner_of(job.table.path) or (job.command and not _NO_USER.fullmatch(job.user)):
        return None
    detail = "The fix names root, who owns the file; name another user if that will do."
    cause = Cause(f"{job.where} lacks the user field between the schedule and the command", detail=detail)
    return _edited(cause, f"Run {job.where} as root", job, _SCHEDULE.sub(r"\g<0>root ", job.line))


def _cut_off_at_percent(job: Job) -> Cause | None:
    if not re.search(r"(?:\$\(|`)date [^)`]*?(?<!\\)%", job.command):
        return None
    cause = Cause(f"{job.where} has an unescaped %, where cron cuts the command off")
    return _edited(cause, f"Escape each % in {job.where}", job, re.sub(r"(?<!\\)%", r"\\%", job.line))


def _unknown_user(job: Job) -> Reading[Cause | None]:
    if (yield from read(command("getent", "passwd", job.user))).exit_code != 2:
        return None
    cause = Cause(f"{job.where} runs as the user {job.user}, who does not exist", advice="Correct the user.")
    if owner_of(job.table.path) or not (right := meant(job.user, (yield from account_names()))):
        return cause
    line = re.sub(rf"(?<=\s){re.escape(job.user)}(?=\s)", right, job.line, count=1)
    return _edited(cause, f"Correct {job.user} to {right} in {job.table.path}", job, line)


def _off_the_path(job: Job) -> Reading[Cause | None]:
    if job.program in ("", "test", "cd"):
        return None
    full, searched = f"/usr/local/bin/{job.program}", [f"/usr/bin/{job.program}", f"/bin/{job.program}"]
    present, missing = yield from gather(stat_files([full, *searched]), absent([full, *searched]))
    if full not in present or missing.keys() != set(searched):
        return None
    cause = Cause(f"the program {full} is not on cron's PATH")
    before, _, after = job.line.rpartition(job.command)
    return _edited(cause, f"Give the full path in {job.where}", job, f"{before}/usr/local/bin/{job.command}{after}")


def _bad_program(job: Job, account: Account) -> Reading[Cause | None]:
    if not is_plain(job.program):
        return None
    first_line = read(command("grep", "-Is", "-D", "skip", "-m", 1, "", job.program))
    way, head = yield from gather(way_to(job.program), first_line)
    looks_usual = way and way.end and _USUAL_FIRST_LINE.fullmatch(head.stdout.removesuffix("\n"))
    if way and looks_usual and not (yield from barriers(way, account, EXECUTE | READ)):
        return None  # a script that seems well is not read any further
    return (yield from unrunnable(job.program, account, [job.table], by_shell=True))


def _bad_log(job: Job, account: Account) -> Reading[Cause | None]:
    folder = posixpath.dirname(job.log)
    if not is_plain(folder):
        return None
    to_folder, to_log = yield from gather(way_to(folder), way_to(job.log))
    if to_folder and to_folder.missing:
        return (yield from unmade(to_folder, "its log folder", [job.table], account))
    return (yield from shut_out(to_log, account, WRITE)) if to_log else None

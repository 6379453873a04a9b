"""Jobs that cron starts, and that cannot work."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from triage.checks.engine.cause import Cause
from triage.checks.engine.reading import Reading, command, first_of, gather, read, read_batched, together
from triage.checks.facts.crontabs import Job, owner_of
from triage.checks.facts.files import File, absent, stat_files
from triage.checks.facts.paths import is_plain, lineage
from triage.checks.facts.permissions import EXECUTE, READ, WRITE, Account, account_named, account_names, way_to
from triage.checks.facts.texts import Excerpts, Text, parse_excerpts
from triage.checks.repairs import edits
from triage.checks.repairs.absence import unmade
from triage.checks.repairs.permissions import shut_out
from triage.checks.repairs.programs import unrunnable
from triage.checks.repairs.spelling import meant

_USUAL_FIRST_LINE = re.compile(r"#! ?/(?:usr/)?bin/(?:env )?(?:sh|bash|python3|perl)(?: .*\S)?|(?!#!).*")
_NO_USER = re.compile(r"[/.\[(].*|cd|test|echo|date|touch|(?:ba)?sh|python3?|php|find|curl|flock")
_SCHEDULE = re.compile(r"^\s*+(?:@\S++\s++|(?:\S++\s++){5})")


@dataclass(frozen=True)
class _Survey:
    """A first look at all the jobs of a table. Only one that looks wrong costs more reads."""

    accounts: Mapping[str, Account | None]
    files: Mapping[str, File]
    first_lines: Excerpts
    sets_path: bool

    def allows(self, account: Account, path: str, need: int) -> bool:
        needs = dict.fromkeys(lineage(path), EXECUTE) | {path: need}
        return all(part in self.files and not account.lacks(self.files[part], needs[part]) for part in needs)


def broken_jobs(table: Text, jobs: Sequence[Job]) -> Reading[dict[int, Cause]]:
    """By the number of the line."""
    survey = yield from _surveyed(table, jobs)
    causes = yield from together(_fault_of(job, survey) for job in jobs)
    return {
        job.number: cause.citing(*table.quote(job.number)) for job, cause in zip(jobs, causes, strict=True) if cause
    }


def _surveyed(table: Text, jobs: Sequence[Job]) -> Reading[_Survey]:
    sets_path = bool(table.matching(r"^\s*PATH\s*="))
    users = list(dict.fromkeys(job.user for job in jobs if not _lacks_a_user(job)))
    programs = list(dict.fromkeys(job.program for job in jobs if is_plain(job.program)))
    paths = [part for path in (*programs, *(job.log for job in jobs)) for part in lineage(path)]
    paths += [f"/usr/local/bin/{job.program}" for job in jobs if _is_looked_up(job) and not sets_path]
    accounts, files, heads = yield from gather(
        together(map(account_named, users)), stat_files(paths), read_batched("grep -IHs -D skip -m 1 ''", programs)
    )
    return _Survey(dict(zip(users, accounts, strict=True)), files, parse_excerpts(*heads), sets_path)


def _fault_of(job: Job, survey: _Survey) -> Reading[Cause | None]:
    if cause := _no_user_field(job) or _cut_off_at_percent(job):
        return cause
    if not (account := survey.accounts[job.user]):
        return (yield from first_of([_unknown_user(job)]))
    suspects = _off_the_path(job, survey), _bad_program(job, account, survey), _bad_log(job, account, survey)
    return (yield from first_of(suspects))


def _edited(cause: Cause, title: str, job: Job, line: str) -> Cause:
    edit = edits.rewrite(job.table, {job.number: line})
    return cause.mended(title, edit, verify=edits.is_made(edit))


def _lacks_a_user(job: Job) -> bool:
    return not owner_of(job.table.path) and (not job.command or _NO_USER.fullmatch(job.user) is not None)


def _no_user_field(job: Job) -> Cause | None:
    if not _lacks_a_user(job):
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


def _is_looked_up(job: Job) -> bool:
    return "/" not in job.program and job.program not in ("", "test", "cd")


def _off_the_path(job: Job, survey: _Survey) -> Reading[Cause | None]:
    full, searched = f"/usr/local/bin/{job.program}", {f"/usr/bin/{job.program}", f"/bin/{job.program}"}
    if survey.sets_path or not _is_looked_up(job) or full not in survey.files:
        return None
    if (yield from absent(sorted(searched))).keys() != searched:
        return None
    cause = Cause(f"{job.where} runs {job.program}, but {full} is not on cron's PATH")
    before, _, after = job.line.rpartition(job.command)
    return _edited(cause, f"Give the full path in {job.where}", job, f"{before}/usr/local/bin/{job.command}{after}")


def _bad_program(job: Job, account: Account, survey: _Survey) -> Reading[Cause | None]:
    if not is_plain(job.program):
        return None
    first_line = "".join(survey.first_lines.lines.get(job.program, ()))
    if survey.allows(account, job.program, READ | EXECUTE) and _USUAL_FIRST_LINE.fullmatch(first_line):
        return None
    return _placed(job, (yield from unrunnable(job.program, account, [job.table], by_shell=True)))


def _bad_log(job: Job, account: Account, survey: _Survey) -> Reading[Cause | None]:
    folder = posixpath.dirname(job.log)
    if not is_plain(folder) or survey.allows(account, job.log if job.log in survey.files else folder, WRITE):
        return None
    to_folder, to_log = yield from gather(way_to(folder), way_to(job.log))
    if to_folder and to_folder.missing:
        return _placed(job, (yield from unmade(to_folder, "its log folder", [job.table], account)))
    return _placed(job, (yield from shut_out(to_log, account, WRITE))) if to_log else None


def _placed(job: Job, cause: Cause | None) -> Cause | None:
    return replace(cause, summary=f"in {job.where}, {cause.summary}") if cause else None

"""Programs under supervisor that have failed, keep crashing or were stopped."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from triage.checks.engine import Case, Cause, Check, Reading, Rule, command, gather, separately, unless_incomplete
from triage.checks.facts.changes import beside_changes
from triage.checks.facts.journal import Entry
from triage.checks.facts.log_stamps import target_time
from triage.checks.facts.paths import paths_in
from triage.checks.facts.processes import processes
from triage.checks.facts.services import supervised_name
from triage.checks.facts.supervisor import (
    Event,
    Program,
    autostarted,
    defining_files,
    last_output,
    programs,
    recent_events,
    section_of,
)
from triage.checks.facts.texts import text_of
from triage.checks.repairs.restarts import program_runs
from triage.checks.rulebook.services import UNIT_CRASH_LOOP, UNIT_FAILED, UNIT_STOPPED
from triage.checks.rules.services.log_news import words_shared
from triage.checks.rules.services.states import last_words
from triage.checks.rules.services.supervised_exits import is_named, is_one_off, left_lying
from triage.core.models import EditStep, Evidence

_RECENT_SECONDS = 600
_MOST_TRACED = 100
_SAYS_NO_MORE = "Exited too quickly"


def examine(case: Case) -> Reading[None]:
    status = yield from programs((yield from processes()))
    listed = status.seen
    if case.symptom and status.sources and status.is_whole:
        yield from unless_incomplete(_never_read(case, listed))
    doubtful = [program for program in listed if program.state != "RUNNING" or program.uptime < _RECENT_SECONDS]
    if not doubtful:
        return
    now = yield from target_time()
    events = (yield from recent_events(now)) if now else {}
    automatic = (yield from autostarted()) if any(program.state == "STOPPED" for program in doubtful) else set()
    troubles = {program: _trouble(case, program, events.get(program.process, []), automatic) for program in doubtful}
    down = [(program, rule) for program, rule in troubles.items() if rule]
    for program, rule in down[_MOST_TRACED:]:
        case.report(rule.finding(supervised_name(program.name), Cause(evidence=program.evidence)))
    yield from separately(
        _judge(case, program, rule, events.get(program.process, []), now.time if now else 0)
        for program, rule in down[:_MOST_TRACED]
    )


def _never_read(case: Case, listed: Sequence[Program]) -> Reading[None]:
    known = " ".join(program.name for program in listed)
    for name, path in (yield from defining_files()).items():
        if name not in known and re.fullmatch(r"\w[\w.-]*", name) and (case.suspected or words_shared(case, name)):
            update = command("supervisorctl", "update", name)
            advice = f"If it should run, see that supervisord.conf includes that file, and run `{update}`."
            cause = Cause(f"{path} defines it, but supervisor has never read that", (yield from _heading(path)), advice)
            if words_shared(case, name):
                cause = cause.mended(f"Have supervisor read {path}", update, verify=program_runs(f"{name}:"))
            case.report(UNIT_STOPPED.finding(supervised_name(name), cause))


def _heading(path: str) -> Reading[tuple[Evidence, ...]]:
    file = yield from text_of(path)
    return file.quote(min(file.matching(r"program:"), default=1))


def _trouble(case: Case, program: Program, events: Sequence[Event], automatic: set[str]) -> Rule | None:
    if program.state in ("FATAL", "UNKNOWN"):
        return UNIT_FAILED
    if program.state == "STOPPED":
        return UNIT_STOPPED if program.name in automatic else None
    if program.state == "BACKOFF" or _recent_crashes(events) >= case.thresholds.restarts:
        return UNIT_CRASH_LOOP
    if program.state != "EXITED":
        return None
    if not events:
        case.unchecked(supervised_name(program.name), "it has exited, and supervisor's log no longer says how.")
        return None
    if events[-1].is_crash:
        return UNIT_FAILED
    is_missed = is_named(case, program) or (case.symptom and not is_one_off(program.name))
    return UNIT_STOPPED if is_missed else None


def _recent_crashes(events: Sequence[Event]) -> int:
    """Of runs that had got going, since it was last stopped or given up."""
    count = 0
    for before, event in pairwise(events):
        if event.kind in ("stopped", "gave up"):
            count = 0
        elif before.kind == "success" and event.is_crash and event.line.age < _RECENT_SECONDS:
            count += 1
    return count


def _judge(case: Case, program: Program, rule: Rule, events: Sequence[Event], now: float) -> Reading[None]:
    name = supervised_name(program.name)
    ending = next((event for event in reversed(events) if event.kind == "exited"), None)
    if rule is UNIT_STOPPED and program.state == "EXITED":
        if not (left := (yield from left_lying(case, program, ending))):
            return
        cause = left
    elif rule is UNIT_STOPPED:
        cause = _halted(program)
    elif program.state == "EXITED" and ending and "SIGKILL" in ending.line.message:
        cause = _killed(program, ending)
    else:
        cause = yield from _cause(case, program, ending, now)
    if program.state == "RUNNING" and cause.fix and not cause.fix.steps:
        cause = replace(cause, fix=None)  # supervisor has just tried that
    restart = command("supervisorctl", "restart", program.name)
    cause = cause.then(restart, verify=program_runs(program.name), effect=f"{program.name} starts and stays up.")
    # A program that is still down keeps its key, or its fix would count as a cure.
    earlier = (
        known for known in (UNIT_FAILED, UNIT_CRASH_LOOP, UNIT_STOPPED) if name in known.subjects_in(case.earlier)
    )
    avoid = "Do not raise its startretries or startsecs to make it look well; the cause stays."
    rule = replace(rule, key=next(earlier, rule).key, avoid=avoid)
    case.report(rule.finding(name, cause.citing(*program.evidence)))


def _halted(program: Program) -> Cause:
    advice = "If it is off on purpose, set autostart=false in its section, or accept this finding."
    return Cause("it starts with supervisor, but was stopped", advice=advice).mended(f"Start {program.name}")


def _killed(program: Program, ending: Event) -> Cause:
    advice = "Look in the kernel log for an OOM kill. With autorestart=true it would come back by itself."
    cause = Cause("its process was killed from outside, with SIGKILL", ending.line.evidence, advice)
    return cause.mended(f"Start {program.name}")


def _cause(case: Case, program: Program, ending: Event | None, now: float) -> Reading[Cause]:
    from triage.checks.rules.services.supervised_causes import traced

    lines, section = yield from gather(last_output(program), unless_incomplete(section_of(program.name)))
    ended_at = int(now - ending.line.age) + 1 if ending else 0
    if program.state in ("FATAL", "BACKOFF") and not program.remark.startswith(_SAYS_NO_MORE):
        entries, plain = [], Cause(f'supervisor says "{program.remark}"')  # it never ran, so its log is an old one
    else:
        entries = [Entry(ended_at, program.name, line) for line in lines]
        plain = last_words(supervised_name(program.name), entries)
    if ending and not plain.summary:
        plain = Cause(f'it printed nothing, and supervisor says "{ending.line.message}"', ending.line.evidence)
    if not section:
        return plain
    cause = (yield from traced(program, section, entries, root=case.identity.root)) or plain
    if section.file.path in cause.summary or _edits(cause, section.file.path):
        cause = cause.then(command("supervisorctl", "update", program.group))
    about = [section.file.path, section.settings.get("directory", ""), *paths_in(section.settings.get("command", ""))]
    if section.file.path not in cause.detail:
        cause = replace(cause, detail=f"{cause.detail} It is defined in {section.file.path}.".strip())
    return (yield from beside_changes(cause, ended_at, about))


def _edits(cause: Cause, path: str) -> bool:
    steps = cause.fix.steps if cause.fix else ()
    return any(path in (step.path if isinstance(step, EditStep) else step.command) for step in steps)


CHECK = Check("supervisor", examine, r"supervis|worker|queue")

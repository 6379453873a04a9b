"""What service managers and the journal print, for `triage explain`."""

import re
from collections.abc import Sequence
from dataclasses import replace

from triage.checks.engine import Case, Cause, Format, Output, Unrecognised
from triage.checks.facts import unit_states
from triage.checks.facts.journal import ERROR, Entry, parse_journal
from triage.checks.facts.unit_history import FAILED, entries_by_unit, states_in
from triage.checks.facts.unit_states import State
from triage.checks.facts.units import NAME, parse_properties
from triage.checks.rulebook.services import UNIT_CRASH_LOOP, UNIT_FAILED, UNIT_STOPPED
from triage.checks.rules.services.attempt import last_run
from triage.checks.rules.services.states import last_words, untraced

_JOB = rf"Job for ({NAME}) failed(?: because ([\w ]++))?"
_BYSTANDERS = ("sudo", "su", "CRON", "polkitd", "audit", "dbus-daemon", "systemd-logind")


def _judge_listing(case: Case, output: Output) -> None:
    states = unit_states.parse_listing(output).seen
    if not states and not re.search(rf"{unit_states.COUNT}|\A\s*+\[\s*+\]", output.stdout, re.MULTILINE):
        raise Unrecognised
    case.report(*(untraced(state, case) for state in states.values()))
    for state in states.values():
        _note_as_shown(case, state)


def _note_as_shown(case: Case, state: State, *, has_lasted: bool = False) -> None:
    """A unit that is only stopped is not mended, and one that crashes is running between its crashes."""
    rules = [UNIT_FAILED, UNIT_STOPPED, *([UNIT_CRASH_LOOP] if has_lasted else [])]
    name = state.name if re.fullmatch(NAME, state.name) else f"{state.name}.service"
    case.shows(name, state.evidence, *(rules if state.active == "active" else []))


def _judge_status(case: Case, output: Output) -> None:
    if not (units := unit_states.parse_status(output)):
        raise Unrecognised
    for state, text in units:
        case.report(untraced(state, case, _telling(parse_journal(output, text)), _status_in(text)))
        _note_as_shown(case, state, has_lasted=bool(re.search(r"Active: .*; \d+ ?(?:min|h|day|week|month)", text)))
        should_run = "; enabled" in text.partition("\n")[0] and "TriggeredBy" not in text
        was_stopped = state.active == "inactive" and re.search(
            r"\]: (?:Stopped|Dependency failed for) |code=killed", text
        )
        if should_run and was_stopped and state.load == "loaded":
            case.report(UNIT_STOPPED.finding(state.name, last_words(state.name).citing(*state.evidence)))


def _status_in(text: str) -> str:
    found = re.search(r"status=(2\d\d|12[67])\b", text)
    return found[1] if found else ""


def _judge_properties(case: Case, output: Output) -> None:
    telling = {"ActiveState", "SubState", "NRestarts", "Result"}
    if not (units := [unit for unit in parse_properties(output) if unit.properties.keys() & telling]):
        raise Unrecognised
    asked = re.search(NAME, output.command)
    for unit in units:
        state = replace(unit_states.state_of(unit), name=unit.name or (asked[0] if asked else "the unit"))
        if unit.properties.keys() & {"ActiveEnterTimestamp", "ExecMainStartTimestamp"}:
            state = replace(state, restarts=0)  # the count may be months old
        case.report(untraced(state, case, status=unit["ExecMainStatus"]))
        _note_as_shown(case, state)


def _judge_system(case: Case, output: Output) -> None:
    said = re.search(r"^ *+State: (\w++)$|\A(\w++)\n\Z", output.stdout, re.MULTILINE)
    if not said or (word := said[1] or said[2]) not in ("degraded", "failed", "running", "active"):
        raise Unrecognised
    asked = re.search(r"is-(?:active|failed) ([\w@.-]+)", output.command)
    if asked:
        _note_as_shown(case, State(asked[1], output.quote(said[0]), word))
    if word in ("degraded", "failed"):
        case.report(untraced(State(asked[1] if asked else "a unit", output.quote(said[0]), "failed"), case))


def _judge_journal(case: Case, output: Output) -> None:
    entries = parse_journal(output)
    states = states_in([entry for entry in entries if entry.is_systemds])
    by_unit = entries_by_unit(entries)
    for state in states:
        own_entries, status = by_unit.get(state.name, ()), ""
        if len(states) == 1:
            own_entries, status = _telling(entries), _status_in(output.stdout)
        is_looping = state.restarts >= case.thresholds.restarts
        case.report(untraced(replace(state, active="") if is_looping else state, case, own_entries, status))
    if not case.findings and not _is_uneventful(entries):
        raise Unrecognised


def _telling(entries: Sequence[Entry]) -> Sequence[Entry]:
    """The last run, unless the program said nothing in it."""
    entries = [entry for entry in entries if entry.by != "kernel" and entry.by not in _BYSTANDERS]
    run = last_run(entries)
    return run if any(not entry.is_systemds for entry in run) else entries


def _is_uneventful(entries: Sequence[Entry]) -> bool:
    """Whatever else a log complains of is beyond these rules, and must not pass for health."""
    since = max((index + 1 for index, entry in enumerate(entries) if FAILED.match(entry.text)), default=0)
    if any(entry.by == "kernel" for entry in entries) or any(ERROR.search(entry.text) for entry in entries[since:]):
        return False
    return any(entry.is_systemds for entry in entries)


def _judge_job(case: Case, output: Output) -> None:
    if re.search(rf"{unit_states.HEADING}| systemd\[1\]: ", output.stdout, re.MULTILINE):
        raise Unrecognised  # those say more
    for job in re.finditer(_JOB, output.stdout):
        advice = f"Read `journalctl -u {job[1]}`, remove the cause, and then start it."
        case.report(UNIT_FAILED.finding(job[1], Cause(job[2] or "", output.quote(job[0]), advice)))
    if not case.findings:
        raise Unrecognised


def _judge_other_managers(case: Case, output: Output) -> None:
    if not (states := unit_states.parse_other_managers(output)):
        raise Unrecognised
    case.report(*(untraced(state, case) for state in states))


FORMATS = (
    Format("systemctl status", r"^(?:systemctl\b.* status|service \S+ status)\b", unit_states.HEADING, _judge_status),
    Format(
        "systemctl list-units",
        r"^systemctl(?: +-\S+)*(?: +list-units\b.*| *\|.*)?$",
        rf'{unit_states.ROW}|^ *+0 loaded units listed|\A\[\s*+\{{\s*+"unit" ?:',
        _judge_listing,
    ),
    Format("systemctl show", r"^systemctl\b.* show\b", r"^(?:ActiveState|SubState|NRestarts)=", _judge_properties),
    Format(
        "the state of systemd", r"^systemctl (?:is-|status$)", r"^ *+State: \w++\n *+(?:Units|Jobs):", _judge_system
    ),
    Format("a service's journal", r"^journalctl\b.* (?:-\w*u|--unit)\b", r" systemd(?:\[1\])?: ", _judge_journal),
    Format("a start that failed", r"^systemctl (?:re)?start ", r"Job for \S{1,200} failed", _judge_job),
    Format(
        "a list of services",
        r"^(?:rc-status|supervisorctl status)",
        f"{unit_states.OPENRC}|{unit_states.SUPERVISOR}",
        _judge_other_managers,
    ),
)

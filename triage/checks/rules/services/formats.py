"""What service managers and the journal print, for `triage explain`."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from triage.checks.engine import Case, Format, Output, Unrecognised
from triage.checks.facts import unit_states
from triage.checks.facts.journal import ERROR, Entry, parse_journal
from triage.checks.facts.unit_states import State
from triage.checks.facts.units import NAME, parse_properties
from triage.checks.rulebook.services import UNIT_STOPPED
from triage.checks.rules.services.states import last_words, untraced

_FAILED = re.compile(rf"(?:Unit )?({NAME}):? (?:Failed with result|(?:Unit )?entered failed)")
_RESTARTED = re.compile(rf"({NAME}): Scheduled restart job, restart counter is at (\d{{1,9}})")
_STARTED = re.compile(rf"(?:Started|Finished) (?:({NAME}))?")


def _judge_listing(case: Case, output: Output) -> None:
    states = unit_states.parse_listing(output).seen
    if not states and not re.search(rf"{unit_states.COUNT}|\A\s*+\[\s*+\]", output.stdout, re.MULTILINE):
        raise Unrecognised
    case.report(*(untraced(state, case) for state in states.values()))


def _judge_status(case: Case, output: Output) -> None:
    if not (units := unit_states.parse_status(output)):
        raise Unrecognised
    for state, text in units:
        case.report(untraced(state, case, parse_journal(output, text), _status_in(text)))
        should_run = "; enabled" in text.partition("\n")[0] and "TriggeredBy" not in text
        was_stopped = state.active == "inactive" and re.search(r"\]: (?:Stopped|Dependency failed for) ", text)
        if should_run and was_stopped and state.load == "loaded":
            case.report(UNIT_STOPPED.finding(state.name, last_words(state.name).citing(*state.evidence)))


def _status_in(text: str) -> str:
    found = re.search(r"status=(2\d\d)\b", text)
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


def _judge_system(case: Case, output: Output) -> None:
    said = re.search(r"^ *+State: (\w++)$|\A(\w++)\n\Z", output.stdout, re.MULTILINE)
    if not said or (word := said[1] or said[2]) not in ("degraded", "failed", "running", "active"):
        raise Unrecognised
    if word in ("degraded", "failed"):
        asked = re.search(r"is-(?:active|failed) ([\w@.-]+)", output.command)
        case.report(untraced(State(asked[1] if asked else "a unit", output.quote(said[0]), "failed"), case))


def _judge_journal(case: Case, output: Output) -> None:
    entries = parse_journal(output)
    states = _states_in([entry for entry in entries if entry.is_systemds])
    for state in states:
        # A log of several units does not say which program belongs to which.
        own_entries, status = (entries, _status_in(output.stdout)) if len(states) == 1 else ([], "")
        is_looping = state.restarts >= case.thresholds.restarts
        case.report(untraced(replace(state, active="") if is_looping else state, case, own_entries, status))
    if not case.findings and not _is_uneventful(entries):
        raise Unrecognised


def _states_in(notes: Sequence[Entry]) -> list[State]:
    """Of each unit that failed at some time."""
    states: dict[str, State] = {}
    failures: Counter[str] = Counter()
    counted: dict[str, int] = {}
    for note in notes:
        if failed := _FAILED.match(note.text):
            states[failed[1]] = State(failed[1], note.evidence, "failed")
            failures[failed[1]] += 1
        elif again := _RESTARTED.match(note.text):
            counted[again[1]] = int(again[2])
        elif started := _STARTED.match(note.text):
            # Older versions give only the description, which is enough if the log is of one unit.
            name = started[1] or (next(iter(states)) if len(states) == 1 else "")
            if name in states:
                states[name] = replace(states[name], active="active")
    return [replace(state, restarts=max(failures[name], counted.get(name, 0))) for name, state in states.items()]


def _is_uneventful(entries: Sequence[Entry]) -> bool:
    """Whatever else a log complains of is beyond these rules, and must not pass for health."""
    since = max((index + 1 for index, entry in enumerate(entries) if _FAILED.match(entry.text)), default=0)
    if any(entry.by == "kernel" for entry in entries) or any(ERROR.search(entry.text) for entry in entries[since:]):
        return False
    return any(entry.is_systemds for entry in entries)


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
    Format("a service's journal", r"^journalctl\b.* (?:-\w*u|--unit)\b", r" systemd\[1\]: ", _judge_journal),
    Format(
        "a list of services",
        r"^(?:rc-status|supervisorctl status)",
        f"{unit_states.OPENRC}|{unit_states.SUPERVISOR}",
        _judge_other_managers,
    ),
)

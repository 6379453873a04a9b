"""Whether one unit is down although it should run, and the finding that says so."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace

from triage.checks.engine import Case, Cause, Reading, Rule, command, read, unless_incomplete
from triage.checks.facts.changes import beside_changes
from triage.checks.facts.changes.onset import failing_since
from triage.checks.facts.journal import Entry, journal_of, parse_journal
from triage.checks.facts.paths import paths_in
from triage.checks.facts.unit_states import State, state_of
from triage.checks.facts.units import Unit
from triage.checks.repairs.restarts import then_restart
from triage.checks.rulebook.disks import FSTAB_BROKEN, MOUNT_MISSING
from triage.checks.rulebook.services import UNIT_CRASH_LOOP, UNIT_FAILED, UNIT_MASKED, UNIT_STOPPED, UNIT_STUCK
from triage.checks.rulebook.web import TLS_KEY_MISMATCH
from triage.checks.rules.services import stores
from triage.checks.rules.services.attempt import Attempt, in_its_own_log, last_run, logged_elsewhere
from triage.checks.rules.services.ports import unless_superseded
from triage.checks.rules.services.states import REJECTED, damage_in, last_words, trouble_in
from triage.core.models import Finding, Impact
from triage.core.values import value_class

_OUTAGES = (UNIT_FAILED, UNIT_CRASH_LOOP, UNIT_STUCK, UNIT_STOPPED, UNIT_MASKED)
_OFTEN_MASKED = ("systemd-", "getty", "plymouth")
_RECENT_SECONDS = 600
_STUCK_SECONDS = 90


@value_class
class Expectations:
    """Which units should run."""

    wanted: Mapping[str, str]  # at boot, each with the unit that wants it unless it is enabled itself
    named: Set[str]  # in the symptom
    earlier: Mapping[str, Rule]  # found to be down before a fix

    def needs(self, unit: Unit) -> bool:
        return unit.name in self.named or unit.name in self.earlier


def outages_in(findings: Sequence[Finding]) -> dict[str, Rule]:
    return {name: rule for rule in _OUTAGES for name in rule.subjects_in(findings)}


def suspicion(case: Case, unit: Unit, expected: Expectations) -> Rule | None:
    """What may be wrong, going by what a glance shows."""
    state = state_of(unit)
    if state.active == "inactive":
        return _why_idle(unit, expected)
    if state.active == "active" and state.restarts and unit.name in expected.earlier:
        return UNIT_CRASH_LOOP  # it has crashed again since the fix
    if rule := trouble_in(replace(state, load=""), case):  # a rejected file does not stop what runs already
        return rule
    is_starting = state.active == "activating" and not state.sub.startswith("auto-restart")
    return UNIT_STUCK if is_starting and unit["Type"] != "oneshot" else None


def _why_idle(unit: Unit, expected: Expectations) -> Rule | None:
    needed = expected.needs(unit)
    is_enabled = unit.name in expected.wanted and unit["UnitFileState"] != "disabled"
    if expected.wanted.get(unit.name):  # only a mask keeps it from starting along with the other
        is_enabled = unit["LoadState"] != "masked"
    if unit["Job"] or not (needed or is_enabled):
        return None
    if unit["LoadState"] == "masked":
        return UNIT_MASKED if needed or not unit.name.startswith(_OFTEN_MASKED) else None
    if unit["LoadState"] in REJECTED:
        return UNIT_FAILED
    on_demand = unit["TriggeredBy"] or unit["Type"] in ("dbus", "idle") or unit.is_job
    if unit["LoadState"] != "loaded" or on_demand:
        return None
    return UNIT_STOPPED if needed or not _is_idle_by_design(unit) else None


def _is_idle_by_design(unit: Unit) -> bool:
    skipped, runs_once = _was_skipped(unit), unit["Type"] == "oneshot"
    return (skipped and runs_once) if unit.is_local else (skipped or runs_once)


def _was_skipped(unit: Unit) -> bool:
    return unit["ConditionResult"] == "no" and unit.number("ConditionTimestampMonotonic") > 0


def judge(case: Case, unit: Unit, row: State | None, expected: Expectations, others: Sequence[Unit]) -> Reading[None]:
    """`others` holds every enabled service that is down."""
    if unit.mount_point:
        case.report((yield from _failed_mount(unit)))
        return
    if not (rule := suspicion(case, unit, expected)):
        return
    entries = yield from _log_of(case, unit)
    if unit.name not in expected.earlier and not (yield from _lasts(case, unit, rule, entries)):
        return
    attempt = Attempt(unit, entries if rule is UNIT_STUCK else last_run(entries), case.identity.root)
    if unit.stem in ("smartd", "smartmontools") and attempt.said("No devices found|Unable to monitor any"):
        case.not_applicable(unit.name, "it has failed only because no disk here reports SMART")
        return
    if rule is not UNIT_MASKED and (rule is not UNIT_STOPPED or attempt.crashed):
        own_log = (yield from unless_incomplete(in_its_own_log(attempt))) or []
        attempt = replace(attempt, entries=[*attempt.entries, *own_log])
    if not (cause := (yield from _cause(rule, attempt, expected))):
        return
    cause = (yield from unless_incomplete(unless_superseded(cause, unit, others))) or replace(cause, fix=None)
    if unit.number("NRestarts") > 1:
        cause = replace(cause, detail=f"{cause.detail} systemd has restarted it {unit['NRestarts']} times.".strip())
    if rule in (UNIT_FAILED, UNIT_CRASH_LOOP):
        began = yield from failing_since(unit.name, entries)
        cause = yield from beside_changes(cause, began, [unit.name, unit.folder, *_paths_of(unit)])
    if attempt.said("AH02565: |inconsistencies between private key and certificate"):
        cause = replace(cause, caused_by=[*cause.caused_by, TLS_KEY_MISMATCH.anywhere])
    if damage := damage_in(unit.name, attempt.entries):
        advice = (yield from unless_incomplete(stores.last_resort(attempt))) or damage.advice
        case.report(damage.model_copy(update={"advice": advice}))
        cause = replace(cause, fix=None, caused_by=[damage.key])
    evidence = row.evidence if row else unit.quote("Id", "LoadState", "ActiveState")
    is_unused = rule is UNIT_MASKED and not entries and not expected.needs(unit)
    # A unit that is still down keeps its key, or its fix would count as a cure.
    rule = replace(rule, key=expected.earlier.get(unit.name, rule).key)
    cause = then_restart(cause.citing(*evidence), unit)
    case.report(rule.finding(unit.name, cause, impact=Impact.DEGRADED if is_unused else None))


def _paths_of(unit: Unit) -> list[str]:
    """The files that its command lines and its environment name."""
    return list(paths_in(" ".join([*unit.command_lines, unit["EnvironmentFiles"]])))


def _log_of(case: Case, unit: Unit) -> Reading[list[Entry]]:
    journal = yield from journal_of(unit.name)
    entries = parse_journal(journal)
    if not entries and (journal.denied or not journal.ok):
        case.unchecked(f"the journal of {unit.name}", journal)
    return entries


def _lasts(case: Case, unit: Unit, rule: Rule, entries: Sequence[Entry]) -> Reading[bool]:
    """Restarts are counted since the boot, and every start takes a moment, so the journal's times decide."""
    if rule not in (UNIT_CRASH_LOOP, UNIT_STUCK) or unit["SubState"].startswith("auto-restart"):
        return True
    clock = (yield from read("date +%s")).seen.strip()
    now = int(clock) if clock.isdecimal() else 0
    notes = [entry for entry in entries if entry.is_systemds]
    if rule is UNIT_STUCK:
        starts = [note.time for note in notes if note.text.startswith("Starting ")]
        return any("timed out" in note.text for note in notes) or now - max(starts, default=now) > _STUCK_SECONDS
    recent = [note for note in notes if "Failed with result" in note.text and now - note.time < _RECENT_SECONDS]
    return len(recent) >= case.thresholds.restarts


def _cause(rule: Rule, attempt: Attempt, expected: Expectations) -> Reading[Cause | None]:
    """None if it did its work and ended, or is not meant for this kind of machine."""
    from triage.checks.rules.services.diagnosis import cause_of

    unit = attempt.unit
    if rule is UNIT_MASKED or (rule is UNIT_STOPPED and _was_halted(attempt)):
        return (yield from cause_of(replace(attempt, entries=[]))) or _halted(unit, expected.wanted.get(unit.name, ""))
    if rule in (UNIT_FAILED, UNIT_CRASH_LOOP) and not attempt.own_words:
        elsewhere = (yield from unless_incomplete(logged_elsewhere(unit))) or []
        attempt = replace(attempt, entries=[*elsewhere, *attempt.entries])
    if cause := (yield from cause_of(attempt)):
        return cause
    is_meant_to_last = unit["Restart"] not in ("no", "") and not _was_skipped(unit)
    is_done = rule is UNIT_STOPPED and not (expected.needs(unit) or is_meant_to_last or attempt.crashed)
    return None if is_done else _unexplained(attempt)


def _was_halted(attempt: Attempt) -> bool:
    """Whether it was stopped from outside or never started, as opposed to ending by itself."""
    unit = attempt.unit
    if _was_skipped(unit) or attempt.crashed or attempt.said("Dependency failed", by_systemd=True):
        return False
    was_stopped = attempt.said(r"^Stopp(?:ing|ed) ", by_systemd=True)
    # A daemon that keeps a pid file ends cleanly only when it is told to, as by `nginx -s stop`.
    return bool(was_stopped or unit["PIDFile"] or unit["ExecMainCode"] in ("0", "2", ""))


def _halted(unit: Unit, wanted_by: str) -> Cause:
    if wanted_by:
        advice = f"If it is off on purpose, have {wanted_by} no longer want it, or accept this finding."
        cause = Cause(f"{wanted_by} wants it, but it was stopped or never started", unit.quote("UnitFileState"), advice)
        return cause.mended(f"Start {unit.name}")
    if unit["UnitFileState"] == "disabled":
        advice = "If it is off on purpose, accept this finding."
        cause = Cause("it is installed, but stopped and disabled", unit.quote("UnitFileState"), advice)
        return cause.mended(f"Enable {unit.name}", command("systemctl", "enable", unit.name))
    advice = f"If it is off on purpose, disable {unit.name} or accept this finding."
    cause = Cause("it is enabled, but was stopped or never started", unit.quote("UnitFileState"), advice)
    return cause.mended(f"Start {unit.name}")


def _unexplained(attempt: Attempt) -> Cause:
    unit = attempt.unit
    program = (unit.command_lines or [unit.name])[-1][:160]
    ended = f"`{program}` ended with status {unit['ExecMainStatus'] or 'unknown'} ({unit['Result']})"
    detail = f"{ended}."
    if unit["DropInPaths"]:
        detail += f" It is overridden by {unit['DropInPaths']}."
    if attempt.said("Start request repeated too quickly", by_systemd=True):
        detail += " It hit its start limit, so run `systemctl reset-failed` on it once the cause is gone."
    cause = last_words(unit.name, attempt.entries, unit["ExecMainStatus"])
    return replace(cause, summary=cause.summary or ended, detail=detail)


def _failed_mount(unit: Unit) -> Reading[Finding | None]:
    """The repairs for services do not suit a mount: a source that is made anew would hide the loss of the real one."""
    point, from_fstab = unit.mount_point, "/generator" in unit["FragmentPath"]
    if unit["ActiveState"] != "failed" or not (from_fstab or unit.is_local):
        return None  # systemd's own mounts fail in many containers, and nothing misses them
    cause = Cause(
        f"{point} is not mounted",
        unit.quote("Id", "ActiveState"),
        f"Check its source and options in {'/etc/fstab' if from_fstab else unit['FragmentPath']}, and start it again.",
        caused_by=[FSTAB_BROKEN.on(point), MOUNT_MISSING.on(point)],
    )
    attempt = Attempt(unit, last_run(parse_journal((yield from journal_of(unit.name)))), root=False)
    if said := attempt.said(r"^mount\S*: "):
        cause = replace(cause.citing(*said.evidence), summary=f'{cause.summary}, and mount said "{said.text[:240]}"')
    # Where the machine needs a line of fstab, that line's own finding raises the level.
    return UNIT_FAILED.finding(unit.name, cause, impact=Impact.DEGRADED if from_fstab else None)

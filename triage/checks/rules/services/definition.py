"""Faults in how a unit is defined: a mask, a change that systemd has not read, its syntax, and what it requires."""

import re
from dataclasses import replace

from triage.checks.engine import Cause, Reading, command, read
from triage.checks.facts.paths import is_plain
from triage.checks.facts.permissions import way_to
from triage.checks.facts.texts import Place
from triage.checks.facts.unit_files import files_of, setting, settings, value_of
from triage.checks.facts.units import Unit, show
from triage.checks.repairs.absence import lost
from triage.checks.repairs.unit_syntax import invalid
from triage.checks.rulebook.disks import FSTAB_BROKEN, MOUNT_MISSING
from triage.checks.rulebook.services import UNIT_CRASH_LOOP, UNIT_FAILED, UNIT_MASKED
from triage.checks.rules.services.attempt import Attempt
from triage.checks.rules.services.states import REJECTED
from triage.core.regex import Regex

_REQUIREMENTS = ("Requires", "BindsTo", "Requisite")
_CONDITIONS = r"(?:Condition|Assert)(?:Path(?:Exists|IsDirectory)|File\w++)"
_TEMPLATED = Regex(r"[%$\\\"']")


def masked(attempt: Attempt) -> Reading[Cause | None]:
    unit = attempt.unit
    if unit["LoadState"] != "masked":
        return None
    advice = f"If it is off on purpose, disable {unit.name} or accept this finding."
    cause = Cause("nothing can start it until it is unmasked", unit.quote("LoadState"), advice)
    template = re.sub(r"@.*\.", "@.", unit.name)
    packaged = (f"{prefix}/lib/systemd/system/{template}" for prefix in ("", "/usr", "/usr/local"))
    if unit["FragmentPath"].startswith("/etc/") and not (yield from read(command("ls", "-d", *packaged))).stdout:
        return replace(cause, advice=f"The mask has replaced its only unit file. Put {unit['FragmentPath']} back.")
    return _unmasking(cause, unit)


def _unmasking(cause: Cause, unit: Unit) -> Cause:
    options = ["--runtime"] if unit["UnitFileState"] == "masked-runtime" else []
    return cause.mended(f"Unmask {unit.name}", command("systemctl", "unmask", *options, unit.name))


def outdated(attempt: Attempt) -> Reading[Cause | None]:
    """systemd still tries what the files said before somebody corrected them."""
    unit = attempt.unit
    files = (yield from files_of(unit)) if unit["NeedDaemonReload"] == "yes" else []
    if not files or not all(file.output.ok for file in files):
        return None
    loaded = {name: unit[name].lstrip("!") for name in ("User", "Group", "WorkingDirectory")}
    loaded["EnvironmentFile"] = unit["EnvironmentFiles"].rpartition("\n")[2].partition(" (")[0]
    loaded["ExecStart"] = "".join(unit.command_lines[-1:]) if unit["ExecStart"] else ""
    for name, value in loaded.items():
        written = " ".join(value_of(files, name).split()).lstrip("-+!@")
        if written != value and not _TEMPLATED.search(written):
            place = setting(files, name) or Place(files[0], 0)
            summary = f"{place.path} was changed without a daemon-reload, so systemd still uses {name}={value}"
            cause = Cause(summary, unit.quote("NeedDaemonReload") + place.evidence)
            return cause.mended(f"Have systemd read the changed definition of {unit.name}")
    return None


def rejected(attempt: Attempt) -> Reading[Cause | None]:
    return (yield from invalid(attempt.unit)) if attempt.unit["LoadState"] in REJECTED else None


def unsupported(attempt: Attempt) -> Reading[Cause | None]:
    """It was never tried, because a unit that it requires is down."""
    unit = attempt.unit
    if unit["ActiveState"] != "inactive":
        return None
    names = [name for kind in _REQUIREMENTS for name in unit[kind].split() if not name.endswith((".slice", ".target"))]
    logged = attempt.said("Dependency failed", by_systemd=True)
    evidence = logged.evidence if logged else ()
    for needed in (yield from show(*names)):
        if cause := _down(needed, unit, was_missed=logged is not None):
            return cause.citing(*evidence)
    recovered = Cause("a unit that it requires had failed, and has recovered since", evidence)
    return attempt.worth_a_start(recovered) if logged else None


def _down(needed: Unit, unit: Unit, was_missed: bool) -> Cause | None:
    state = needed["ActiveState"] if needed["LoadState"] == "loaded" else needed["LoadState"]
    causes = [rule.on(needed.name) for rule in (UNIT_FAILED, UNIT_CRASH_LOOP, UNIT_MASKED)]
    # A mount whose device never came is left inactive, not failed.
    if (point := needed.mount_point) and (state == "failed" or (state == "inactive" and was_missed)):
        state, causes = "not mounted", [FSTAB_BROKEN.on(point), MOUNT_MISSING.on(point), *causes]
    elif state not in ("failed", "masked", "not-found", "bad-setting") and needed["SubState"] != "auto-restart":
        return None
    advice = f"Put {needed.name} right, then start {unit.name}."
    if state == "not-found":
        advice = f"Install {needed.name}, or correct its name in the files of {unit.name}."
    evidence = needed.quote("Id", "LoadState", "ActiveState")
    cause = Cause(f"it requires {needed.name}, which is {state}", evidence, advice, caused_by=causes)
    return _unmasking(cause, needed) if state == "masked" else cause


def held_back(attempt: Attempt) -> Reading[Cause | None]:
    """One of its conditions is not met."""
    unit = attempt.unit
    files = (yield from files_of(unit)) if unit["ActiveState"] == "inactive" else []
    for condition in settings(files, _CONDITIONS):
        path = condition.value.removeprefix("!")
        must_be_absent = path != condition.value
        way = (yield from way_to(path)) if is_plain(path) else None
        if way and way.end and must_be_absent:
            summary = f"{path} exists, and {condition.name} in {condition.path} keeps it from starting while that is so"
            advice = f"Find out who put {path} there. If the reason has passed, remove it and start {unit.name}."
            return Cause(summary, condition.evidence + way.end.evidence, advice)
        if way and way.missing and not must_be_absent:
            return (yield from lost(way, f"its {condition.name} path", files))
    return None

"""A unit that was never tried, because a unit that it requires is down or one of its conditions is not met."""

import re
from dataclasses import replace

from triage.checks.engine import Cause, Reading, read
from triage.checks.facts.paths import is_plain
from triage.checks.facts.permissions import way_to
from triage.checks.facts.unit_files import files_of, setting
from triage.checks.facts.units import Unit, show
from triage.checks.repairs import edits
from triage.checks.repairs.absence import lost
from triage.checks.repairs.spelling import meant
from triage.checks.rulebook.disks import FSTAB_BROKEN, MOUNT_MISSING
from triage.checks.rulebook.services import UNIT_CRASH_LOOP, UNIT_FAILED, UNIT_MASKED
from triage.checks.rules.services.attempt import Attempt
from triage.checks.rules.services.definition import unmasking

_REQUIREMENTS = ("Requires", "BindsTo", "Requisite")
_CONDITION = r"^\s*+((?:Condition|Assert)(?:Path(?:Exists|IsDirectory)|File\w++))\s*+=\s*+(!?)(/\S++)\s*+$"


def unsupported(attempt: Attempt) -> Reading[Cause | None]:
    unit = attempt.unit
    if unit["ActiveState"] != "inactive":
        return None
    names = [name for kind in _REQUIREMENTS for name in unit[kind].split() if not name.endswith((".slice", ".target"))]
    logged = attempt.said("Dependency failed", by_systemd=True)
    evidence = logged.evidence if logged else ()
    for needed in (yield from show(*names)):
        if cause := _down(needed, unit, was_missed=logged is not None):
            if needed["LoadState"] == "not-found":
                cause = yield from _misnamed(cause, unit, needed.name)
            return cause.citing(*evidence)
    if not logged:
        return None
    return Cause("a unit that it requires had failed, and has recovered since", evidence).mended(f"Start {unit.name}")


def _down(needed: Unit, unit: Unit, was_missed: bool) -> Cause | None:
    state = needed["ActiveState"] if needed["LoadState"] == "loaded" else needed["LoadState"]
    causes = [rule.on(needed.name) for rule in (UNIT_FAILED, UNIT_CRASH_LOOP, UNIT_MASKED)]
    # A mount whose device never came is left inactive, not failed.
    if (point := needed.mount_point) and (state == "failed" or (state == "inactive" and was_missed)):
        state, causes = "not mounted", [FSTAB_BROKEN.on(point), MOUNT_MISSING.on(point), *causes]
    elif state not in ("failed", "masked", "not-found", "bad-setting") and needed["SubState"] != "auto-restart":
        return None
    summary, advice = (
        f"it requires {needed.name}, which is {state}",
        f"Put {needed.name} right, then start {unit.name}.",
    )
    cause = Cause(summary, needed.quote("Id", "LoadState", "ActiveState"), advice, caused_by=causes)
    return unmasking(cause, needed) if state == "masked" else cause


def _misnamed(cause: Cause, unit: Unit, name: str) -> Reading[Cause]:
    if not (place := setting((yield from files_of(unit)), "|".join(_REQUIREMENTS), name)):
        return cause
    file, _ = place
    cause = replace(cause, detail=f"That is set in {file.path}.", advice=f"Install {name}, or stop requiring it.")
    known = (yield from read("systemctl list-unit-files --no-legend")).stdout
    if not (right := meant(name, set(re.findall(r"^\S+", known, re.MULTILINE)) - {unit.name})):
        return cause
    changes = {number: file.line(number).replace(name, right) for number in file.matching(re.escape(name))}
    return cause.mended(f"Correct {name} to {right} in {file.path}", edits.rewrite(file, changes))


def held_back(attempt: Attempt) -> Reading[Cause | None]:
    unit = attempt.unit
    files = (yield from files_of(unit)) if unit["ActiveState"] == "inactive" else []
    conditions = [(file, number) for file in files for number in file.matching(_CONDITION)]
    for file, number in conditions:
        name, negated, path = re.findall(_CONDITION, file.line(number))[0]
        way = (yield from way_to(path)) if is_plain(path) else None
        if way and way.end and negated:
            summary = f"{path} exists, and {name} in {file.path} keeps it from starting while that is so"
            advice = f"Find out who put {path} there. If the reason has passed, remove it and start {unit.name}."
            return Cause(summary, file.quote(number) + way.end.evidence, advice)
        if way and way.missing and not negated:
            return (yield from lost(way, f"its {name} path", files))
    return None

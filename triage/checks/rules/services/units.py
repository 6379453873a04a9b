"""The check of the services: a glance at every unit, and a closer look at those that seem unwell."""

import re

from triage.checks.engine import Case, Check, Reading, gather, read, separately
from triage.checks.facts.unit_states import State, listed_units, parse_other_managers
from triage.checks.facts.units import NAME, Unit, survey
from triage.checks.facts.wanted_units import enabled_units, wanted_units
from triage.checks.rules.services import running
from triage.checks.rules.services.outages import Expectations, judge, outages_in, suspicion
from triage.checks.rules.services.states import untraced

_MOST_TRACED = 200


def examine(case: Case) -> Reading[None]:
    listing, enabled, named = yield from gather(listed_units(), enabled_units(), _named_in(case.symptom))
    (source,) = listing.sources
    if source.missing and (openrc := (yield from read("rc-status -a"))).ok:
        case.report(*(untraced(state, case) for state in parse_other_managers(openrc)))
        return
    if not source.ok and not listing.seen:
        case.unchecked("services", source, package="systemd")
        return
    if listing.is_whole:
        case.describe("Services", _census(list(listing.seen.values())))
    at_work = [name for name, state in listing.seen.items() if _is_running(state) and re.fullmatch(NAME, name)]
    wanted = yield from wanted_units(enabled, at_work)
    expected = Expectations(wanted.services, named, outages_in(case.earlier))
    suspects = yield from _suspects(case, listing.seen, expected, wanted.glanced_at)
    units = (yield from survey(suspects)).seen
    yield from _judge_outages(case, units, listing.seen, expected)
    down = outages_in(case.findings)
    yield from running.examine(case, [unit for unit in units if unit.name not in down], named)


def _named_in(symptom: str) -> Reading[set[str]]:
    """The services that the symptom speaks of. One that is disabled and stopped shows up nowhere else."""
    if not symptom:
        return set()
    files = yield from read("systemctl list-unit-files --type=service --state=enabled,disabled,masked --no-legend")
    words = {word.rstrip(".").removesuffix(".service") for word in re.findall(r"[\w@.-]+", symptom.lower())}
    stems = re.findall(r"^(\S+)\.service", files.seen, re.MULTILINE)
    in_full = re.findall(
        r"(?<![\w@.:/\\-])\w[\w@.:\\-]*\.service\b", symptom
    )  # static ones and instances are not listed
    return {*in_full, *(f"{stem}.service" for stem in stems if stem.lower() in words)}


def _census(states: list[State]) -> str:
    return f"{sum(map(_is_running, states))} running, {sum(state.active == 'failed' for state in states)} failed"


def _is_running(state: State) -> bool:
    return state.sub == "running" and state.name.endswith(".service")


def _suspects(
    case: Case, listed: dict[str, State], expected: Expectations, glanced_at: dict[str, Unit]
) -> Reading[list[str]]:
    """The units whose every property is worth reading."""
    suspects = {name for name, state in listed.items() if state.active != "active"}
    unsure = {name for name, state in listed.items() if _is_running(state)} | (expected.wanted.keys() - listed.keys())
    suspects |= {*expected.named, *expected.earlier}
    unsure -= suspects
    others = yield from survey(sorted(unsure - glanced_at.keys()), briefly=True)
    for unit in (*(glanced_at[name] for name in unsure & glanced_at.keys()), *others.seen):
        if suspicion(case, unit, expected) or running.is_suspect(case, unit):
            suspects.add(unit.name)
    return sorted(suspects)


def _judge_outages(case: Case, units: list[Unit], listed: dict[str, State], expected: Expectations) -> Reading[None]:
    """What the list shows to be down is reported even if nothing more can be read about it."""
    doubtful = [unit for unit in units if suspicion(case, unit, expected)]
    doubtful.sort(key=lambda unit: (not expected.needs(unit), unit["ActiveState"] == "inactive"))
    untold = {unit.name for unit in doubtful[_MOST_TRACED:]}
    if untold:
        reason = (
            f"{len(doubtful)} units seem to be down, and only {_MOST_TRACED} were traced. Mend those, and run again."
        )
        case.unchecked("services", reason)
    yield from separately(judge(case, unit, listed.get(unit.name), expected, units) for unit in doubtful[:_MOST_TRACED])
    judged = {unit.name for unit in units} - untold
    others = (state for name, state in listed.items() if name not in judged and state.active != "active")
    case.report(*(untraced(state, case) for state in others))


CHECK = Check("services", examine, r"service|unit|daemon|start|crash|down|fail|refus|running")

"""Follows the complaints of a service that runs to the obstacle or the limit behind them."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace

from triage.checks.engine import Cause, Reading, first_of
from triage.checks.facts.journal import Entry
from triage.checks.facts.log_patterns import Error, Pattern
from triage.checks.facts.paths import paths_in
from triage.checks.facts.services import Service
from triage.checks.facts.units import Unit, show
from triage.checks.rules.services import limits, obstacles
from triage.checks.rules.services.attempt import Attempt
from triage.checks.rules.services.log_news import FRONTS
from triage.checks.rules.services.running import then_renew
from triage.core.models import EditStep
from triage.core.regex import Regex

_COMPLAINT = Regex(
    r"(?i)permission denied|EACCES|too many open files|EMFILE|cannot fork|start new thread|read-only file|nonexistent"
    r"|no such file|ENOENT"
)
_QUOTES_A_VISITOR = Regex(r"\b(?:GET|POST|HEAD|PUT)\b|(?i:(?<![\w/])(?:user|login|url|uri|agent|invalid)[ :=])")
# The code that complains is not what it was denied, and must never be handed to the service.
_PLACE_IN_CODE = Regex(r"(?<![\w/.-])/[\w@+./-]++(?: on line \d++|:\d++)")
_FROM_OUTSIDE = "The path may have come from a visitor's request. If the service is meant to use it: "


def complaints_among(patterns: Sequence[Pattern]) -> list[Error]:
    """The oldest first."""
    errors = [error for pattern in patterns if _COMPLAINT.search(pattern.last.words) for error in pattern.errors]
    return sorted(errors, key=lambda error: -error.age)


def ailment(service: Service, complaints: Sequence[Error], requests: str, *, root: bool) -> Reading[Cause | None]:
    """`requests` is the text of the recent requests to any service here."""
    units = [] if service.container else (yield from show(service.processes[0].unit))
    if not units:
        return None
    unit = _as_its_workers(units[0], service)
    said = {error.words: error.raised for error in complaints}
    entries = [
        Entry(0, service.name, replace(line, message=_PLACE_IN_CODE.sub("", line.message))) for line in said.values()
    ]
    attempt = Attempt(unit, entries, root)
    readings = [limits.exceeded(attempt)] if service.unit else []
    if service.software not in FRONTS:  # whose paths are the visitors' own, and the web's rules follow them
        # A server also logs the files that its clients ask for in vain.
        readings.append(obstacles.obstructed(attempt, lost_files=False))
    cause = yield from first_of(readings)
    if not cause or not cause.fix:
        return cause
    if any(_was_asked_for(entry, requests) for entry in entries if set(entry.evidence) & set(cause.evidence)):
        return replace(cause, fix=None, advice=f"{_FROM_OUTSIDE}{cause.fix.title}.")
    if not _needs_a_restart(cause, service, complaints):
        return cause.then(effect=f"{service.name} can do so at its next try, with no restart.")
    return then_renew(cause, unit) if service.unit else replace(cause, fix=None, advice=f"{cause.fix.title}.")


def _as_its_workers(unit: Unit, service: Service) -> Unit:
    """A server that starts as root does its work as another user."""
    users = {process.user for process in service.processes} - {"root"}
    if unit["User"] or len(users) != 1:
        return unit
    return replace(unit, properties=unit.properties | {"User": users.pop()})


def _was_asked_for(entry: Entry, requests: str) -> bool:
    if _QUOTES_A_VISITOR.search(entry.text):
        return True
    named = next(paths_in(entry.text), "")
    name = posixpath.basename(named)
    return bool(named) and (name if "." in name else named) in requests


def _needs_a_restart(cause: Cause, service: Service, complaints: Sequence[Error]) -> bool:
    """A right or a folder serves at the next try, if there is one. A setting does not."""
    assert cause.fix
    last = complaints[-1].age
    only_at_its_start = not service.listeners and service.processes[0].age - last < 2 < last
    changes_a_setting = any(isinstance(step, EditStep) for step in cause.fix.steps)
    return changes_a_setting or not cause.fix.verify or only_at_its_start

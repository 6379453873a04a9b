"""When errors were logged, by any unit or service, and how far back that is known."""

from collections.abc import Sequence

from triage.checks.engine import Case, Reading, gather
from triage.checks.facts.log import Log
from triage.checks.facts.log_patterns import patterns_in
from triage.checks.facts.log_stamps import target_time
from triage.checks.facts.processes import grouped
from triage.checks.facts.service_logs import journal_lines, logs_of
from triage.checks.facts.services import services
from triage.core.text import duration, some
from triage.core.values import value_class

_ABOUT = "errors in the logs"


@value_class
class ErrorTimes:
    """All are ages, in seconds."""

    errors: Sequence[float]
    read_back_to: float  # in at least one log
    whole_back_to: float  # in every log that was found


def error_times(case: Case, span: float) -> Reading[ErrorTimes | None]:
    """None if no log could be read."""
    found, now = yield from gather(services(), target_time())
    if now is None:
        case.unchecked(_ABOUT, "The machine's time is not known, so no log's lines can be dated.")
        return None
    running = found.seen
    of_services, journal = yield from gather(logs_of(running, span), journal_lines(now))
    if not case.identity.root:
        case.unchecked(_ABOUT, "Only root sees which files other users' services log to.")
    # A service that has died is no longer among those that run, and its errors are the ones that matter.
    logs = [Log(unit, lines) for unit, lines in grouped(journal, lambda line: line.by).items()]
    reaches = {"the journal": journal[0].age} if journal else {}
    for log in (log for own in of_services.values() for log in own):
        logs.append(log)
        if not log.lines[0].source.command.startswith("journalctl"):
            reaches[log.name] = log.lines[0].age
    if not reaches:
        case.unchecked(_ABOUT, "No journal, and no log of a running service, could be read.")
        return None
    if short := sorted((age, name) for name, age in reaches.items() if age < span):
        listed = some([f"{name} ({duration(age)})" for age, name in short])
        case.unchecked(f"earlier {_ABOUT}", f"These logs were read only so far back: {listed}.")
    ages = [error.age for pattern in patterns_in(logs) for error in pattern.errors if error.age <= span]
    return ErrorTimes(ages, min(max(*reaches.values(), *ages, 0), span), min(*reaches.values(), span))

"""What a pasted log complains of in words that no sign knows."""

from collections.abc import Sequence
from dataclasses import replace

from triage.checks.engine import Cause
from triage.checks.facts.access_log import by_url, requests_in
from triage.checks.facts.first_cause import first_cause, in_words, is_frame, is_giving_up
from triage.checks.facts.gravity import Gravity, sounds_wrong
from triage.checks.facts.log import Line, Log
from triage.checks.facts.log_lines import entries_in
from triage.checks.facts.log_patterns import Pattern, errors_in, patterns_in
from triage.checks.rulebook.logs import LOG_REQUESTS
from triage.checks.rulebook.servers import SERVER_ERRORS
from triage.core.models import Finding, Impact
from triage.core.regex import Regex
from triage.core.text import one_line

_SLIGHT = Regex(r"ERROR:  |\W*+(?:\w++:)?(?i:warn)|PHP Warning")
_STRAINED = Regex(
    r"(?i)\b(?:too (?:many|long|slow|large)|exceed|reached|lost|overflow|dropp|exhaust|crash|stall|stuck"
    r"|is (?:full|down)|not (?:running|responding|available)|exited with \w++ [1-9])"
)
_PLAIN_FAILURES = ("Failed to ", "Unable to ", "Could not ", "Cannot ", "Error ")
_RECURS = 3
_MOST_QUOTED = 3
_THE_END = 8  # lines


def unknown_errors(log: Log, *, is_a_server: bool, only_if_grave: bool) -> Finding | None:
    """`log` has the lines since the last good start. `is_a_server` says that it is a known one's."""
    log = replace(log, lines=[_raised(line) for line in log.lines])
    patterns = [pattern for pattern in patterns_in([log]) if is_a_server or _counts(pattern)]
    real = [pattern for pattern in patterns if not is_giving_up(pattern.first.words)]
    grave = [pattern for pattern in real if _is_grave(pattern, log.lines[-1])]
    if not grave and not only_if_grave and (is_a_server or len(real) > 1) and _ends_badly(real, log):
        grave = real
    endings = [line for line in doubtful_lines(log.lines[-_THE_END:]) if is_giving_up(line.message)]
    if not grave and (only_if_grave or not (patterns or endings)):
        return None
    impact = Impact.SERVICE_DOWN if grave or endings else Impact.DEGRADED
    cause = _account_of(log, [*grave, *real] or patterns, endings)
    return SERVER_ERRORS.finding(log.name, cause, impact=impact)


def _account_of(log: Log, patterns: Sequence[Pattern], endings: Sequence[Line]) -> Cause:
    """The first pattern is the one that matters most."""
    has_ended = endings or any(pattern.first.gravity is Gravity.FATAL for pattern in patterns)
    quoted = (first_cause(log.lines) if has_ended else []) or (patterns[0].first.telling if patterns else endings)
    words = in_words(quoted)
    evidence = [quote for line in quoted for quote in line.evidence]
    others = [pattern for pattern in patterns if len(pattern.errors) > 1 or pattern.first.words not in words]
    remarks = {_in_short(pattern): pattern.last.evidence for pattern in others[:_MOST_QUOTED]}
    evidence += [quote for quotes in remarks.values() for quote in quotes]
    return Cause(f'"{words}"', evidence, detail=" ".join(remarks))


def with_the_first_error(finding: Finding, log: Log) -> Finding:
    """A known line, such as a supervisor's giving up, may only follow from one that is not known."""
    if not (error := first_cause(log.lines)) or not doubtful_lines(error):
        return finding
    explanation = f'{finding.explanation} Of the other errors, the first is "{in_words(error)}".'
    return finding.model_copy(update={"explanation": explanation, "evidence": (*finding.evidence, *error[-1].evidence)})


def failed_requests(log: Log) -> Finding | None:
    requests = requests_in([log])
    if not (failed := [request for request in requests if request.failed]):
        return None
    url, worst = max(by_url(failed).items(), key=lambda group: len(group[1]))
    statuses = " or ".join(map(str, sorted({request.status for request in failed})))
    trouble = f"answers {statuses} to {len(failed):,} of {len(requests):,} requests, such as {one_line(url)}"
    is_common = len(failed) * 5 >= len(requests) and len(failed) >= min(len(requests), _RECURS)
    cause = Cause(evidence=(*worst[0].evidence, *failed[-1].evidence))
    return LOG_REQUESTS.finding(log.name, cause, impact=None if is_common else Impact.DEGRADED, trouble=trouble)


def doubtful_lines(lines: Sequence[Line]) -> list[Line]:
    """Those that keep a log from being called healthy."""
    return [error.lines[0] for error in errors_in(Log("", [_raised(line) for line in lines]))]


def _raised(line: Line) -> Line:
    """Redis, Postfix and PostgreSQL have no higher word for many of their errors."""
    is_soft = line.level == "warning" or line.message.startswith("LOG: ")
    is_soft = is_soft or (not line.level and line.message.startswith(_PLAIN_FAILURES))
    return replace(line, level="error") if is_soft and _is_uneasy(line) else line


def _is_uneasy(line: Line) -> bool:
    return sounds_wrong(line.message) or (line.level == "warning" and _STRAINED.search(line.message) is not None)


def _ends_badly(patterns: Sequence[Pattern], log: Log) -> bool:
    """With an error that is the server's own: no mere warning, and not PostgreSQL's answer to one statement."""
    last = {entry[0].printed for entry in entries_in(log.lines)[-2:]}
    errors = (pattern.last for pattern in patterns if pattern.last.gravity >= Gravity.ERROR)
    return any(error.lines[0].printed in last and not _SLIGHT.match(error.words) for error in errors)


def _counts(pattern: Pattern) -> bool:
    return pattern.first.gravity >= Gravity.ERROR or len(pattern.errors) >= _RECURS


def _is_grave(pattern: Pattern, last: Line) -> bool:
    """It is fatal, it recurs, or it is a trace with which the output ends."""
    error = pattern.last
    is_the_end = error.lines[-1].printed == last.printed or last.message.startswith(("Node.js v", "}"))
    if is_the_end and any(is_frame(line.message) for line in error.lines[1:]):
        return True
    return error.gravity is Gravity.FATAL or len(pattern.errors) >= _RECURS


def _in_short(pattern: Pattern) -> str:
    times = f" {len(pattern.errors):,} times" if len(pattern.errors) > 1 else ""
    return f'It says "{pattern.first.words}"{times}.'

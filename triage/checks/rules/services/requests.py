"""URLs whose recent requests fail, or have become slow."""

import re
import statistics
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from triage.checks.engine import Case, Cause
from triage.checks.facts.access_log import Request, by_url
from triage.checks.rulebook.logs import LOG_REQUESTS
from triage.checks.rules.services.log_causes import causes_of_failed_requests
from triage.checks.rules.services.log_news import after_the_change, has_stopped, window_of
from triage.core.models import Finding, Impact
from triage.core.text import duration, one_line, some
from triage.core.values import value_class

_SLOW = 3  # seconds
_ABOUT_SPEED = r"(?i)slow|hang|time[sd]? ?out|sluggish|latency|seconds|forever|crawl|takes"
_ANY_URL = "any URL"


@value_class
class _Run:
    """A URL's requests from the first that went wrong."""

    url: str
    requests: Sequence[Request]
    bad: Sequence[Request]


def failing_requests(case: Case, name: str, requests: Sequence[Request], youngest_server: float) -> Finding | None:
    def failed(request: Request) -> bool:
        """Those that found nobody while a server restarted are over."""
        return request.failed and (request.status not in (502, 503) or request.age <= youngest_server)

    urls = by_url(requests)
    ailing = {url: own for url, own in urls.items() if not _has_recovered(own, youngest_server)}
    unrecovered = sorted((request for own in ailing.values() for request in own), key=lambda request: -request.age)
    if runs := _runs(case, ailing, failed) or _runs(case, {_ANY_URL: unrecovered}, failed):
        statuses = " or ".join(map(str, sorted({request.status for request in runs[0].bad})))
        is_untried = all(run.bad[-1].age > youngest_server + 2 for run in runs)  # since a server was restarted
        return _finding(case, name, runs, f"answers {statuses} to", is_current=not is_untried)
    if runs := [run for run in _runs(case, urls, _is_slow) if _is_slower_than_usual(case, run, urls[run.url])]:
        seconds = statistics.median(request.seconds or 0 for request in runs[0].bad)
        return _finding(case, name, runs, f"takes {seconds:.1f} s over")
    return None


def _has_recovered(requests: Sequence[Request], youngest_server: float) -> bool:
    """Whether a URL has worked since it last failed: after a restart, or far longer than it did in between."""
    places = [place for place, request in enumerate(requests) if request.failed]
    if not places or not (since := len(requests) - 1 - places[-1]):
        return False
    lulls = sorted(later - earlier - 1 for earlier, later in pairwise(places))
    return requests[places[-1]].age > youngest_server or (len(places) > 1 and since > 4 * lulls[len(lulls) * 3 // 4])


def _is_slow(request: Request) -> bool:
    return (request.seconds or 0) >= _SLOW and request.status != 101  # which begins a WebSocket


def _runs(case: Case, urls: Mapping[str, Sequence[Request]], is_bad: Callable[[Request], bool]) -> list[_Run]:
    """The URL that the symptom names comes first, and then those with the most failures."""
    horizon = min(window_of(case), after_the_change(case))
    runs = []
    for url, requests in urls.items():
        recent = [request for request in requests if request.age <= horizon]
        places = [place for place, request in enumerate(recent) if is_bad(request)]
        if len(places) < _least(case, url) or has_stopped(case, [recent[place].age for place in places]):
            continue
        run = _Run(url, recent[places[0] :], [recent[place] for place in places])
        # At the rate at which they went wrong, so many good ones in a row mean that it is over.
        is_over = len(recent) - 1 - places[-1] >= 1 + 4 * (places[-1] - places[0] + 1 - len(places)) / len(places)
        if len(run.bad) >= len(run.requests) * (0.2 if case.symptom else 0.5) and not is_over:
            runs.append(run)
    return sorted(runs, key=lambda run: (not _is_named(case, run.url), -len(run.bad)))


def _least(case: Case, url: str) -> int:
    if url == _ANY_URL:  # which a scanner's odd requests add up to
        return 5 if case.symptom else 20
    if _is_named(case, url):
        return 1
    return 2 if case.symptom else 5


def _is_named(case: Case, url: str) -> bool:
    path = url.rpartition(" ")[2]
    return len(path) > 3 and path.startswith("/") and path in case.symptom


def _is_slower_than_usual(case: Case, run: _Run, requests: Sequence[Request]) -> bool:
    """Downloads and long polls have always taken long."""
    before = [request.seconds or 0 for request in requests if request.age > run.bad[0].age]
    if len(before) >= 3:
        return statistics.median(before) * 5 < statistics.median(request.seconds or 0 for request in run.bad)
    return re.search(_ABOUT_SPEED, case.symptom) is not None


def _finding(case: Case, name: str, runs: Sequence[_Run], verb: str, *, is_current: bool = True) -> Finding:
    worst, *others = runs
    first, last = worst.bad[0], worst.bad[-1]
    detail = f"That began {duration(first.age)} ago, and the last was {duration(last.age)} ago."
    if others:
        detail += f" The same goes for {some([one_line(run.url) for run in others])}."
    cause = Cause("", (*first.evidence, *last.evidence), detail=detail, caused_by=causes_of_failed_requests())
    share = f"{len(worst.bad):,} of the last {len(worst.requests):,} requests"
    trouble = f"{verb} {share if len(worst.requests) > 1 else 'the last request'} for {one_line(worst.url)}"
    return LOG_REQUESTS.finding(
        name, cause, impact=None if case.symptom and is_current else Impact.DEGRADED, trouble=trouble
    )

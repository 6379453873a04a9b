"""Requests, from the access log of a web server, a proxy or an application. Query strings are dropped."""

import re
from collections.abc import Iterable

from triage.checks.facts.log import Line, Log
from triage.checks.facts.log_levels import STATUS, URL, Fields, field, fields_in
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

_COMMON = Regex(r'"(?P<method>[A-Z]{3,8}) (?P<url>\S++) HTTP/[\d.]++" (?P<status>\d{3})\b(?P<rest>.*)')
_HAPROXY = Regex(
    r'(?:-?\d++/){4}\+?(?P<milliseconds>\d{1,9}) (?P<status>\d{3}) [^"]*+"(?P<method>[A-Z]{3,8}) (?P<url>[^\s"]++)'
)
_NAMED_TIME = Regex(r'(?:^| )(?:rt|request_time|duration)=(?:"|)(\d{1,6}\.\d{1,6})')
_BARE_TIME = Regex(r" (?:(\d{1,6}\.\d{1,6})|(\d{1,12}))(?= |$)")
_UNITS_BY_FIELDS = {"request_time duration": 1, "duration_ms responseTime response_time_ms": 1e-3, "Duration": 1e-9}
_ID = Regex(r"(?<=/)(?:\d++|(?=[a-f-]*\d)[\da-f-]{12,}+)(?=/|$)")
_LONGEST_PATH = 120


@value_class
class Request:
    method: str
    path: str  # with # for each id in it
    status: int
    seconds: float | None  # if the log gives it
    line: Line

    @property
    def age(self) -> float:
        return self.line.age

    @property
    def failed(self) -> bool:
        """501 and 505 answer a request that makes no sense."""
        return self.status >= 500 and self.status not in (501, 505)

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        before, *after = re.split(r"\?[^\s\"]*+", self.line.printed)
        return self.line.source.quote(before, *(part for part in after[:1] if len(part) > 12))


def requests_in(logs: Iterable[Log]) -> list[Request]:
    """The oldest first. A line that two logs hold counts once."""
    found: list[Request] = []
    known: set[str] = set()
    for log in logs:
        lines = [line for line in log.lines if line.level == "request" and line.message not in known]
        known.update(line.message for line in lines)
        found += filter(None, map(parse_request, lines))
    return sorted(found, key=lambda request: -request.age)


def parse_request(line: Line) -> Request | None:
    """None for what is no HTTP, as when a scanner sends garbage."""
    if fields := fields_in(line.message):
        return _from_fields(fields, line)
    if found := _COMMON.search(line.message):
        return Request(found["method"], _path(found["url"]), int(found["status"]), _time_after(found["rest"]), line)
    if found := _HAPROXY.search(line.message):
        seconds = int(found["milliseconds"]) / 1000
        return Request(found["method"], _path(found["url"]), int(found["status"]), seconds, line)
    return None


def by_url(requests: Iterable[Request]) -> dict[str, list[Request]]:
    groups: dict[str, list[Request]] = {}
    for request in requests:
        groups.setdefault(f"{request.method} {request.path}".strip(), []).append(request)
    return groups


def _from_fields(fields: Fields, line: Line) -> Request | None:
    words, status = field(fields, URL).split(), field(fields, STATUS)
    if not words or not re.fullmatch(r"[1-5][0-9][0-9]", status):
        return None
    method = field(fields, "method request_method request.method req.method RequestMethod")
    if len(words) > 1:
        method, *words = words
    times = (
        float(value) * unit
        for names, unit in _UNITS_BY_FIELDS.items()
        if re.fullmatch(r"[0-9]{1,15}(?:\.[0-9]++)?", value := field(fields, names))
    )
    return Request(method[:8], _path(words[0]), int(status), next(times, None), line)


def _time_after(rest: str) -> float | None:
    """`rest` follows the status. A whole number is taken for microseconds, as Apache and gunicorn write them."""
    own = re.sub(r' "[^"]*+"', "", rest.replace('\\"', ""))  # the referrer and the agent are the visitor's
    if named := _NAMED_TIME.search(own):
        return float(named[1])
    _size, *times = [*_BARE_TIME.findall(own.replace(" -", " 0", 1)), ("", "")]
    seconds, microseconds = next(iter(times), ("", ""))
    if microseconds:
        return int(microseconds) / 1e6
    return float(seconds) if seconds else None


def _path(url: str) -> str:
    path = re.sub(r"^\w++://[^/]*+", "", re.split(r"[?;#]", url)[0])
    return _ID.sub("#", path[:_LONGEST_PATH]) or "/"

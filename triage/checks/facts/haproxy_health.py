"""Whether HAProxy's servers are up. Its socket takes orders too, so its log tells, and its own check is repeated."""

import re
from collections.abc import Iterable
from dataclasses import replace

from triage.checks.facts.addresses import bracketed
from triage.checks.facts.directives import Directive
from triage.checks.facts.haproxy import line_with, option_of, setting_of
from triage.checks.facts.http import Request
from triage.checks.facts.log import Line, Log
from triage.checks.facts.services import Service
from triage.checks.facts.sites import Upstream
from triage.checks.facts.urls import is_harmless_path
from triage.core.regex import Regex
from triage.core.values import value_class

_STATE = Regex(r"[Ss]erver (?P<server>[^\s/]++/\S++) (?P<said>(?:is|was|enters|remains) .*)")
_SENTENCE_END = Regex(r", check duration.*|\. \d++ active.*")


@value_class
class State:
    said: str  # such as `is DOWN, reason: Layer4 connection problem`
    line: Line

    @property
    def is_maintenance(self) -> bool:
        return re.search(r"(?:for|in|enters) (?:forced )?maintenance|enters drain", self.said) is not None

    @property
    def is_down(self) -> bool:
        return self.said.startswith("is DOWN") and not self.is_maintenance


@value_class
class HealthCheck:
    line: Directive  # the one that holds its path
    method: str
    request: Request  # a GET, whatever the method
    expect: Directive | None

    def passes(self, status: int) -> bool:
        """What it expects of the body is taken to be there."""
        if not self.expect or self.expect.value != "status":
            return 200 <= status < 400
        spans = re.findall(r"([0-9]{3})(?:-([0-9]{3}))?", self.expect.words[-1])
        return any(int(low) <= status <= int(high or low) for low, high in spans)


def name_of(upstream: Upstream) -> str:
    return f"{upstream.location.value}/{upstream.directive.value}"


def states_of(service: Service, logs: Iterable[Log]) -> dict[str, State]:
    """The last word on each BACKEND/SERVER. A new worker takes every server for up, so what is older is void."""
    within = min(process.age for process in service.processes) + 1
    lines = (line for log in logs for line in log.lines if line.level != "request" and line.age <= within)
    states = {}
    for line in sorted(lines, key=lambda line: -line.age):
        if found := _STATE.search(line.message):
            states[found["server"]] = State(_SENTENCE_END.sub("", found["said"])[:200], line)
    return states


def check_port_of(upstream: Upstream) -> int:
    """0 if it is not checked."""
    line = line_with(upstream.directive, "port")
    port = option_of(line, "port") if line else ""
    if not line_with(upstream.directive, "check"):
        return 0
    return int(port) if re.fullmatch(r"[0-9]{1,5}", port) else upstream.port


def health_check_of(upstream: Upstream) -> HealthCheck | None:
    backend, port = upstream.location, check_port_of(upstream)
    if not port or not (option := setting_of(backend, "option httpchk")) or line_with(upstream.directive, "addr"):
        return None
    method, path = [*option.words, "/"][:2] if len(option.words) > 1 else ("OPTIONS", option.value or "/")
    request, line = Request(f"{bracketed(upstream.host)}:{port}", upstream.protocol == "https", path=path), option
    if send := setting_of(backend, "http-check send"):
        method = option_of(send, "meth") or method
        host = option_of(send, "Host") or option_of(send, "host")
        request = replace(
            request, path=option_of(send, "uri") or path, name=host if re.fullmatch(r"[\w.-]+", host) else ""
        )
        line = send if "uri" in send.words else option
    if not is_harmless_path(request.path) or method not in ("GET", "HEAD", "OPTIONS"):
        return None
    return HealthCheck(line, method, request, setting_of(backend, "http-check expect"))

"""Harmless requests to the machine's own addresses."""

import re
from dataclasses import dataclass

from triage.checks.engine import Output, Reading, command, read
from triage.core.models import Evidence, Verification

_REPORT = "status %{http_code} after %{time_total} s, connected after %{time_connect} s\\n"
_REPORTED = re.compile(r"status (\d{3}) after (\d+\.\d+) s, connected after (\d+\.\d+)")
_CURL_REFUSED, _CURL_TIMED_OUT = 7, 28


@dataclass(frozen=True)
class Answer:
    status: int  # 0: none came
    seconds: float
    connected: bool
    output: Output

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return self.output.quote_matching("^status |^curl: ")

    @property
    def timed_out(self) -> bool:
        return not self.status and self.output.exit_code == _CURL_TIMED_OUT

    @property
    def refused(self) -> bool:
        return self.output.exit_code == _CURL_REFUSED

    @property
    def is_failure(self) -> bool:
        return self.status >= 500 or self.timed_out

    @property
    def outcome(self) -> str:
        return f"answers {self.status}" if self.status else "times out"


@dataclass(frozen=True)
class Request:
    """A GET of /."""

    place: str
    tls: bool = False
    name: str = ""

    def send(self, seconds: int = 3) -> Reading[Answer | None]:
        """None if curl itself could not run, which is a gap."""
        output = yield from read(self._command(seconds), about="what the web sites answer")
        if reported := _REPORTED.search(output.seen):
            return Answer(int(reported[1]), float(reported[2]), float(reported[3]) > 0, output)
        if output.exit_code == _CURL_REFUSED:
            return Answer(0, 0, False, output)
        output.mark_unanswered("curl")
        return None

    def answers_below(self, status: int) -> Verification:
        return Verification(command=self._command(10), compare="<", expect=str(status), column=2)

    def _command(self, seconds: int) -> str:
        header = ("-H", f"Host: {self.name}") if self.name else ()
        url = f"{'https' if self.tls else 'http'}://{self.place}/"
        return command(
            "curl", "-q", "-gsSk", "--noproxy", "*", "-m", seconds, "-o", "/dev/null", "-w", _REPORT, *header, url
        )

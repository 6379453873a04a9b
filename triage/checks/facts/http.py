"""Harmless requests to the machine's own addresses."""

import re

from triage.checks.engine import Output, Reading, command, read
from triage.checks.facts.addresses import is_loopback
from triage.core.models import Evidence, Verification
from triage.core.regex import Regex
from triage.core.values import value_class

_REPORT = "status %{http_code} after %{time_total} s, connected after %{time_connect} s\\n"
_REPORTED = Regex(r"status (\d{3}) after (\d+\.\d+) s, connected after (\d+\.\d+)")
_PAGE = "status %{http_code} with %{size_download} bytes, leading to %{redirect_url}\\n"
_PAGE_REPORTED = Regex(r"status (\d{3}) with (\d{1,18}) bytes, leading to ?(\S*+)")
_DNS_NAME = Regex(r"(?=.{1,200}$)(?>(?:[a-z0-9-]++\.)*)[a-z][a-z0-9-]*+")
_CURL_REFUSED, _CURL_TIMED_OUT = 7, 28


@value_class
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
        if self.status:
            return f"answers {self.status}"
        return "times out" if self.timed_out else "gives no answer"

    @property
    def complaint(self) -> str:
        """What curl says went wrong."""
        return re.sub(r"^curl: \(\d+\) ", "", self.output.stderr.strip().partition("\n")[0])[:200]


@value_class
class Page:
    """What an answer holds, short of its content."""

    status: int
    size: int
    location: str
    evidence: tuple[Evidence, ...]


@value_class
class Request:
    """A GET, with no query."""

    place: str
    tls: bool = False
    name: str = ""
    path: str = "/"
    header: str = ""

    @property
    def url(self) -> str:
        """As a visitor would write it."""
        scheme, usual = ("https", ":443") if self.tls else ("http", ":80")
        place = f"{self.name}:{self.place.rpartition(':')[2]}" if self.name else self.place
        return f"{scheme}://{place.removesuffix(usual)}{self.path}"

    def send(self, seconds: int = 3) -> Reading[Answer | None]:
        """None if curl itself could not run, which is a gap."""
        output = yield from read(self._command(seconds), about="what the web sites answer")
        if reported := _REPORTED.search(output.seen):
            return Answer(int(reported[1]), float(reported[2]), float(reported[3]) > 0, output)
        if output.exit_code == _CURL_REFUSED:
            return Answer(0, 0, False, output)
        output.mark_unanswered("curl")
        return None

    def inspect(self) -> Reading[Page | None]:
        output = yield from read(self._command(10, _PAGE), about="what the web sites answer")
        found = _PAGE_REPORTED.search(output.seen)
        return Page(int(found[1]), int(found[2]), found[3], output.quote(found[0].partition("?")[0])) if found else None

    def answers_below(self, status: int) -> Verification:
        return Verification(command=self._command(10), compare="<", expect=str(status), column=2)

    def answers(self, status: int) -> Verification:
        return Verification(command=self._command(10), expect=f"status {status} ")

    def _command(self, seconds: int, report: str = _REPORT) -> str:
        start = ["curl", "-q", "-gsSk", "--noproxy", "*", "-m", seconds, "-o", "/dev/null", "-w", report]
        start += ("-H", self.header) if self.header else ()
        address, _, port = self.place.rpartition(":")
        if self.tls and is_loopback(address) and address != "localhost" and _DNS_NAME.fullmatch(self.name):
            # curl takes the name for the handshake from the URL alone.
            return command(
                *start, "--resolve", f"{self.name}:{port}:{address}", f"https://{self.name}:{port}{self.path}"
            )
        header = ("-H", f"Host: {self.name}") if self.name else ()
        return command(*start, *header, f"{'https' if self.tls else 'http'}://{self.place}{self.path}")

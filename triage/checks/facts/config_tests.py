"""What a server's own test says of its configuration, and what the server says of it when it starts."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from triage.checks.engine import Output, lines_of
from triage.checks.facts.log import Line
from triage.checks.facts.paths import is_plain
from triage.checks.facts.servers import Server, server_named
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

TESTS = {"nginx": "nginx -t", "sshd": "sshd -t", "apache": "apachectl -t"}  # those that are run on every machine
NGINX_COMPLAINT = r"\[emerg\] (?:\d++#\d++: )?(.*)"
_NGINX_PLACE = Regex(r"(?P<message>.*) in (?P<path>/.*):(?P<number>[0-9]{1,9})")
_KEY_MISMATCH = Regex(r'SSL_CTX_use_PrivateKey\w*\("([^"]+)"\) failed.*(?:key values mismatch|different key types)')
_SSHD_LINE = Regex(r"(/[^:]+?):? line (\d{1,9}): (?!Deprecated|Unsupported option)(.*)")
_SSHD_FATAL = Regex(r"no hostkeys available|Bad SSH2|must be owned by root")
_OPEN_KEY = Regex(r"Permissions \d+ for '(/[\w./-]+)' are too open")
_LONGEST_LINE = 1000


@value_class
class Complaint:
    message: str
    evidence: tuple[Evidence, ...]
    path: str = ""
    number: int = 0
    # What it gives in place of a file and a line, by which these can be found.
    option: str = ""
    value: str = ""
    section: str = ""
    hint: str = ""

    @property
    def where(self) -> str:
        return f"{self.path} line {self.number}" if self.number else self.path or "its configuration"

    @property
    def mismatched_key(self) -> str:
        """The key file, if nginx says that it does not fit its certificate."""
        found = _KEY_MISMATCH.search(self.message)
        return found[1] if found else ""

    @property
    def open_key(self) -> str:
        """The host key, if sshd says that others may read it."""
        found = _OPEN_KEY.match(self.message)
        return found[1] if found else ""


def parse_complaints(server: str, test: Output) -> list[Complaint]:
    if parser := {"nginx": _of_nginx, "sshd": _of_sshd}.get(server):
        return parser(test)
    return complaints_in(server_named(server), [Line(line, line, test) for line in lines_of(test.text)])


def complaints_in(server: Server, lines: Sequence[Line]) -> list[Complaint]:
    """In a test's output or a log. Each line is understood by the first pattern that fits it."""
    messages = [line.message[:_LONGEST_LINE].rstrip() for line in lines]
    text, ends = "\n".join(messages), list(accumulate(len(message) + 1 for message in messages))
    found: dict[object, Complaint] = {}
    understood: set[int] = set()
    for pattern in server.complaints:
        for match in re.finditer(pattern, text, re.MULTILINE):
            positions = range(bisect_right(ends, match.start()), bisect_right(ends, match.end() - 1) + 1)
            if understood.isdisjoint(positions):
                complaint = _complaint(match, [lines[position] for position in positions])
                about = (complaint.path, complaint.number, complaint.option, complaint.value, complaint.section)
                found.setdefault(about, complaint)  # further words on one line follow from the first
            understood.update(positions)
    return list(found.values())


def _complaint(match: re.Match[str], lines: Sequence[Line]) -> Complaint:
    groups = {name: text.strip() for name, text in match.groupdict("").items()}
    number, evidence = int(groups.pop("number", "") or 0), tuple(quote for line in lines for quote in line.evidence)
    if not is_plain(groups.get("path", "")):
        groups["path"], number = "", 0
    return Complaint(evidence=evidence, number=number, **groups)


def nginx_complaint(line: str, evidence: tuple[Evidence, ...]) -> Complaint:
    """From a line with `[emerg]`, in its test's output or in a log."""
    said = re.findall(NGINX_COMPLAINT, line)[0].strip()
    placed = _NGINX_PLACE.fullmatch(said)
    if placed and is_plain(placed["path"]):
        return Complaint(placed["message"], evidence, placed["path"], int(placed["number"]))
    return Complaint(said, evidence)


def _of_nginx(test: Output) -> list[Complaint]:
    if said := re.search(NGINX_COMPLAINT, test.text):
        return [nginx_complaint(said[0], test.quote(said[0]))]
    verdict = test.quote_matching("^nginx: configuration file .* test failed")
    return [Complaint("the test failed", verdict)] if verdict else []


def _of_sshd(test: Output) -> list[Complaint]:
    """Its general verdict counts only if it names no line and no key."""
    lines = [line.strip() for line in test.text.splitlines()]
    placed = [found for found in map(_SSHD_LINE.fullmatch, lines) if found and is_plain(found[1])]
    complaints = [Complaint(found[3].rstrip("."), test.quote(found[0]), found[1], int(found[2])) for found in placed]
    complaints += [Complaint(found[0], test.quote(found[0])) for found in _OPEN_KEY.finditer(test.text)]
    return complaints or [Complaint(line, test.quote(line)) for line in lines if _SSHD_FATAL.search(line)][:1]

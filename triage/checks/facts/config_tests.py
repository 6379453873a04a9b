"""What a server's own test says of its configuration."""

import re
from dataclasses import dataclass

from triage.checks.engine import Output
from triage.checks.facts.paths import is_plain
from triage.core.models import Evidence

TESTS = {"nginx": "nginx -t", "sshd": "sshd -t", "apache": "apachectl -t"}
NGINX_COMPLAINT = r"\[emerg\] (?:\d++#\d++: )?(.*)"
_NGINX_PLACE = re.compile(r"(?P<message>.*) in (?P<path>/.*):(?P<number>[0-9]{1,9})")
_KEY_MISMATCH = re.compile(
    r'SSL_CTX_use_PrivateKey\w*\("([^"]+)"\) failed.*(?:key values mismatch|different key types)'
)
_SSHD_LINE = re.compile(r"(/[^:]+?):? line (\d{1,9}): (?!Deprecated|Unsupported option)(.*)")
_SSHD_FATAL = re.compile(r"no hostkeys available|Bad SSH2|must be owned by root")
_OPEN_KEY = re.compile(r"Permissions \d+ for '(/[\w./-]+)' are too open")
_APACHE_LINE = re.compile(r"(Syntax error on line (\d{1,9}) of (/[^:\n]++):)\s*+((?!Syntax error).*)?")


@dataclass(frozen=True)
class Complaint:
    message: str
    evidence: tuple[Evidence, ...]
    path: str = ""
    number: int = 0

    @property
    def where(self) -> str:
        return f"{self.path} line {self.number}" if self.path else "its configuration"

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
    parser = {"nginx": _of_nginx, "sshd": _of_sshd, "apache": _of_apache}[server]
    return parser(test)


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


def _of_apache(test: Output) -> list[Complaint]:
    """Apache names each file that includes the faulty one, and that one last."""
    return [
        Complaint(message.strip(), test.quote(said), path, int(number))
        for said, number, path, message in _APACHE_LINE.findall(test.text)[-1:]
        if is_plain(path)
    ]

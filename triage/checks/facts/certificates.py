"""TLS certificates, in a file or as a port serves them. Keys are never read."""

import re
from datetime import UTC, datetime

from triage.checks.engine import Output, Reading, command, read
from triage.core.models import Evidence
from triage.core.values import value_class

_FIELDS = "-noout -subject -issuer -dates -serial -pubkey"


@value_class
class Certificate:
    subject: str
    issuer: str
    starts: datetime | None
    ends: datetime
    public_key: str
    evidence: tuple[Evidence, ...]

    @property
    def name(self) -> str:
        common_names = re.findall(r"CN ?= ?([^,/\n]+)", self.subject)
        return common_names[-1] if common_names else self.subject or "this host"

    @property
    def is_self_signed(self) -> bool:
        return self.issuer == self.subject


@value_class
class Chain:
    length: int
    code: int  # OpenSSL's; 0 if it verifies
    verdict: str
    evidence: tuple[Evidence, ...]

    @property
    def stops_at_the_leaf(self) -> bool:
        return self.length == 1 and self.code in (20, 21)


def in_file(path: str) -> str:
    """This and `on_port` give the start of an `openssl x509` command."""
    return command("openssl", "x509", "-in", path)


def on_port(place: str, name: str = "") -> str:
    return f"{_handshake(place, name)} | openssl x509"


def _handshake(place: str, name: str) -> str:
    server_name = ("-servername", name) if name else ()
    return f"{command('openssl', 's_client', '-connect', place, *server_name)} </dev/null 2>/dev/null"


def chain_on_port(place: str, name: str) -> str:
    """The command that prints the subject of each certificate that is sent, and what this machine makes of them."""
    return f"{_handshake(place, name)} | grep -E '^ *[0-9]+ s:|^Verify return code'"


def parse_chain(output: Output) -> Chain | None:
    verdict = re.search(r"^Verify return code: (\d{1,3}) \((.*)\)", output.seen, re.MULTILINE)
    length = len(re.findall(r"^ *+\d++ s:", output.seen, re.MULTILINE))
    return Chain(length, int(verdict[1]), verdict[2], output.quote_matching(".")) if verdict and length else None


def coverage(source: str, name: str) -> str:
    """The command that prints a certificate's names, and whether they cover this one."""
    return f"{source} {command('-noout', '-ext', 'subjectAltName', '-checkhost', name)}"


def describe(source: str, about: str = "") -> Reading[Output]:
    return read(f"{source} {_FIELDS}", about=about, timeout=5)


def parse_certificate(output: Output) -> Certificate | None:
    starts, ends = _moment(output, "notBefore|Not Before"), _moment(output, "notAfter|Not After")
    if ends is None:
        return None
    public_key = output.seen.partition("-----BEGIN PUBLIC KEY")[2]
    evidence = output.quote_matching("^ *(?:subject|notBefore|notAfter|Not After)")
    return Certificate(_field(output, "[sS]ubject"), _field(output, "[iI]ssuer"), starts, ends, public_key, evidence)


def _field(output: Output, names: str) -> str:
    found = re.search(rf"^ *+(?:{names}) ?[=:] ?(.*)", output.seen, re.MULTILINE)
    return found[1].strip() if found else ""


def _moment(output: Output, names: str) -> datetime | None:
    if not (text := _field(output, names)):
        return None
    try:
        return datetime.strptime(text, "%b %d %H:%M:%S %Y GMT").replace(tzinfo=UTC)
    except ValueError:
        output.mark_unparsed(text)
        return None

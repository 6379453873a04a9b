"""The servers that an application's settings or errors name: in URLs, in DSNs, and in pairs of HOST and PORT."""

import re
from collections.abc import Iterator
from dataclasses import replace

from triage.checks.facts.addresses import ANY, bracketed
from triage.checks.facts.software import usual_at
from triage.checks.facts.texts import Place, Text
from triage.core.regex import Regex
from triage.core.values import value_class

STORE_PORTS = {"postgres": 5432, "mysql": 3306, "redis": 6379}
UNREACHED = (
    r"(?i)connection refused|ECONNREFUSED|ETIMEDOUT|EHOSTUNREACH|(?:could not|can't|cannot|unable to|failed to) connect"
    r"|connecting to|connection to server|\[200[235]\]|no route to host|is unreachable|translate host name|ENOTFOUND"
    r"|getaddrinfo|no such host|UnknownHost|name resolution|service not known|connect(?:ion)? time|dial (?:tcp|unix)"
)
_KINDS = {
    "postgres": r"postgres|pgsql|psycopg|\bpg(?:_|host|port|::)|PGSQL|connection to server (?:at|on)",
    "mysql": r"mysql|maria|\[(?:200[2356]|104[459])\]|Access denied for user",
    "redis": r"redis|valkey",
}
_SCHEME_PORTS = {"http": 80, "https": 443, "amqp": 5672, "amqps": 5671, "mongodb": 27017, "smtp": 25, "ldap": 389}
_HOST = r"[A-Za-z0-9_][\w.-]{0,252}+|\[[\da-fA-F:]{2,45}+\]"
_URL = Regex(
    rf"(?<![\w+])(?P<scheme>[a-z][\w+]{{1,30}}+)://(?:[^\s/@]{{0,200}}+@)?(?P<host>{_HOST})(?::(?P<port>\d++))?"
)
_SOCKET = Regex(r"(?<![\w.-])/[\w.-][\w./-]{0,200}?(?:\.sock(?:et)?|/\.s\.PGSQL\.\d++)(?![\w.-])")
_PAIR = Regex(
    r"(?i)(?<![\w.-])(?P<prefix>[\w.-]{0,60}?)(?P<part>host(?:name)?|server|addr(?:ess)?|port)['\"\]]{0,2}+\s*+"
    rf"(?:=>|[=:,])\s*+['\"]?(?P<value>{_HOST})(?::(?P<port>\d++))?(?![\w(\[/:])"
)
_COMMENT = Regex(r"\s*+(?:[#;*]|//|/\*|Documentation=|ExecStart)")
_OWN_ADDRESS = Regex(r"(?i)listen|bind|allow|public|trust|origin|^(?:app|site|base|server|https?|web)?[_.-]?$")
_IN_ERRORS = (
    rf'server at "(?P<host>{_HOST})"(?: \([^)]*+\))?, port (?P<port>\d++)',
    rf"host='(?P<host>{_HOST})', port=(?P<port>\d++)",
    rf"\('(?P<host>{_HOST})', (?P<port>\d++)\)",
    rf"(?i:to|at|tcp|ECONN\w++|ETIMEDOUT|EHOSTUNREACH|with) ['\"/]?(?:\w++://)?(?P<host>{_HOST}):(?P<port>\d++)",
    rf"(?:host name|server on|server host|getaddrinfo for|ENOTFOUND|EAI_AGAIN|lookup|UnknownHostException:) \\?['\"]?"
    rf"(?!socket)(?P<host>{_HOST})(?P<port>)",
)
_NEAR = 8  # lines between a host and its port
_LONGEST_LINE = 2000


@value_class
class Endpoint:
    host: str  # or the path of a socket
    port: int  # 0 for a socket, or if it is not known
    kind: str = ""  # the store that it must be, if anything says so
    host_at: Place | None = None
    port_at: Place | None = None  # None if the port is left to its default

    @property
    def is_socket(self) -> bool:
        return self.host.startswith("/")

    def is_like(self, other: "Endpoint") -> bool:
        return self.host.lower() == other.host.lower() and (self.port == other.port or 0 in (self.port, other.port))

    def __str__(self) -> str:
        return f"{bracketed(self.host)}:{self.port}" if self.port else self.host


def kind_in(text: str) -> str:
    return next((kind for kind, words in _KINDS.items() if re.search(words, text, re.IGNORECASE)), "")


def endpoint_in_error(words: str) -> Endpoint | None:
    for pattern in _IN_ERRORS:
        if found := re.search(pattern, words):
            return _endpoint(found["host"].rstrip("."), found["port"], kind_in(words))
    socket = _SOCKET.search(words)
    return _endpoint(socket[0], "", kind_in(words)) if socket else None


def parse_endpoints(file: Text) -> list[Endpoint]:
    """From a file of any syntax, a line at a time."""
    places = [Place(file, number) for number, line in enumerate(file.lines, 1) if _is_a_setting(line)]
    found = [*(endpoint for place in places for endpoint in _whole_addresses(place)), *_pairs(places)]
    return [endpoint for endpoint in found if endpoint.host not in ANY and endpoint.port < 2**16]


def _is_a_setting(line: str) -> bool:
    return len(line) < _LONGEST_LINE and not _COMMENT.match(line.lstrip("\ufeff"))


def _whole_addresses(place: Place) -> Iterator[Endpoint]:
    for url in _URL.finditer(place.line):
        kind = kind_in(url["scheme"]) or (kind_in(place.line) if url["scheme"] == "tcp" else "")
        port = url["port"] or str(STORE_PORTS.get(kind, "") or _SCHEME_PORTS.get(url["scheme"], ""))
        if port:
            yield replace(_endpoint(url["host"], port, kind), host_at=place, port_at=place if url["port"] else None)
    if (socket := _SOCKET.search(place.line)) and not re.search("(?i)listen|bind", place.line):
        yield replace(_endpoint(socket[0], "", kind_in(place.line)), host_at=place)


def _pairs(places: list[Place]) -> Iterator[Endpoint]:
    """A host goes with the nearest port whose name begins alike."""
    pairs = {place: list(_PAIR.finditer(place.line)) for place in places}
    ports: dict[str, dict[int, str]] = {}
    for place, found in pairs.items():
        for pair in found:
            if pair["part"].lower() == "port" and pair["value"].isdecimal():
                ports.setdefault(pair["prefix"].lower(), {})[place.number] = pair["value"]
    for place, found in pairs.items():
        for pair in (pair for pair in found if pair["part"].lower() != "port"):
            yield from _with_its_port(pair, place, ports.get(pair["prefix"].lower(), {}))


def _with_its_port(pair: re.Match[str], place: Place, ports: dict[int, str]) -> Iterator[Endpoint]:
    above = () if pair["prefix"] else range(place.number - 1, place.number - _NEAR, -1)
    headings = (place.file.line(number) for number in above if re.search(r"[:\[\]{(]\s*+$", place.file.line(number)))
    kind = kind_in(place.line) or kind_in(next(headings, ""))
    near = (place.number + step * side for step in range(_NEAR) for side in (1, -1))
    number = max(ports) if pair["prefix"] and len(ports) == 1 else next(filter(ports.__contains__, near), 0)
    if pair["port"]:
        port, port_at = pair["port"], place
    else:
        port, port_at = ports.get(number, str(STORE_PORTS.get(kind, ""))), Place(place.file, number)
    endpoint = _endpoint(pair["value"], port, kind)
    if endpoint.kind or not _OWN_ADDRESS.search(pair["prefix"]):
        yield replace(endpoint, host_at=place, port_at=port_at if port_at.number else None)


def _endpoint(host: str, port: str, kind: str) -> Endpoint:
    usual = (software for software in usual_at(f":{port}" if port else host) if software in STORE_PORTS)
    return Endpoint(host.strip("[]"), int(port[:6] or 0), kind or next(usual, ""))

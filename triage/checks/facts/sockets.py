"""What listens where."""

import re

from triage.checks.engine import Fact, Output, Reading, once, read
from triage.checks.facts.addresses import ANY, address_of, dialled
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

# What is not a web application: never sent a request, never proxied to, and often fenced off on purpose.
_INFRASTRUCTURE_PORTS = Regex(r"22|23|25|53|111|139|445|631|1433|2049|237[569]|3306|5355|5432|5672|6379|9[12]00")
_INFRASTRUCTURE_PROGRAMS = Regex(
    r"sshd|dropbear|systemd-|rpc|master$|exim|dnsmasq|named|unbound|epmd|dbus|kube|cupsd|smbd|chronyd|node_exporter"
    r"|zabbix|nrpe"
)
_ROW = Regex(
    r"(?P<kind>tcp|udp|u_str)6? ++(?:(?:LISTEN|UNCONN) ++)?(?P<waiting>\d{1,18}+) ++\d++ ++"
    r"(?:(?P<path>/\S++)|(?P<host>\S*):(?P<port>\d{1,5}))\s"
)


@value_class
class Listener:
    kind: str  # tcp, udp or u_str
    host: str  # or the path of a unix socket
    port: int
    process: str
    pids: tuple[int, ...]
    evidence: tuple[Evidence, ...]
    waiting: int = 0  # connections that it has yet to accept

    @property
    def place(self) -> str:
        return f"{dialled(self.host)}:{self.port}" if self.port else self.host

    @property
    def is_infrastructure(self) -> bool:
        return bool(_INFRASTRUCTURE_PORTS.fullmatch(str(self.port)) or _INFRASTRUCTURE_PROGRAMS.match(self.process))

    def takes(self, host: str, port: int) -> bool:
        hosts = ("127.0.0.1", "::1") if host == "localhost" else (host.strip("[]"),)
        everywhere = self.host in ("*", "::") or (self.host in ANY and ":" not in host)
        return self.port == port and (self.host in hosts or everywhere)


def listeners() -> Reading[Fact[list[Listener]]]:
    output = yield from read("ss -lntuxp", about="listening sockets")
    if output.missing:
        output = yield from read("netstat -lntup", about="listening sockets")
    if not output.ok:
        output.mark_unanswered("iproute2")
    return Fact(list(once([output], _listeners_in, output)), [output])


def _listeners_in(output: Output) -> list[Listener]:
    return parse_listeners(output).seen


def parse_listeners(output: Output) -> Fact[list[Listener]]:
    """From ss or netstat."""
    found = []
    for line in output.seen_lines():
        if listener := _listener_in(line, output):
            found.append(listener)
        elif line.startswith(("tcp", "udp")):
            output.mark_unparsed(line)
    return Fact(found, [output])


def _listener_in(line: str, output: Output) -> Listener | None:
    if not (row := _ROW.match(line + " ")):
        return None
    host = row["path"] or row["host"].partition("%")[0].strip("[]").removeprefix("::ffff:")
    if not (row["path"] or host in ANY or address_of(host)):
        return None
    holders = re.findall(r'\("([^"]{1,64})",pid=(\d{1,9})', line)
    holders += [(name, pid) for pid, name in re.findall(r" (\d{1,9})/([\w.-]++)", line)]
    holders = [(name, pid) for name, pid in holders if pid != "1"] or holders  # systemd only passes a socket on
    pids = tuple(sorted({int(pid) for _, pid in holders}))
    program, waiting = holders[0][0] if holders else "", 0 if row["kind"] == "udp" else int(row["waiting"])
    return Listener(row["kind"], host, int(row["port"] or 0), program, pids, output.quote(line), waiting)

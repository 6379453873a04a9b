"""What listens where, and harmless requests to it."""

import re
from dataclasses import dataclass

from triage.checks.base import is_missing
from triage.checks.network.routes import address_of
from triage.checks.reading import Reading, read
from triage.checks.services.cause import cite, cite_matching, command
from triage.core.events import Read
from triage.core.models import Evidence, Verification

ANY = ("*", "0.0.0.0", "::")
# What is not a web application: never sent a request, never proxied to, and often fenced off on purpose.
_OTHER_PORTS = {
    22,
    23,
    25,
    53,
    111,
    139,
    445,
    631,
    1433,
    2049,
    2375,
    2376,
    2379,
    3306,
    5355,
    5432,
    5672,
    6379,
    9100,
    9200,
}
_OTHER_PROGRAMS = re.compile(
    r"sshd|dropbear|systemd-|rpc|master$|exim|dnsmasq|named|unbound|postgres|pgbouncer|mysqld|mariadbd|redis|memcached"
    r"|mongod|beam|epmd|etcd|dbus|containerd|dockerd|kube|cupsd|smbd|chronyd|node_exporter|prometheus|zabbix|nrpe"
)
_ROW = re.compile(
    r"(?P<kind>tcp|udp|u_str)6? ++(?:(?:LISTEN|UNCONN) ++)?\d++ ++\d++ ++"
    r"(?:(?P<path>/\S++)|(?P<host>\S*):(?P<port>\d{1,5}))\s"
)


@dataclass(frozen=True)
class Listener:
    kind: str
    host: str  # or the path of a unix socket
    port: int
    process: str
    pids: tuple[int, ...]
    evidence: tuple[Evidence, ...]

    @property
    def dialled(self) -> str:
        """The host with which the machine itself reaches it."""
        return "[::1]" if self.host == "::" else "127.0.0.1" if self.host in ANY else bracketed(self.host)

    @property
    def place(self) -> str:
        return f"{self.dialled}:{self.port}" if self.port else self.host

    @property
    def is_infrastructure(self) -> bool:
        return self.port in _OTHER_PORTS or _OTHER_PROGRAMS.match(self.process) is not None

    def takes(self, host: str, port: int) -> bool:
        hosts = ("127.0.0.1", "::1") if host == "localhost" else (host.strip("[]"),)
        everywhere = self.host in ("*", "::") or (self.host in ANY and ":" not in host)
        return self.port == port and (self.host in hosts or everywhere)


def bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host and host[0] != "[" else host


def parse_listeners(output: Read) -> list[Listener]:
    """From ss or netstat."""
    found = []
    for line in output.stdout.splitlines():
        if row := _ROW.match(line + " "):
            host = row["path"] or row["host"].partition("%")[0].strip("[]").removeprefix("::ffff:")
            holders = re.findall(r'\("([^"]{1,64})",pid=(\d{1,9})', line)
            holders += [(name, pid) for pid, name in re.findall(r" (\d{1,9})/([\w.-]++)", line)]
            holders = [it for it in holders if it[1] != "1"] or holders
            if row["path"] or host in ANY or address_of(host):
                pids = tuple(sorted({int(pid) for _, pid in holders}))
                name = holders[0][0] if holders else ""
                found.append(Listener(row["kind"], host, int(row["port"] or 0), name, pids, cite(output, line)))
    return found


def listeners() -> Reading[tuple[Read, list[Listener]]]:
    output = yield from read("ss -lntuxp")
    if is_missing(output):
        output = yield from read("netstat -lntup")
    return output, parse_listeners(output)


def unit_of(listener: Listener) -> Reading[str]:
    if not listener.pids:
        return ""
    groups = yield from read(f"cat /proc/{listener.pids[0]}/cgroup")
    return "".join(re.findall(r"/(\w[\w:@.-]*\.service)$", groups.stdout, re.MULTILINE)[-1:])


def listens(place: str) -> Verification:
    return Verification(command="ss -lntx", expect=f"{place} " if place[0] == "/" else f":{place.rpartition(':')[2]}")


@dataclass(frozen=True)
class Answer:
    status: int  # 0: none came
    seconds: float
    connected: bool
    read: Read

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return cite_matching(self.read, "^status |^curl: ")

    @property
    def timed_out(self) -> bool:
        return not self.status and self.read.exit_code == 28

    @property
    def refused(self) -> bool:
        return self.read.exit_code == 7


@dataclass(frozen=True)
class Request:
    """A GET of / at one of the machine's own addresses."""

    place: str
    tls: bool = False
    name: str = ""

    def _command(self, seconds: int) -> str:
        header = ("-H", f"Host: {self.name}") if self.name else ()
        report = "status %{http_code} after %{time_total} s, connected after %{time_connect} s\\n"
        url = f"http{'s' * self.tls}://{self.place}/"
        return command(
            "curl", "-q", "-gsSk", "--noproxy", "*", "-m", seconds, "-o", "/dev/null", "-w", report, *header, url
        )

    def send(self, seconds: int = 3) -> Reading[Answer]:
        output = yield from read(self._command(seconds))
        found = re.search(r"status (\d{3}) after (\d+\.\d+) s, connected after (\d+\.\d+)", output.stdout)
        if not found:
            return Answer(0, 0, False, output)
        return Answer(int(found[1]), float(found[2]), float(found[3]) > 0, output)

    def answers_below(self, status: int) -> Verification:
        return Verification(command=self._command(10), compare="<", expect=str(status), column=2)

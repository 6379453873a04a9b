"""The connections that are open now, and who holds them."""

import re
from collections.abc import Iterator

from triage.checks.engine import Fact, Output, Reading, lines_of, once, read
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

_TCP = Regex(r"tcp ++([\w-]++) ++\d++ ++\d++ ++\S+:(\d{1,5}) ++(\S+):(\d{1,5})(?!\S)")
_UNIX = Regex(r"u_str ++([\w-]++) ++\d++ ++\d++ ++(\S++) (\d++) ++\S++ (\d++)(?!\S)")


@value_class
class Connection:
    state: str  # ESTAB, SYN-SENT, CLOSE-WAIT and so on
    local_port: int  # 0 for a unix socket
    host: str  # the other end's, or the path of a unix socket
    port: int
    pids: tuple[int, ...]  # empty for another user's, unless Triage is root
    evidence: tuple[Evidence, ...]

    @property
    def place(self) -> str:
        if not self.port:
            return self.host
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def connections() -> Reading[Fact[list[Connection]]]:
    """Both ends of those over TCP, and the client's end of those to a unix socket."""
    output = yield from read("ss -ntxp", about="open connections")
    if not output.ok:
        output.mark_unanswered("iproute2")
    return Fact(list(once([output], parse_connections, output)), [output])


def parse_connections(output: Output) -> list[Connection]:
    found = list(_to_unix_sockets(output))
    for line in output.seen_lines():
        if row := _TCP.match(line):
            host = row[3].partition("%")[0].strip("[]").removeprefix("::ffff:")
            found.append(Connection(row[1], int(row[2]), host, int(row[4]), _holders(line), output.quote(line)))
        elif line.startswith("tcp"):
            output.mark_unparsed(line)
    return found


def _to_unix_sockets(output: Output) -> Iterator[Connection]:
    """Only the server's end shows the path, and each end gives the inode of the other."""
    rows = list(filter(None, map(_UNIX.match, lines_of(output.seen))))
    paths = {row[3]: row[2] for row in rows if row[2].startswith("/")}
    for row in rows:
        if row[4] in paths:
            yield Connection(row[1], 0, paths[row[4]], 0, _holders(row.string), output.quote(row.string))


def _holders(line: str) -> tuple[int, ...]:
    return tuple(sorted(set(map(int, re.findall(r'",pid=(\d{1,9})', line)))))

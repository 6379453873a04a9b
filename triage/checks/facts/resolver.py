"""Where the C library looks names up: /etc/nsswitch.conf and /etc/resolv.conf."""

import re
from dataclasses import dataclass

from triage.checks.facts.addresses import address_of
from triage.checks.facts.texts import Text

RESOLV = "/etc/resolv.conf"
_MOST_SERVERS = 3  # the C library ignores the rest


@dataclass(frozen=True)
class Switch:
    """The `hosts` line of nsswitch.conf."""

    file: Text
    number: int  # 0 if there is none, so that the default holds
    sources: list[str]

    def has(self, *sources: str) -> bool:
        return any(source in self.sources for source in sources)


def parse_switch(file: Text) -> Switch:
    if not (numbers := file.matching(r"^\s*hosts\s*:")):
        return Switch(file, 0, ["files", "dns"])
    return Switch(file, numbers[0], re.sub(r"\[.*?\]|#.*", " ", file.line(numbers[0]).partition(":")[2]).split())


def parse_servers(file: Text) -> dict[int, str]:
    """By line. A carriage return makes the address unusable, so the raw lines are read."""
    servers: dict[int, str] = {}
    for number, line in enumerate(file.output.lines, 1):
        named = re.match(r"nameserver[ \t]++([^ \t;#]++)", line)
        if named and address_of(named[1]) and len(servers) < _MOST_SERVERS:
            servers[number] = named[1]
    return servers

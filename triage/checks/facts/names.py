"""Where the C library looks names up: /etc/nsswitch.conf, /etc/hosts and /etc/resolv.conf."""

import re
from collections.abc import Mapping

from triage.checks.engine import Output, Reading, command, read
from triage.checks.facts.addresses import address_of
from triage.checks.facts.texts import Text, text_of
from triage.core.values import value_class

HOSTS, RESOLV = "/etc/hosts", "/etc/resolv.conf"
_MOST_SERVERS = 3  # the C library ignores the rest


@value_class
class Entry:
    number: int  # of its line
    address: str
    names: tuple[str, ...]  # in lower case


@value_class
class Hosts:
    """Each name's entries are in the order of the file. The C library, too, skips a line that has no valid address."""

    file: Text
    live: Mapping[str, list[Entry]]
    commented_out: Mapping[str, list[Entry]]

    def entry_for(self, name: str) -> Entry | None:
        """The one that a look-up finds."""
        return next(iter(self.live.get(name.lower(), [])), None)


def hosts(path: str = HOSTS) -> Reading[Hosts]:
    """Raises Incomplete unless the whole file arrived."""
    return parse_hosts((yield from text_of(path)))


def parse_hosts(file: Text) -> Hosts:
    live: dict[str, list[Entry]] = {}
    commented_out: dict[str, list[Entry]] = {}
    for number, line in enumerate(file.lines, 1):
        words = line.lstrip("# \t").partition("#")[0].lower().split()
        if len(words) > 1 and address_of(words[0]):
            entry = Entry(number, words[0], tuple(words[1:]))
            by_name = commented_out if line.lstrip().startswith("#") else live
            for name in dict.fromkeys(entry.names):
                by_name.setdefault(name, []).append(entry)
    return Hosts(file, live, commented_out)


@value_class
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


@value_class
class Lookup:
    addresses: list[str]  # none if the name does not resolve, or not in time
    output: Output


def looked_up(name: str) -> Reading[Lookup]:
    """As any program would, which may ask a name server."""
    output = yield from read(command("getent", "ahosts", name), timeout=5)
    output.accounted_for = True
    firsts = (line.partition(" ")[0] for line in output.seen_lines())
    return Lookup(list(dict.fromkeys(filter(address_of, firsts))), output)

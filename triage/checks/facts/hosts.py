"""/etc/hosts: the names that the machine looks up by itself."""

from collections.abc import Mapping
from dataclasses import dataclass

from triage.checks.engine import Reading
from triage.checks.facts.addresses import address_of
from triage.checks.facts.texts import Text, text_of

HOSTS = "/etc/hosts"


@dataclass(frozen=True)
class Entry:
    number: int  # of its line
    address: str
    names: tuple[str, ...]  # in lower case


@dataclass(frozen=True)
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

"""Groups, hosts and variables, as an inventory's files give them. A ValueError says what is wrong."""

import math
import re
import string
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import product

from triage.app.inventory.own_variables import Variables

MAX_HOSTS = 100_000
MAX_MENTIONS = 2_000_000
_RANGE = re.compile(r"\[(\d{0,9}|[a-zA-Z]):(\d{1,9}|[a-zA-Z])(?::([1-9]\d{0,8}))?\]")
_WITH_PORT = re.compile(r"\[([\w:.%-]+)\]:(\d+)|((?:[^:\[]|\[[^\]]*\])+):(\d+)")


class TooLarge(ValueError):
    pass


@dataclass
class Group:
    """Hosts and children keep Ansible's order, which a subscript such as web[0] depends on."""

    hosts: dict[str, None] = field(default_factory=dict)
    children: dict[str, None] = field(default_factory=dict)
    variables: Variables = field(default_factory=dict)


@dataclass
class Parsed:
    groups: defaultdict[str, Group] = field(default_factory=lambda: defaultdict(Group))
    hosts: dict[str, list[Variables]] = field(default_factory=dict)  # what each mention sets; the last wins
    ports: dict[str, str] = field(default_factory=dict)  # from host:port
    warnings: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)  # what was skipped and may have put a host in a group
    is_listing: bool = False  # from ansible-inventory, which has opened the vaults
    mentions: int = 0

    def add_hosts(self, group: str, pattern: str, variables: Variables) -> None:
        port = None
        if found := _WITH_PORT.fullmatch(pattern):
            pattern, port = found[1] or found[3], found[2] or found[4]
        if not (names := _expanded(pattern)):
            self.warnings.append(f"`{pattern}` is an empty range")
        for name in names:
            self._mention(name, port, [variables] if variables else [], self.warnings)
        self.groups[group].hosts |= dict.fromkeys(names)

    def add_host(self, group: str, name: str) -> None:
        self._mention(name, None, [], self.warnings)
        self.groups[group].hosts[name] = None

    def merge(self, later: "Parsed") -> None:
        for name, layers in later.hosts.items():
            self._mention(name, later.ports.get(name), layers, later.warnings)
        for name, group in later.groups.items():
            self.groups[name].hosts |= group.hosts
            self.groups[name].children |= group.children
            self.groups[name].variables |= group.variables
        self.is_listing |= later.is_listing

    def _mention(self, name: str, port: str | None, layers: list[Variables], warnings: list[str]) -> None:
        if port and name not in self.hosts:
            self.ports[name] = port
        elif port and port != self.ports.get(name):
            warnings.append(f"the port of {name}:{port} is not used, as only a host's first mention can give one")
        self.hosts.setdefault(name, []).extend(layers)
        self.mentions += 1
        if len(self.hosts) > MAX_HOSTS or self.mentions > MAX_MENTIONS:
            raise TooLarge(f"it is past the limit of {MAX_HOSTS:,} hosts, or of {MAX_MENTIONS:,} mentions of them")


def _expanded(pattern: str) -> list[str]:
    if not 0 < len(pattern) <= 1000:
        raise ValueError("a host's name must have from 1 to 1,000 characters")
    first, *pieces = _RANGE.split(pattern)
    choices = [[first]]
    for start, end, step, following in zip(*[iter(pieces)] * 4, strict=True):
        if start.isalpha() and end.isalpha():
            letters = string.ascii_letters
            values = list(letters[letters.index(start) : letters.index(end) + 1 : int(step or 1)])
        elif start.isalpha() or end.isalpha():
            raise ValueError(f"the range in `{pattern}` mixes a letter and a number")
        else:
            numbers = range(int(start or 0), int(end) + 1, int(step or 1))[: MAX_HOSTS + 1]
            values = [str(number).zfill(len(start)) for number in numbers]
        if not values:
            return []
        choices += [values, [following]]
        if math.prod(map(len, choices)) > MAX_HOSTS:
            raise TooLarge(f"`{pattern}` takes it past the limit of {MAX_HOSTS:,} hosts")
    return ["".join(parts) for parts in product(*choices)]

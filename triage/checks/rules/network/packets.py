"""What a firewall does to new connections. All ports go through it together, so that each rule is read once."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network

from triage.checks.facts.rulesets import Chain, Chains, Filter, Match

Obstacles = dict[int, list[Filter]]  # by port

_NEW = {"protocol": "tcp", "state": "new", "family": "ipv4", "kind": "local"}
_ELSEWHERE = "anything but loopback"
_PORT_NAMES = {"ssh": "22", "http": "80", "https": "443", "http-alt": "8080"}
_DEEPEST = 16


@dataclass
class _Outcome:
    """Of one chain. The other ports return from it."""

    accepted: set[int] = field(default_factory=set)  # or perhaps accepted
    dropped: dict[int, Filter] = field(default_factory=dict)  # for certain


def stopped_from_outside(chains: Chains, ports: Iterable[int]) -> Obstacles:
    words = _NEW | dict.fromkeys(("iif", "source", "destination"), _ELSEWHERE)
    return _Walk(chains, words, {"port": {port: {port} for port in ports}}).obstacles("prerouting", "input")


def stopped_from_inside(chains: Chains, addresses: Mapping[int, str]) -> Obstacles:
    """Each port is dialled at its own IPv4 address, which is the packet's source too."""
    ports_at: dict[int, set[int]] = {}
    for port, address in addresses.items():
        ports_at.setdefault(int(IPv4Address(address)), set()).add(port)
    numbers = {"port": {port: {port} for port in addresses}, "source": ports_at, "destination": ports_at}
    return _Walk(chains, _NEW | {"iif": "lo", "oif": "lo"}, numbers).obstacles("prerouting", "input", "output")


def is_about_loopback(match: Match) -> bool:
    return bool(match.values) and all(value == "lo" or value.startswith("127.") for value in match.values)


class _Walk:
    """`words` are the fields that all packets share. `numbers` has the others, with the ports that have each value."""

    def __init__(self, chains: Chains, words: Mapping[str, str], numbers: Mapping[str, Mapping[int, set[int]]]) -> None:
        self._chains, self._words, self._numbers = chains, words, numbers
        self._ports = set(numbers["port"])
        self._known: dict[Chain, _Outcome] = {}

    def obstacles(self, *hooks: str) -> Obstacles:
        found: Obstacles = {port: [] for port in self._ports}
        for chain in (chain for hook in hooks for chain in self._chains.values() if chain.hook == hook):
            outcome = self._through(chain, 0)
            for port in self._ports - outcome.accepted:
                if obstacle := outcome.dropped.get(port, chain.drop_policy):
                    found[port].append(obstacle)
        return found

    def _through(self, chain: Chain, depth: int) -> _Outcome:
        if chain not in self._known:
            self._known[chain] = _Outcome(self._ports)  # so that a loop, or too deep a descent, ends in doubt
            if depth <= _DEEPEST:
                self._known[chain] = self._follow(chain, depth)
        return self._known[chain]

    def _follow(self, chain: Chain, depth: int) -> _Outcome:
        outcome, undecided, may_have_left = _Outcome(), set(self._ports), set[int]()
        for rule in chain.filters:
            answers = [self._holds(match) for match in rule.matches]
            certain = None not in answers
            if False in answers or (rule.verdict == "drop" and not certain):
                continue
            ports = self._ports_of(rule, undecided)
            inner = self._effect_of(rule, ports, depth)
            accepted = ports & inner.accepted
            dropped = ports & inner.dropped.keys() if certain else set()
            leaving = ports if rule.verdict in ("return", "goto") else set()
            outcome.accepted |= accepted
            outcome.dropped |= {port: inner.dropped[port] for port in dropped - may_have_left}
            may_have_left |= leaving
            undecided -= accepted | dropped | (leaving if certain else set())
        return outcome

    def _effect_of(self, rule: Filter, ports: set[int], depth: int) -> _Outcome:
        if rule.verdict == "accept":
            return _Outcome(accepted=ports)
        if rule.verdict == "drop":
            return _Outcome(dropped=dict.fromkeys(ports, rule))
        target = self._chains.get((rule.chain.table, rule.target))  # none for LOG and the like
        return self._through(target, depth + 1) if target else _Outcome()

    def _holds(self, match: Match) -> bool | None:
        """None if it cannot be known. Numbers that can be read are left to `_ports_of`."""
        if match.field in self._numbers:
            return True if all(map(_span, match.values)) else None
        given = self._words.get(match.field)
        if given == _ELSEWHERE:
            return match.negated if is_about_loopback(match) else None
        if given is None or any(value.startswith("@") for value in match.values):
            return None
        return (given in map(str.lower, match.values)) != match.negated

    def _ports_of(self, rule: Filter, ports: set[int]) -> set[int]:
        """Those that it may be about."""
        for match in rule.matches:
            if (ports_with := self._numbers.get(match.field)) and all(spans := list(map(_span, match.values))):
                named = {port for span in spans for number in _within(span, ports_with) for port in ports_with[number]}
                ports = ports - named if match.negated else ports & named
        return ports


def _within(span: range, numbers: Collection[int]) -> list[int]:
    few, many = (span, numbers) if len(span) < len(numbers) else (numbers, span)
    return [number for number in few if number in many]


def _span(value: str) -> range:
    """The ports, or the IPv4 addresses as numbers. Empty for a set or a name that is not known."""
    first, _, last = _PORT_NAMES.get(value, value).replace(":", "-").partition("-")
    try:
        if "." not in first:
            return range(int(first), min(int(last or first), 65535) + 1)
        low, high = (IPv4Network(end, strict=False) for end in (first, last or first))
    except ValueError:
        return range(0)
    return range(int(low.network_address), int(high.broadcast_address) + 1)

"""What a firewall does to new connections. All ports go through it together, so that each rule is read once."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network

from triage.checks.facts.rulesets import Chain, Chains, Filter, Match

Packet = Mapping[str, str]  # all but its port; a field that it lacks is unknown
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


def stopped_from_outside(chains: Chains, ports: set[int]) -> Obstacles:
    packet = _NEW | dict.fromkeys(("iif", "source", "destination"), _ELSEWHERE)
    return _Walk(chains, packet, ports).obstacles("prerouting", "input")


def stopped_from_inside(chains: Chains, address: str, ports: set[int]) -> Obstacles:
    packet = _NEW | {"iif": "lo", "oif": "lo", "source": address, "destination": address}
    return _Walk(chains, packet, ports).obstacles("prerouting", "input", "output")


def is_about_loopback(match: Match) -> bool:
    return bool(match.values) and all(value == "lo" or value.startswith("127.") for value in match.values)


class _Walk:
    def __init__(self, chains: Chains, packet: Packet, ports: set[int]) -> None:
        self._chains, self._packet, self._ports = chains, packet, ports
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
            answers = [_holds(match, self._packet) for match in rule.matches]
            certain = None not in answers
            if False in answers or (rule.verdict == "drop" and not certain):
                continue
            ports = _ports_of(rule, undecided)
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


def _holds(match: Match, packet: Packet) -> bool | None:
    """None if it cannot be known. A port that can be read is left to `_ports_of`."""
    if match.field == "port":
        return True if all(map(_span, match.values)) else None
    given = packet.get(match.field)
    if given == _ELSEWHERE:
        return match.negated if is_about_loopback(match) else None
    if given is None or any(value.startswith("@") for value in match.values):
        return None
    return _is_among(given, match.values) != match.negated


def _is_among(given: str, values: Sequence[str]) -> bool:
    for value in values:
        first, dash, last = value.partition("-")
        with suppress(ValueError):
            if "/" in value and ip_address(given) in ip_network(value, strict=False):
                return True
            if dash and int(ip_address(first)) <= int(ip_address(given)) <= int(ip_address(last)):
                return True
    return given in map(str.lower, values)


def _ports_of(rule: Filter, ports: set[int]) -> set[int]:
    """Those that it may be about."""
    for match in rule.matches:
        if match.field == "port" and all(spans := list(map(_span, match.values))):
            named = {port for span in spans for port in _within(span, ports)}
            ports = ports - named if match.negated else named
    return ports


def _within(span: range, ports: set[int]) -> set[int]:
    return ports.intersection(span) if len(span) < len(ports) else {port for port in ports if port in span}


def _span(value: str) -> range:
    """Empty for a set or a name that is not known."""
    found = re.fullmatch(r"([0-9]{1,5})(?:[-:]([0-9]{1,5}))?", _PORT_NAMES.get(value, value))
    return range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)

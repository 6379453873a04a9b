"""The kernel's ways out of the machine. No packet is sent."""

import re

from triage.checks.engine import Fact, Output, Reading, lines_of, read_all
from triage.checks.facts.addresses import address_of
from triage.core.models import Evidence
from triage.core.values import value_class

IPV4_DEFAULTS = "ip -4 route list table all exact 0.0.0.0/0"
_IPV6_DEFAULTS = "ip -6 route list table all exact ::/0"
_LEADS_NOWHERE = ("unreachable", "blackhole", "prohibit", "throw", "local", "broadcast", "multicast", "anycast")


@value_class
class Route:
    gateway: str  # none on a point-to-point link
    evidence: tuple[Evidence, ...]


def default_routes() -> Reading[Fact[list[Route]]]:
    """Those of every table. Each hop of a route that has several counts as one."""
    ipv4, ipv6 = yield from read_all(IPV4_DEFAULTS, _IPV6_DEFAULTS, about="routes")
    if not ipv4.ok:  # IPv6 may be switched off
        ipv4.mark_unanswered("iproute2")
    return Fact([*_parse_routes(ipv4), *_parse_routes(ipv6)], [ipv4, ipv6])


def _parse_routes(table: Output) -> list[Route]:
    routes = []
    for line in filter(None, map(str.strip, lines_of(table.seen))):
        if line.startswith(("default", "nexthop")):
            via = re.search(r" via (?:inet6? )?(\S+)", line)
            routes.append(Route(via[1] if via else "", table.quote(line)))
        elif not line.startswith(_LEADS_NOWHERE):
            table.mark_unparsed(line)
    return routes


def no_way_to(address: str) -> Reading[tuple[Evidence, ...]]:
    """The kernel's word that an address cannot be reached, if it says so. Its silence proves nothing."""
    if not (parsed := address_of(address)):
        return ()
    route, neighbour = yield from read_all(f"ip route get {parsed}", f"ip neigh show {parsed}")
    refusal = "unreachable|No route to host|Invalid argument"
    return route.quote_matching(refusal) + neighbour.quote_matching(r"\bFAILED\b")

"""The way out of the machine, and the table that tracks its connections."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from ipaddress import ip_address, ip_interface

from triage.checks.engine import Case, Cause, Check, Reading, command, gather, read
from triage.checks.facts.links import Link, links
from triage.checks.facts.routes import IPV4_DEFAULTS, Route, default_routes, no_way_to
from triage.checks.facts.texts import grep_globs
from triage.checks.facts.vitals import vitals
from triage.checks.rulebook.network import (
    NET_CONNTRACK_FULL,
    NET_GATEWAY_SILENT,
    NET_LINK_DOWN,
    NET_NO_CARRIER,
    NET_NO_DEFAULT_ROUTE,
)
from triage.core.models import Category, Finding, Impact, Verification

_SETTINGS = (
    "/etc/network/interfaces /etc/network/interfaces.d/* /etc/systemd/network/*.network /etc/netplan/*.yaml "
    "/etc/sysconfig/network /etc/sysconfig/network-scripts/ifcfg-*"
)
_GATEWAY = r"^[[:space:]]*(gateway4?:?|Gateway=|GATEWAY=)"
_COUNT, _MAXIMUM = "/proc/sys/net/netfilter/nf_conntrack_count", "/proc/sys/net/netfilter/nf_conntrack_max"
_CONNTRACK_ROUTINE, _CONNTRACK_URGENT = 0.8, 0.95


def examine(case: Case) -> Reading[None]:
    shown, defaults = yield from gather(links(), default_routes())
    outward = [link for link in shown.seen if link.in_use and "LOOPBACK" not in link.flags]
    if not outward:
        if shown.is_whole:
            case.not_applicable("routes", "the machine has no address but loopback")
    elif defaults.whole:
        case.report((yield from _silent_gateway(defaults.whole, outward)))
    else:
        case.report((yield from _no_default(case, outward)))


def _silent_gateway(defaults: Sequence[Route], outward: Sequence[Link]) -> Reading[Finding | None]:
    gateways = list({route.gateway for route in defaults if route.gateway})
    if len(gateways) != 1 or not (proof := (yield from no_way_to(gateways[0]))):
        return None
    evidence = [*proof, *(quote for route in defaults for quote in route.evidence)]
    cause = Cause(evidence=evidence, caused_by=[NET_NO_CARRIER.on(link.name) for link in outward])
    return NET_GATEWAY_SILENT.finding(gateways[0], cause)


def _no_default(case: Case, outward: Sequence[Link]) -> Reading[Finding | None]:
    settings = yield from grep_globs(_SETTINGS, _GATEWAY)
    named_in, evidence = {}, list(outward[0].evidence)
    for path, lines in settings.lines.items():
        for line in lines:
            if gateway := re.search(r"\d{1,3}(?:\.\d{1,3}){3}", line):
                named_in[gateway[0]] = path
                evidence += settings.quote(path, line)
    if not named_in and not case.suspected:
        return None  # isolated by design
    cause = Cause(
        f"{outward[0].name} holds {outward[0].addresses[0]}, and has no way out",
        evidence,
        detail=" ".join(f"{path} names the gateway {address}." for address, path in named_in.items()),
        caused_by=[NET_LINK_DOWN.on(link.name) for link in outward],
    )
    if len(named_in) == 1:
        cause = _with_route(cause, next(iter(named_in)), outward)
    rule = NET_NO_DEFAULT_ROUTE if cause.fix else replace(NET_NO_DEFAULT_ROUTE, category=Category.NEEDS_HUMAN)
    return rule.finding("main", cause, impact=None if named_in else Impact.DEGRADED)


def _with_route(cause: Cause, gateway: str, outward: Sequence[Link]) -> Cause:
    link = next((link for link in outward if _is_on_network(gateway, link)), None)
    if not link or "UP" not in link.flags:
        return cause
    route = "default", "via", gateway, "dev", link.name
    return cause.mended(
        f"Restore the default route through {gateway}",
        command("ip", "route", "add", *route),
        verify=Verification(command=IPV4_DEFAULTS, expect=f"via {gateway}"),
        why=f"{cause.detail} It is on the network of {link.name}.",
        effect="Other networks can be reached again.",
        undo="Delete the route again.",
        undo_commands=[command("ip", "route", "del", *route)],
    )


def _is_on_network(gateway: str, link: Link) -> bool:
    with suppress(ValueError):
        return any(ip_address(gateway) in ip_interface(address).network for address in link.addresses)
    return False


def examine_conntrack(case: Case) -> Reading[None]:
    counters = yield from vitals()
    used, most = (int(sum(counters.numbers(path))) for path in (_COUNT, _MAXIMUM))
    if not most or used < most * _CONNTRACK_ROUTINE:
        return
    states = yield from read("ss -s")
    evidence = (*counters.quote(_COUNT), *counters.quote(_MAXIMUM), *states.quote_matching("^TCP:"))
    setting = "net.netfilter.nf_conntrack_max"
    cause = Cause(f"it is {used / most:.0%} full ({used} of {most})", evidence).mended(
        f"Double {setting} until the next boot",
        f"sysctl -w {setting}={most * 2}",
        verify=Verification(command=f"cat {_MAXIMUM}", expect=str(most * 2)),
        why="Each entry takes about 300 bytes of memory. No connection is touched.",
        effect="New connections are no longer dropped.",
        undo="Set the old maximum again.",
        undo_commands=[f"sysctl -w {setting}={most}"],
    )
    impact = Impact.FAILURE_IMMINENT if used >= most * _CONNTRACK_URGENT else Impact.DEGRADED
    case.report(NET_CONNTRACK_FULL.finding("nf_conntrack", cause, impact=impact))


CHECK = Check(
    "routes", examine, r"\broute\b|gateway(?<!bad gateway)(?! time)|internet|network is unreach|outbound|outside"
)
CONNTRACK = Check("conntrack", examine_conntrack, r"conntrack|dropp|packet")

"""Network interfaces: their state and addresses, their error counters, and the members of bonds."""

import json
import re
from collections.abc import Sequence
from dataclasses import field
from itertools import pairwise

from triage.checks.engine import Fact, Output, Reading, lines_of, read
from triage.checks.facts.amounts import amount_in
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

_NAME = r"\w[^\s:@/]{0,14}"
HEAD = Regex(rf"\d++: ({_NAME})(?:@[^\s:]++)?: ++<([\w,-]*+)>(?: mtu (\d{{1,9}}))?")
_BRIEF = Regex(rf"({_NAME})(?:@\S++)? ++(UP|DOWN|UNKNOWN|LOWERLAYERDOWN|DORMANT)(?: |$)")
_DETAIL = Regex(r"\s++(?!inet)|\s*+(?:link/|valid_lft|altname|inet6 fe80)")
_COUNTERS = Regex(rf" *+({_NAME}):((?: *+\d{{1,20}}+){{16}})")
_IDLE_BY_DESIGN = Regex(r"docker|br-|virbr|lx[cd]br|incusbr|cni|podman|veth|vnet|tap|tun|kube-|nodelocal|wl|vbox")


@value_class
class Traffic:
    """In one direction."""

    packets: int
    errors: int
    evidence: tuple[Evidence, ...]


@value_class
class Link:
    name: str
    evidence: tuple[Evidence, ...] = ()
    flags: Sequence[str] = ()
    mtu: int = 0
    addresses: list[str] = field(default_factory=list)  # with their prefixes; none that is link-local
    traffic: list[Traffic] = field(default_factory=list)

    @property
    def may_idle(self) -> bool:
        return _IDLE_BY_DESIGN.match(self.name) is not None

    @property
    def in_use(self) -> bool:
        return bool(self.addresses) and not self.may_idle


def links() -> Reading[Fact[list[Link]]]:
    shown = yield from read("ip addr", about="network links")
    if not (found := parse_links(shown)):
        shown.mark_unanswered("iproute2")
    return Fact(found, [shown])


def parse_links(shown: Output) -> list[Link]:
    """From `ip addr` or `ip link`, also with -s, -br or -j."""
    if shown.seen.lstrip().startswith("["):
        return _from_json(shown)
    found, link = [], None
    for previous, line in pairwise(["", *lines_of(shown.seen)]):
        if begun := _link_in(line, shown):
            found.append(link := begun)
        elif link and (address := re.match(r"\s*+inet6? (?!fe80)([\da-f]*+[.:][\da-f.:]*+(?:/\d++)?)", line)):
            link.addresses.append(address[1])
        elif link and re.match(r"\s*+[RT]X: ++bytes ++packets ++errors", previous):
            link.traffic.extend(_traffic_in(line, shown))
        elif re.search(r"\d", line) and not _DETAIL.match(line):
            shown.mark_unparsed(line)
            if re.match(r"\d++: ", line):  # what follows belongs to another interface
                link = None
    return found


def _link_in(line: str, shown: Output) -> Link | None:
    if head := HEAD.match(line):
        if not head[3]:
            shown.mark_unparsed(line)
        return Link(head[1], shown.quote(line), head[2].split(","), int(head[3] or 0))
    if not (brief := _BRIEF.match(line)):
        return None
    flags = ["UP", "NO-CARRIER"] if "DOWN" in brief[2] else ["UP"]
    if listed := re.search(r"<([\w,-]*+)>", line):
        flags = listed[1].split(",")
    return Link(brief[1], shown.quote(line), flags, 0, re.findall(r" (?!fe80)([\da-f.:]++/\d++)", line))


def _traffic_in(line: str, shown: Output) -> list[Traffic]:
    if not re.fullmatch(r"(?>(?:\s*+\d{1,20}+(?:\.\d++)?[kKMGTP]?(?!\S)){4,})\s*", line):
        shown.mark_unparsed(line)
        return []
    _, packets, errors, *_ = (int(amount_in(word, kilo=1000)) for word in line.split())
    return [Traffic(packets, errors, shown.quote(line))]


def _from_json(shown: Output) -> list[Link]:
    quotes = {named[1]: shown.quote(named[0]) for named in re.finditer(r'"ifname": ?"([^"]*+)"', shown.seen)}
    found = []
    for link in filter(None, json.loads(shown.seen)):
        evidence = quotes[link["ifname"]]
        addresses = [held["local"] for held in link.get("addr_info", []) if held and held.get("scope") != "link"]
        traffic = [Traffic(way["packets"], way["errors"], evidence) for way in link.get("stats64", {}).values()]
        found.append(Link(link["ifname"], evidence, link.get("flags", ["UP"]), link.get("mtu", 0), addresses, traffic))
    return found


def parse_counters(table: Output) -> list[Link]:
    """From /proc/net/dev, which has only names and traffic."""
    found = []
    for line in table.seen_lines():
        if row := _COUNTERS.match(line):
            counts = list(map(int, row[2].split()))
            traffic = [Traffic(counts[at], counts[at + 1], table.quote(line)) for at in (1, 9)]
            found.append(Link(row[1], traffic=traffic))
        elif re.search(r"\d", line):
            table.mark_unparsed(line)
    return found


def parse_bond(lines: Sequence[str], output: Output) -> list[Link]:
    """Its members, from the lines of its file in /proc/net/bonding."""
    members = []
    for line, following in pairwise([*filter(str.strip, lines), ""]):
        if named := re.match(r"Slave Interface: (\S+)", line):
            if state := re.match(r"MII Status: (up|down|going)\b", following):
                members.append(Link(named[1], output.quote(line), ["UP"] if state[1] == "up" else []))
            else:
                output.mark_unparsed(line)
    return members

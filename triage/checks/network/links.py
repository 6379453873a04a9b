"""Network interfaces: carrier, errors and bonds."""

import json
import re
from dataclasses import dataclass, field

from triage.checks.base import Case, Check, Format, quote
from triage.checks.engine.thresholds import Thresholds
from triage.checks.reading import Reading, read_all
from triage.checks.services.cause import command
from triage.checks.system.files import parse_texts
from triage.checks.system.wording import fault, repair
from triage.core.events import Read
from triage.core.models import Category, Finding, Impact

ADDRESSES = "ip addr"
_NAME = r"\w[\w.-]{0,14}"
_HEAD = re.compile(rf"\d++: ({_NAME})(?:@[^\s:]++)?: ++<([\w,-]*+)>(?: mtu (\d{{1,9}}))?")
_BRIEF = re.compile(rf"({_NAME})(?:@\S++)? ++(UP|DOWN|UNKNOWN|LOWERLAYERDOWN)(?: |$)")
_IDLE_BY_DESIGN = re.compile(r"docker|br-|virbr|lx[cd]br|incusbr|cni|podman|veth|vnet|tap|tun|kube-|nodelocal|wl|vbox")
_FEWEST_ERRORS = 100
_SMALLEST_MTU = 1200
_BOUNCE = "Do not bounce the interface that you came in on."


@dataclass
class Link:
    name: str
    flags: list[str]
    mtu: int
    line: str
    addresses: list[str] = field(default_factory=list)  # with their prefixes; none that is link-local
    counts: list[tuple[int, int, str]] = field(default_factory=list)  # packets, errors and the line, each way

    @property
    def in_use(self) -> bool:
        return bool(self.addresses) and not _IDLE_BY_DESIGN.match(self.name)


def parse_links(text: str) -> list[Link]:
    if text.lstrip().startswith("["):
        return _from_json(text)
    links: list[Link] = []
    previous = ""
    for line in text.splitlines():
        if head := _HEAD.match(line):
            links.append(Link(head[1], head[2].split(","), int(head[3] or 0), line))
        elif brief := _BRIEF.match(line):
            flags = re.search(r"<([\w,-]*+)>", line)
            assumed = "UP,NO-CARRIER" if "DOWN" in brief[2] else "UP"
            links.append(Link(brief[1], (flags[1] if flags else assumed).split(","), 0, line))
            links[-1].addresses = re.findall(r" (?!fe80)([\da-f.:]++/\d++)", line)
        elif links and (address := re.match(r" ++inet6? (?!fe80)([\da-f.:]++(?:/\d++)?)", line)):
            links[-1].addresses.append(address[1])
        elif links and re.match(r" ++[RT]X: ++bytes ++packets ++errors", previous):
            amounts = [_amount(*it) for it in re.findall(r"(\d{1,20}(?:\.\d++)?)([kKMGTP]?)", line)]
            links[-1].counts += [(amounts[1], amounts[2], line)] if len(amounts) > 2 else []
        previous = line
    return links


def _amount(number: str, unit: str) -> int:
    return int(float(number) * 1000 ** " KMGTP".index(unit.upper() or " "))


def _from_json(text: str) -> list[Link]:
    links = []
    for it in json.loads(text):
        named = re.search(rf'"ifname": ?"{re.escape(it["ifname"])}"', text)
        line = named[0] if named else ""
        addresses = [a["local"] for a in it.get("addr_info", []) if a.get("scope") != "link"]
        counts = [(way["packets"], way["errors"], line) for way in it.get("stats64", {}).values()]
        links.append(Link(it["ifname"], it.get("flags", ["UP"]), it.get("mtu", 0), line, addresses, counts))
    return links


def examine(case: Case) -> Reading[None]:
    shown, counters, bonds = yield from read_all(ADDRESSES, "cat /proc/net/dev", "grep -sH . /proc/net/bonding/*")
    if not (links := parse_links(shown.stdout)):
        return case.unchecked("network links", shown, package="iproute2")
    case.report(*(finding for link in links for finding in _state(link, shown)))
    case.report(*_counters(counters, case.thresholds) or [])
    for path, lines in parse_texts(bonds).lines.items():
        case.report(*_bond(path.rpartition("/")[2], lines, bonds))


def _state(link: Link, output: Read) -> list[Finding]:
    name, evidence, held = link.name, quote(output, link.line), ", ".join(link.addresses[:3])
    if link.in_use and "UP" not in link.flags:
        fix = repair(
            f"Bring {name} up",
            f"It holds {held} but is switched off.",
            command("ip", "link", "set", name, "up"),
            effect=f"{held} can be reached again.",
            verify=command("ip", "link", "show", name),
            expect=",UP",
            undo=f"Set {name} down again.",
            undo_commands=[command("ip", "link", "set", name, "down")],
        )
        title, why = f"The interface {name} is down", f"It holds {held}, but has been switched off."
        advice = f"Bring {name} up, unless it is off on purpose."
        key = f"net.link_down:{name}"
        return [fault(key, title, why, evidence, Impact.SERVICE_DOWN, advice=advice, avoid=_BOUNCE, fix=fix)]
    if "NO-CARRIER" in link.flags and (link.in_use or "SLAVE" in link.flags):
        why = f"It holds {held}, which cannot be reached." if held else "It is a member of a bond."
        impact = Impact.SERVICE_DOWN if held else Impact.REDUNDANCY_LOST
        return [
            _cabling(f"net.no_carrier:{name}", f"The interface {name} has no carrier", why, output, link.line, impact)
        ]
    if link.in_use and 0 < link.mtu < _SMALLEST_MTU:
        why = "Ethernet uses 1500. Small requests work, while large packets are split or stall."
        advice = f"Set it to what the network uses, as in `ip link set {name} mtu 1500`, and in its configuration."
        title = f"The interface {name} has an MTU of only {link.mtu}"
        return [fault(f"net.mtu:{name}", title, why, evidence, advice=advice, avoid=_BOUNCE)]
    return []


def _cabling(key: str, title: str, why: str, output: Read, line: str, impact: Impact = Impact.DEGRADED) -> Finding:
    advice = "Check the cable, the optic and the switch port, and that both ends agree on speed and duplex."
    return fault(key, title, why, quote(output, line), impact, advice=advice, avoid=_BOUNCE, category=Category.HARDWARE)


def _errors(name: str, counts: list[tuple[int, int, str]], output: Read) -> list[Finding]:
    title = f"The interface {name} has errors on more than 1% of its packets"
    return [
        _cabling(f"net.link_errors:{name}", title, f"{errors} errors against {packets} packets.", output, line)
        for packets, errors, line in counts
        if errors >= _FEWEST_ERRORS and errors * 100 > packets and not _IDLE_BY_DESIGN.match(name)
    ][:1]


def _counters(output: Read, _: Thresholds) -> list[Finding] | None:
    findings = []
    rows = list(re.finditer(rf"^ *+({_NAME}):((?: *+\d{{1,20}}+){{16}})", output.stdout, re.MULTILINE))
    for row in rows:
        values = list(map(int, row[2].split()))
        findings += _errors(row[1], [(values[1], values[2], row[0]), (values[9], values[10], row[0])], output)
    return findings if rows else None


def _bond(name: str, lines: list[str], output: Read) -> list[Finding]:
    members = re.findall(r"^Slave Interface: (\S+)\nMII Status: (\w+)", "\n".join(lines), re.MULTILINE)
    impact = Impact.REDUNDANCY_LOST if any(state == "up" for _, state in members) else Impact.SERVICE_DOWN
    why = f"{sum(state == 'up' for _, state in members)} of its {len(members)} members are up."
    return [
        _cabling(
            f"net.no_carrier:{it}", f"{it} has dropped out of {name}", why, output, f"Slave Interface: {it}", impact
        )
        for it, state in members
        if state != "up"
    ]


def _judge_links(output: Read, _: Thresholds) -> list[Finding] | None:
    links = parse_links(output.stdout)
    return (
        [it for link in links for it in _state(link, output) + _errors(link.name, link.counts, output)]
        if links
        else None
    )


def _judge_bond(output: Read, _: Thresholds) -> list[Finding] | None:
    return _bond("the bond", output.stdout.splitlines(), output) if "Slave Interface: " in output.stdout else None


CHECK = Check("network links", examine, r"network|link|interface|packet|cable|unreachable|bond")
FORMATS = (
    Format("ip", r"^ip(?: -\S+)* (?:a|l)", rf'^{_HEAD.pattern}|^lo ++UNKNOWN |"ifname": ?"', _judge_links),
    Format("/proc/net/dev", r"/proc/net/dev\b", r"^Inter-\| ++Receive", _counters),
    Format("bonding", r"/proc/net/bonding/", r"^Slave Interface: ", _judge_bond),
)

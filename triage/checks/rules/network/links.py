"""Interfaces that are off, have no carrier or lose packets."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from triage.checks.engine import Case, Cause, Check, Format, Output, Reading, Unrecognised, command, gather, read_all
from triage.checks.facts.links import HEAD, Link, links, parse_bond, parse_counters, parse_links
from triage.checks.facts.texts import parse_excerpts
from triage.checks.rulebook.network import NET_LINK_DOWN, NET_LINK_ERRORS, NET_MTU, NET_NO_CARRIER
from triage.core.models import Finding, Impact, Verification
from triage.core.text import some

_FEWEST_ERRORS = 100
_SMALLEST_MTU = 1200


def examine(case: Case) -> Reading[None]:
    shown, (counters, bonds) = yield from gather(
        links(), read_all("cat /proc/net/dev", "grep -sH . /proc/net/bonding/*")
    )
    _report_links(case, [*shown.seen, *parse_counters(counters)])
    for path, lines in parse_excerpts(bonds).lines.items():
        case.report(*_lost_members(posixpath.basename(path), parse_bond(lines, bonds)))


def _report_links(case: Case, found: Sequence[Link]) -> None:
    for link in found:
        case.report(_switched_off(link) or _no_carrier(link) or _tiny_mtu(link), _errors(link))


def _switched_off(link: Link) -> Finding | None:
    if not link.in_use or "UP" in link.flags:
        return None
    held = some(link.addresses)
    cause = Cause(evidence=link.evidence).mended(
        f"Bring {link.name} up",
        command("ip", "link", "set", link.name, "up"),
        verify=Verification(command=command("ip", "link", "show", link.name), expect=",UP"),
        why=f"It holds {held} but is switched off.",
        effect=f"{held} can be reached again.",
        undo=f"Set {link.name} down again.",
        undo_commands=[command("ip", "link", "set", link.name, "down")],
    )
    return NET_LINK_DOWN.finding(link.name, cause, addresses=held)


def _no_carrier(link: Link) -> Finding | None:
    if "NO-CARRIER" not in link.flags:
        return None
    if link.in_use:
        detail = f"It holds {some(link.addresses)}, which cannot be reached."
        return NET_NO_CARRIER.finding(link.name, Cause(evidence=link.evidence, detail=detail))
    if "SLAVE" in link.flags:
        cause = Cause(evidence=link.evidence, detail="It is a member of a bond.")
        return NET_NO_CARRIER.finding(link.name, cause, impact=Impact.REDUNDANCY_LOST)
    return None


def _tiny_mtu(link: Link) -> Finding | None:
    if link.in_use and 0 < link.mtu < _SMALLEST_MTU:
        return NET_MTU.finding(link.name, Cause(evidence=link.evidence), mtu=link.mtu)
    return None


def _errors(link: Link) -> Finding | None:
    for way in link.traffic:
        if way.errors >= _FEWEST_ERRORS and way.errors * 100 > way.packets and not link.may_idle:
            detail = f"{way.errors} errors against {way.packets} packets."
            return NET_LINK_ERRORS.finding(link.name, Cause(evidence=way.evidence, detail=detail))
    return None


def _lost_members(bond: str, members: Sequence[Link]) -> Iterator[Finding]:
    lost = [member for member in members if "UP" not in member.flags]
    left = len(members) - len(lost)
    for member in lost:
        detail = f"{left} of its {len(members)} members are up."
        cause = Cause(f"it has dropped out of {bond}", member.evidence, detail=detail)
        yield NET_NO_CARRIER.finding(member.name, cause, impact=Impact.REDUNDANCY_LOST if left else None)


def _judge(parse: Callable[[Output], list[Link]], case: Case, output: Output) -> None:
    if not (found := parse(output)):
        raise Unrecognised
    _report_links(case, found)
    for link in found:
        if "LOWER_UP" in link.flags:
            case.shows(link.name, link.evidence, NET_LINK_DOWN, NET_NO_CARRIER)


def _judge_bond(case: Case, output: Output) -> None:
    if not (members := parse_bond(output.lines, output)):
        raise Unrecognised
    case.report(*_lost_members("the bond", members))


CHECK = Check("network links", examine, r"network|link|interface|packet|cable|unreachable|bond")
FORMATS = (
    Format(
        "ip", r"^ip(?: -\S+)* (?:a|l)", rf'^{HEAD.pattern}|^lo ++UNKNOWN |"ifname": ?"', partial(_judge, parse_links)
    ),
    Format("/proc/net/dev", r"/proc/net/dev\b", r"^Inter-\| ++Receive", partial(_judge, parse_counters)),
    Format("bonding", r"/proc/net/bonding/", r"^Slave Interface: ", _judge_bond),
)

"""A ban that shuts out someone who is meant to get in. Banning strangers is what a firewall is for."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from ipaddress import ip_network

from triage.checks.engine import Case, Cause, Check, Reading, command
from triage.checks.facts.addresses import address_of, is_own
from triage.checks.facts.bans import Ban, bans
from triage.checks.facts.changes.change import without_gaps
from triage.checks.facts.service_logs import logs_of
from triage.checks.facts.services import services
from triage.checks.rulebook.web import WEB_BANNED
from triage.core.models import Impact, Verification
from triage.core.regex import Regex

_ADDRESS = Regex(r"(?<![\w.:])(?:(?:[0-9]{1,3}\.){3}[0-9]{1,3}|[0-9a-fA-F]{0,4}(?::[0-9a-fA-F]{0,4}){2,7})(?!\w)")
_PRIVATE = [ip_network(text) for text in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7")]
_SHUT_OUT = (
    r"(?i)can(?:not|.?t)|unable|no longer|time[ds]? ?-?out|refus|unreachable|locked out|blocked|\bdown\b|fail|hang"
    r"|\b50[234]\b|nobody|no one"
)
_AN_ATTACK = r"(?i)attack|brute|abus|scan|flood|ddos|suspicious|intru|malicious|guess"
_LEAST_REQUESTS = 5


def examine(case: Case) -> Reading[None]:
    found = yield from bans()
    is_missed = re.search(_SHUT_OUT, case.symptom) and not re.search(_AN_ATTACK, case.symptom)
    named = list(dict.fromkeys(_ADDRESS.findall(case.symptom)))[:20] if is_missed else []
    named = [address for address in named if not is_own(address, case.identity.addresses)]
    shared = (yield from _main_client(case)) if any(map(_is_private, found)) else ""
    reported = set()
    for ban in found:
        why = _whom_it_hits(case, ban, named, shared)
        if why and ban.written not in reported:
            reported.add(ban.written)
            case.report(WEB_BANNED.finding(ban.written, _cause(ban, why)))
        elif is_missed and not named and _is_in_the_way(case, ban) and _is_private(ban) and ban.written not in reported:
            cause = replace(
                _cause(ban, "it is a private address, behind which a whole office or a proxy may sit"), fix=None
            )
            case.report(WEB_BANNED.finding(ban.written, cause, impact=Impact.DEGRADED))


def _is_private(ban: Ban) -> bool:
    return ban.network.num_addresses == 1 and any(ban.network.network_address in network for network in _PRIVATE)


def _is_in_the_way(case: Case, ban: Ban) -> bool:
    """The jail for SSH shuts only its own port."""
    return bool(ban.jail) and ("ssh" not in ban.jail or "ssh" in case.symptom.lower())


def _whom_it_hits(case: Case, ban: Ban, named: Sequence[str], shared: str) -> str:
    if address := next(filter(ban.covers, named), None):
        return f"the symptom names {address}"
    # A rule of its own for such an address is there against forged packets.
    if ban.is_listed and ban.network.num_addresses == 1 and is_own(ban.written, case.identity.addresses):
        return "that is this machine, from which its own proxy connects"
    return (
        "most requests came from that private address, so it is a proxy or a gateway" if ban.written == shared else ""
    )


def _main_client(case: Case) -> Reading[str]:
    """The address from which most of the requests in the access logs came."""
    fronts = [service for service in (yield from services()).seen if service.software in ("nginx", "apache", "haproxy")]
    logs = [log for own in (yield from without_gaps(logs_of(fronts))).values() for log in own]
    firsts = (_ADDRESS.search(line.printed[:80]) for log in logs for line in log.lines if line.level == "request")
    counts = Counter(
        found[0] for found in firsts if found and address_of(found[0]) and not is_own(found[0], case.identity.addresses)
    )
    return next((address for address, count in counts.items() if count >= max(_LEAST_REQUESTS, counts.total() / 2)), "")


def _cause(ban: Ban, why: str) -> Cause:
    """A rule or a set that someone wrote is theirs to change, and comes back from its file at the next boot."""
    summary = f"{ban.keeper} holds it, and {why}"
    if not ban.jail:
        return Cause(
            summary,
            ban.evidence,
            f"If that is not meant, run `{ban.lifting}`, and take it out of the file that loads it.",
        )
    advice = (
        f"Lift the ban with `{ban.lifting}`. So that it does not come back, add the address to that jail's ignoreip, "
        "or log the real client's."
    )
    gone = Verification(command=command("fail2ban-client", "banned", ban.written), compare="line", expect="[[]]")
    undo = [command("fail2ban-client", "set", ban.jail, "banip", ban.written)]
    return Cause(summary, ban.evidence, advice).mended(
        f"Unban {ban.written} in the jail {ban.jail}", ban.lifting, verify=gone, undo_commands=undo
    )


CHECK = Check("bans", examine, r"\bban|block|locked out|fail2ban|office|refus|time.? ?out|reach")

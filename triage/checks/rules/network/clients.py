"""What ping and dig print, and any client that cannot resolve a name."""

import re
from dataclasses import replace

from triage.checks.engine import Case, Cause, Format, Output, Unrecognised
from triage.checks.rulebook.network import DNS_RESOLVER, NET_NO_DEFAULT_ROUTE, NET_PACKET_LOSS
from triage.core.models import Finding, Impact

_LOSS = re.compile(r"\d++ packets transmitted, .{0,80}? (\d++(?:\.\d++)?)% packet loss")
_UNRESOLVED = re.compile(
    r"^curl: \(6\)|status: (?:SERVFAIL|REFUSED)|no servers could be reached|Temporary failure in name resolution"
)
_VERDICT = r"^\d++ packets transmitted|^ping6?: |^;; (?:->>HEADER|no servers|connection timed out)|^curl: \(6\)"


def _judge(case: Case, output: Output) -> None:
    understood = False
    for line in output.lines:
        if finding := _failure_in(line, output):
            case.report(finding)
        elif not _LOSS.match(line) and "status: NOERROR" not in line:
            if re.match(_VERDICT, line) and "warning" not in line.lower():
                output.mark_unparsed(line)
            continue
        understood = True
    if not understood:
        raise Unrecognised


def _failure_in(line: str, output: Output) -> Finding | None:
    cause = Cause(evidence=output.quote(line), detail=f'It says "{line.strip()[:300]}".', advice=NET_PACKET_LOSS.advice)
    if _UNRESOLVED.search(line):
        return DNS_RESOLVER.finding("pasted", cause)
    if re.search(r"status: NXDOMAIN|^ping6?: .*not known", line):
        return DNS_RESOLVER.finding(
            "pasted", replace(cause, summary="this one does not exist in DNS"), impact=Impact.DEGRADED
        )
    if "connect: Network is unreachable" in line:
        return NET_NO_DEFAULT_ROUTE.finding("pasted", cause)
    if (loss := _LOSS.match(line)) and (percent := float(loss[1])) > 1:
        impact = Impact.SERVICE_DOWN if percent == 100 else Impact.DEGRADED
        return NET_PACKET_LOSS.finding("pasted", cause, impact=impact, percent=percent)
    return None


FORMAT = Format("a network client", r"^(?:dig|ping6?)\b", _VERDICT, _judge)

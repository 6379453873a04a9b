"""What curl, `openssl s_client`, dig or ping printed."""

import re

from triage.checks.engine import Case, Cause, Format, Output, Unrecognised
from triage.checks.rulebook.network import NET_PACKET_LOSS
from triage.checks.rulebook.web import LOOK_FURTHER, WEB_ERROR
from triage.checks.signs.matching import first_sign
from triage.checks.signs.sign import load_signs
from triage.core.models import Impact
from triage.core.regex import Regex

_VERDICT = (
    r"^(?:< )?HTTP/[\d.]++ |^curl: \(\d|^ *+Verify return code|^\d++ packets transmitted|^ping6?: "
    r"|^;; (?:->>HEADER|no servers|connection timed out)"
)
_IS_HARMLESS = Regex(r"Verify return code: 0 |status: NOERROR|^ping6?: [Ww]arning")
_STATUS = Regex(r"(?:< )?HTTP/[\d.]++ (\d{3})\b.*")
_LOSS = Regex(r"\d++ packets transmitted, .{0,80}? (\d++(?:\.\d++)?)% packet loss")
_ONLY_THE_METHOD_IS_REFUSED = (405, 501)
_WORDS = {
    "site": "The request",
    "trouble": "fails",
    "name": "the server",
    "date": "a day that is not shown",
    "issuer": "not shown",
}


def _judge(case: Case, output: Output) -> None:
    lines = [line.strip()[:2000] for line in output.lines]
    for line in lines:
        if sign := first_sign(load_signs("clients.toml"), line):
            cause = _said(output, line, sign.meaning)
            case.report(sign.rule.finding("pasted", cause, impact=sign.impact, **_WORDS))
        elif loss := _LOSS.match(line):
            _report_loss(case, _said(output, line), float(loss[1]))
        elif re.match(_VERDICT, line) and not _STATUS.match(line) and not _IS_HARMLESS.search(line):
            output.mark_unparsed(line)
    if not case.findings and not any(re.match(_VERDICT, line) and not line.startswith("ping") for line in lines):
        raise Unrecognised
    if status := next(filter(None, map(_STATUS.match, reversed(lines))), None):  # those before it were redirects
        _report_status(case, output, status)


def _said(output: Output, line: str, meaning: str = "") -> Cause:
    return Cause(meaning, output.quote(line), LOOK_FURTHER, f'It says "{line[:300]}".')


def _report_loss(case: Case, cause: Cause, percent: float) -> None:
    if percent > 1:
        impact = Impact.SERVICE_DOWN if percent == 100 else Impact.DEGRADED
        case.report(NET_PACKET_LOSS.finding("pasted", cause, impact=impact, percent=percent))


def _report_status(case: Case, output: Output, status: re.Match[str]) -> None:
    code = int(status[1])
    if code >= 403 and code not in _ONLY_THE_METHOD_IS_REFUSED:
        cause = _said(output, status[0], "its upstream is at fault" if code in (502, 504) else "")
        impact = Impact.SERVICE_DOWN if code >= 500 else Impact.DEGRADED
        case.report(WEB_ERROR.finding("pasted", cause, impact=impact, site="The server", trouble=f"answers {code}"))


FORMAT = Format("a network client", r"^(?:curl|dig|ping6?|openssl s_client)\b", _VERDICT, _judge)

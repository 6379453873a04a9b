"""What curl or `openssl s_client` printed."""

import re

from triage.checks.engine import Case, Cause, Format, Output, Unrecognised
from triage.checks.rulebook.web import LOOK_FURTHER, WEB_ERROR
from triage.checks.signs.matching import first_sign
from triage.checks.signs.sign import load_signs
from triage.core.models import Impact

_STATUS = re.compile(r"(?:< )?HTTP/[\d.]++ (\d{3})\b.*")
_VERDICT = r"^(?:< )?HTTP/[\d.]++ |^curl: \((?!6\))\d|^ *+Verify return code"  # 6 is for the rules about names
_SAYS_ALL_IS_WELL = re.compile(r"Verify return code: 0 ")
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
    verdicts = [line for line in lines if re.match(_VERDICT, line)]
    for line in lines:
        if sign := first_sign(load_signs("web_clients.toml"), line):
            cause = Cause(sign.meaning, output.quote(line), LOOK_FURTHER, f'It says "{line[:300]}".')
            case.report(sign.rule.finding("pasted", cause, impact=sign.impact, **_WORDS))
        elif re.match(_VERDICT, line) and not _STATUS.match(line) and not _SAYS_ALL_IS_WELL.match(line):
            output.mark_unparsed(line)
    if not verdicts and not case.findings:
        raise Unrecognised
    if statuses := [status for line in verdicts if (status := _STATUS.match(line))]:
        _report_status(case, output, statuses[-1])  # those before it were redirects


def _report_status(case: Case, output: Output, status: re.Match[str]) -> None:
    code = int(status[1])
    if code < 403 or code in _ONLY_THE_METHOD_IS_REFUSED:
        return
    summary = "its upstream is at fault" if code in (502, 504) else ""
    cause = Cause(summary, output.quote(status[0]), LOOK_FURTHER, f'It says "{status[0][:300]}".')
    impact = Impact.SERVICE_DOWN if code >= 500 else Impact.DEGRADED
    case.report(WEB_ERROR.finding("pasted", cause, impact=impact, site="The server", trouble=f"answers {code}"))


FORMAT = Format("a web client", r"^(?:curl|openssl s_client)\b", _VERDICT, _judge)

"""nginx's error log with no machine at hand, where nothing can be followed to its cause."""

import re

from triage.checks.engine import Case, Cause, Format, Output, Unrecognised
from triage.checks.facts.nginx_log import ENTRY, Logged, parse_error_log
from triage.checks.rulebook.web import LOOK_FURTHER
from triage.checks.signs.matching import first_sign
from triage.checks.signs.sign import load_signs
from triage.core.models import Finding

_MOST_FINDINGS = 100


def _judge(case: Case, output: Output) -> None:
    if not (entries := parse_error_log(output)):
        raise Unrecognised
    found: dict[tuple[str, str], Finding] = {}
    for entry in entries:
        if sign := first_sign(load_signs("nginx.toml"), entry.text):
            named = entry.upstream or entry.path
            summary = f"{sign.meaning} ({named})" if named else sign.meaning
            cause = Cause(summary, entry.evidence, LOOK_FURTHER, f'It says "{entry.line[:300]}".')
            found[sign.meaning, named] = sign.rule.finding(
                named or "pasted", cause, impact=sign.impact, site="nginx", trouble="fails some requests"
            )
        elif not _is_harmless(entry):
            output.mark_unparsed(entry.line)
    case.report(*sorted(found.values(), key=lambda finding: -finding.level.rank)[:_MOST_FINDINGS])


def _is_harmless(entry: Logged) -> bool:
    """Missing pages and failed handshakes are the visitors' doing. Anything graver that is not known is not health."""
    if entry.level == "crit":
        return (
            re.search(r"SSL_(?:do_handshake|read|write|shutdown)\(\) failed(?!.* upstream)", entry.message) is not None
        )
    if entry.level == "error":
        is_cut_off = ", client: " not in entry.text and not entry.text.endswith((")", '"'))
        return not is_cut_off and not re.search(r"\bupstream\b|connect\(\)", entry.message)
    return entry.level in ("debug", "info", "notice", "warn")


FORMAT = Format("nginx's error log", r"nginx/\S*error", ENTRY, _judge)

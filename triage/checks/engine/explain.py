"""The rules alone, on output that was saved or pasted."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from triage.checks.engine.check import Case, Format, Unrecognised
from triage.checks.engine.output import Incomplete, Output, lines_of
from triage.checks.engine.paste import split_at_prompts, unwrapped
from triage.checks.engine.ranking import consolidated
from triage.checks.thresholds import Thresholds
from triage.core.events import Read
from triage.core.evidence import Quotable
from triage.core.models import Finding, Identity

_NOBODY = Identity(host_key="", hostname="", user="", root=False)
_ODD_INPUT = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


@dataclass(frozen=True)
class Explanation:
    findings: list[Finding]
    understood: list[str]  # the names of the formats
    unrecognised: int  # how many of the pasted outputs could not be read in full
    unparsed_lines: list[str]  # in outputs that were otherwise understood


@dataclass(frozen=True)
class _Verdict:
    format: Format
    findings: list[Finding]
    unparsed_lines: list[str]


def explain(text: str, command: str, formats: Sequence[Format], thresholds: Thresholds) -> Explanation:
    verdicts: list[_Verdict] = []
    unparsed: list[str] = []
    unrecognised = 0
    for typed, printed in split_at_prompts(text) or [("", "")]:
        own_verdicts = list(_judged(command or typed, printed, formats, thresholds))
        own_unparsed = _understood_by_none(printed, own_verdicts)
        verdicts += own_verdicts
        unparsed += own_unparsed
        if own_unparsed or not own_verdicts:
            unrecognised += 1
    findings = consolidated([finding for verdict in verdicts for finding in verdict.findings])
    understood = list(dict.fromkeys(verdict.format.name for verdict in verdicts))
    return Explanation(findings, understood, unrecognised, unparsed)


def _judged(command: str, printed: str, formats: Sequence[Format], thresholds: Thresholds) -> Iterator[_Verdict]:
    """Asks every format that fits, so that one tool's clean output cannot hide another's pasted after it."""
    for candidate in formats:
        named = re.search(candidate.command, unwrapped(command))
        if not named and not re.search(candidate.looks_like, printed, re.MULTILINE):
            continue
        name = command or candidate.name
        read = Read(command=name, ran=name, stdout=printed, exit_code=0)
        case, output = Case(_NOBODY, thresholds), Output(read)
        try:
            candidate.judge(case, output)
        except Incomplete:
            pass
        except (Unrecognised, *_ODD_INPUT):
            continue
        # A log can repeat one warning thousands of times, and each proof may cost a pass over the text.
        gravest = {finding.key: finding for finding in sorted(case.findings, key=lambda finding: finding.level.rank)}
        quotable = Quotable({0: read})
        findings = [quotable.substantiated(finding.model_copy(update={"fix": None})) for finding in gravest.values()]
        yield _Verdict(candidate, findings, output.unparsed_lines)


def _understood_by_none(printed: str, verdicts: Sequence[_Verdict]) -> list[str]:
    """The lines that a format could not parse, but for those where another tool's output has begun."""
    if not any(verdict.unparsed_lines for verdict in verdicts):
        return []
    beginnings: dict[int, list[_Verdict]] = {0: []}
    for verdict in verdicts:
        for match in re.finditer(verdict.format.looks_like, printed, re.MULTILINE):
            beginnings.setdefault(match.end() - 1, []).append(verdict)
    places = sorted(beginnings)
    unparsed = {verdict.format.name: {line.strip() for line in verdict.unparsed_lines} for verdict in verdicts}
    found, excused, end = [], set(), 0
    for line in lines_of(printed):
        end += len(line) + 1
        owners = beginnings[places[bisect_right(places, end - 1) - 1]]
        if any(line.strip() not in unparsed[owner.format.name] for owner in owners):
            excused.add(line.strip())
        elif any(line.strip() in lines for lines in unparsed.values()):
            found.append(line.strip())
    # A parser may also have marked something other than a whole line.
    return list(dict.fromkeys([*found, *sorted(set().union(*unparsed.values()) - excused)]))

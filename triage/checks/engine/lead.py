"""A finding that says only that something fails, and that the rest of the sweep follows as it would a symptom."""

import re
from collections.abc import Sequence

from triage.core.models import Finding
from triage.core.values import value_class


@value_class
class Lead:
    key: str  # of the finding
    symptom: str
    marks: Sequence[str] = ()  # regular expressions for what a finding about its cause would name, the surest first


def with_causes_named(findings: Sequence[Finding], leads: Sequence[Lead]) -> list[Finding]:
    """A lead's finding is not folded into its cause. It names the cause, which becomes as grave and comes first."""
    by_key = {finding.key: finding for finding in findings}
    led = {lead.key: lead for lead in leads if lead.key in by_key}
    accounts = {key: _accounts_of(finding) for key, finding in by_key.items() if led and not finding.is_a_site_check}
    for key, lead in led.items():
        if cause_key := _best_match(lead, accounts):
            effect, cause = by_key[key], by_key[cause_key]
            explanation = f"{effect.explanation} The likely cause is {cause.key}."
            by_key[key] = effect.model_copy(update={"explanation": explanation, "advice": "Mend the cause first."})
            if cause.level.rank < effect.level.rank:
                by_key[cause_key] = cause.model_copy(update={"impact": effect.impact})
    return sorted(by_key.values(), key=lambda finding: finding.precedence)


def _accounts_of(finding: Finding) -> tuple[str, str]:
    """What it is about, and then all that it speaks of. Of commands, only a request has a single subject."""
    requests = (quote.command for quote in finding.evidence if quote.command.startswith("curl "))
    details = [finding.explanation, *(quote.quote for quote in finding.evidence), *requests]
    heading = f"{finding.key}\n{finding.title}"
    return heading, "\n".join([heading, *details])


def _best_match(lead: Lead, accounts: dict[str, tuple[str, str]]) -> str | None:
    for mark in lead.marks:
        for depth in (0, 1):
            if key := next((key for key, account in accounts.items() if re.search(mark, account[depth])), None):
                return key
    return None

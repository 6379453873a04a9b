"""A domain that Postfix takes for its own, although none of its recipients is here."""

import re
from collections.abc import Sequence

from triage.checks.engine import Cause
from triage.checks.facts.postfix import Outcome, Setting
from triage.checks.facts.processes import grouped
from triage.checks.repairs import edits
from triage.checks.rules.mail.server import Postfix, reloaded
from triage.core.regex import Regex

_CLAIMS = r"mydestination|virtual_(?:mailbox|alias)_domains"
_UNKNOWN = Regex(r"^unknown user|User unknown in (?:local recipient|virtual \w++) table")
_RECIPIENT = Regex(r"\bto=<[^<>@]*+@([\w.-]++)>")
_WORD = Regex(r"[^\s,]++")


def kept_here(postfix: Postfix, refusals: Sequence[Outcome]) -> tuple[list[Outcome], Cause] | None:
    """The refusals of such a domain, and why. One delivery here shows that they are only wrong addresses."""
    unknown = [outcome for outcome in refusals if _UNKNOWN.search(outcome.reason) and "said:" not in outcome.reason]
    served = {_domain_of(own) for own in postfix.outcomes if own.status == "sent" and _is_local(own)}
    for domain, own in sorted(grouped(unknown, _domain_of).items(), key=lambda group: -len(group[1])):
        if domain in served or domain.startswith("localhost") or domain == postfix.value("myhostname").lower():
            continue
        for setting in postfix.named(_CLAIMS):
            if any(_means(postfix, word, domain) for word in _WORD.findall(setting.value)):
                return own, _claimed(postfix, setting, domain)
    return None


def _domain_of(outcome: Outcome) -> str:
    found = _RECIPIENT.search(outcome.line.message)
    return found[1].lower() if found else ""


def _is_local(outcome: Outcome) -> bool:
    return "[" not in outcome.relay or re.search(r"\[(?:private/|127\.0\.0\.1\])", outcome.relay) is not None


def _means(postfix: Postfix, word: str, domain: str) -> bool:
    if word in ("$mydomain", "${mydomain}"):
        word = postfix.value("mydomain") or postfix.value("myhostname").partition(".")[2]
    return bool(domain) and word.lower() == domain


def _claimed(postfix: Postfix, setting: Setting, domain: str) -> Cause:
    """A server that hears only this machine, and has a relay, cannot be where a domain's mail belongs."""
    summary = f"{setting} has mail for {domain} delivered locally, where its recipients do not exist"
    advice = f"If its mailboxes are elsewhere, take {domain} out of {setting.name}, and reload. If not, add the users."
    cause = Cause(summary, setting.place.evidence, advice)
    only_sends = postfix.value("inet_interfaces") in ("loopback-only", "localhost", "127.0.0.1")
    name, _, value = setting.place.line.partition("=")
    words = _WORD.findall(value)
    others = [word for word in words if not _means(postfix, word, domain)]
    if not only_sends or not postfix.value("relayhost") or setting.name != "mydestination" or others == words:
        return cause
    line = f"{name}= {', '.join(others)}".rstrip()
    edit = edits.rewrite(setting.place.file, {setting.place.number: line})
    return reloaded(cause, f"Set `{line}`, so that mail for {domain} goes to the relay", edit)

"""A name that Postfix cannot look up."""

import re
from dataclasses import replace

from triage.checks.engine import Cause, Reading, command, gather, read
from triage.checks.facts.names import RESOLV, hosts, parse_servers
from triage.checks.facts.postfix import MAIN_CF, Setting
from triage.checks.facts.texts import text_of
from triage.checks.repairs import edits
from triage.checks.repairs.spelling import meant
from triage.checks.rulebook.network import DNS_HOSTS, DNS_NSSWITCH, DNS_RESOLVER
from triage.checks.rules.mail.peers import last_good_relay, setting_for
from triage.checks.rules.mail.server import RELOAD, Postfix, changed, reloaded
from triage.core.models import Verification
from triage.core.regex import Regex

_JAILED = f"/var/spool/postfix{RESOLV}"
_UNRESOLVED = Regex(r"(?:error for name=|unable to look up host )([\w.-]++)(?: type=(\w++))?")
DNS_TROUBLES = [rule.anywhere for rule in (DNS_RESOLVER, DNS_NSSWITCH, DNS_HOSTS)]


def unresolved(postfix: Postfix, reason: str) -> Reading[Cause | None]:
    if not (found := _UNRESOLVED.search(reason)):
        return None
    name = found[1]
    setting, lookup = yield from gather(setting_for(postfix, name), read(command("getent", "hosts", name)))
    if (lookup.ok or not setting) and (cause := (yield from _own_resolver())):
        return cause
    if not setting:
        return None
    if not lookup.stdout:
        return (yield from _unknown_name(postfix, name, setting))
    if found[2] == "MX" and f"[{name}]" not in setting.value:
        cause = Cause(f"{setting} has no brackets, so an MX record is sought", setting.place.evidence)
        return changed(cause, setting, name, f"[{name}]")
    if (yield from hosts()).entry_for(name) and "smtp_host_lookup" not in postfix.settings:
        cause = Cause(f"{name} of {setting} is only in /etc/hosts, and Postfix asks DNS", setting.place.evidence)
        edit = (
            edits.append(setting.place.file, "smtp_host_lookup = dns, native")
            if setting.place.path == MAIN_CF
            else None
        )
        return reloaded(cause, "Let Postfix look in /etc/hosts too", edit)
    cause = Cause(f"{name} of {setting} did not resolve, and does now", setting.place.evidence)
    return cause.mended("Send the mail that waits")


def _own_resolver() -> Reading[Cause | None]:
    """Its processes run in a chroot, with a copy of resolv.conf."""
    real, copy = yield from gather(text_of(RESOLV), text_of(_JAILED))
    right, used = list(parse_servers(real).values()), list(parse_servers(copy).values())
    if not copy.output.ok or not right or right == used:
        return None
    summary = f"{_JAILED} in its chroot names {', '.join(used) or 'no server'}, and {RESOLV} {', '.join(right)}"
    cause = Cause(summary, copy.output.quote_matching("^nameserver"), caused_by=DNS_TROUBLES)
    same = Verification(command=command("cmp", RESOLV, _JAILED))
    return cause.mended(f"Copy {RESOLV} into the chroot", command("cp", RESOLV, _JAILED), RELOAD, verify=same)


def _unknown_name(postfix: Postfix, name: str, setting: Setting) -> Reading[Cause]:
    """The right name is sought among the last delivery's, and those in main.cf's comments and in /etc/hosts."""
    cause = Cause(f"{name}, which {setting} names, does not resolve", setting.place.evidence, "Correct it, or its DNS.")
    known = {*re.findall(r"\[([\w.-]++)\]", setting.place.file.content), *(yield from hosts()).live}
    if (good := last_good_relay(postfix)) and good.host != name:
        known.add(good.host)
        cause = replace(cause, summary=f"{cause.summary}; the last delivery went to {good}")
    right = meant(name, known)
    if right and (yield from read(command("getent", "hosts", right))).stdout:
        return changed(cause, setting, name, right)
    return replace(cause, caused_by=DNS_TROUBLES)

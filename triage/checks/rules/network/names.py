"""Name resolution, judged from its files, the routes and what listens. No query is sent."""

import re

from triage.checks.engine import Case, Cause, Check, Reading, command, gather, read, separately, together
from triage.checks.facts.names import HOSTS, RESOLV, Switch, parse_servers, parse_switch
from triage.checks.facts.texts import text_of
from triage.checks.repairs import edits
from triage.checks.repairs.spelling import meant
from triage.checks.rulebook.network import DNS_NSSWITCH
from triage.checks.rules.network.hosts import examine_hosts
from triage.checks.rules.network.resolver import examine_resolver
from triage.core.models import Verification


def examine(case: Case) -> Reading[None]:
    (resolv, nsswitch, table), listing = yield from gather(
        together(map(text_of, (RESOLV, "/etc/nsswitch.conf", HOSTS))), read(f"ls -l {RESOLV} {HOSTS}")
    )
    for file in (resolv, nsswitch, table):
        if not file.output.ok and file.output.denied:
            file.output.mark_unanswered()
    switch, has_servers = parse_switch(nsswitch), bool(parse_servers(resolv))
    if cause := _misspelt_source(switch) or _lacks_files(switch) or (has_servers and _never_asks_dns(switch)):
        case.report(DNS_NSSWITCH.finding("hosts", cause))
    # A resolv.conf that cannot be read may name any server.
    asks_dns = (has_servers or not resolv.output.is_whole) and switch.has("dns", "resolve")
    yield from separately(
        [examine_resolver(case, resolv, switch, listing), examine_hosts(case, table, switch, listing, asks_dns)]
    )
    if case.suspected and has_servers and not case.findings:
        reason = "the rules send no query. Run `getent hosts NAME` for a name that fails."
        case.unchecked("whether the name servers answer", reason)


def _misspelt_source(switch: Switch) -> Cause | None:
    lacking = {"files", "dns"} - set(switch.sources)
    for word in switch.sources:
        if word not in ("mdns", "nis", "sss") and (right := meant(word, lacking)):
            return _corrected(switch, f"has `{word}` for `{right}`", rf"\b{re.escape(word)}\b", right, right)
    return None


def _lacks_files(switch: Switch) -> Cause | None:
    if switch.has("files", "resolve"):
        return None
    return _corrected(switch, f"lacks `files`, so {HOSTS} is ignored", r":\s*", r"\g<0>files ", "files")


def _never_asks_dns(switch: Switch) -> Cause | None:
    if not switch.has("dns", "resolve"):
        return _corrected(switch, "lacks `dns`, so the name servers are never asked", r"\s*(?:#.*)?$", " dns", "dns")
    stop = r"(?i)(?<=files)\s+\[NOTFOUND=return\](?=.*\bdns\b)"
    if re.search(stop, switch.file.line(switch.number)):
        return _corrected(switch, "stops at `files [NOTFOUND=return]`, so DNS is never asked", stop, "", "files [^[]")
    return None


def _corrected(switch: Switch, fault: str, pattern: str, replacement: str, wanted: str) -> Cause:
    """`wanted` matches what the line then has among its sources."""
    file, number = switch.file, switch.number
    edit = edits.rewrite(file, {number: re.sub(pattern, replacement, file.line(number), count=1)})
    check = Verification(command=command("grep", "-E", f"^[[:blank:]]*hosts:(.*[[:blank:]])?{wanted}", file.path))
    where = f"{file.path} line {number}"
    return Cause(f"{where} {fault}", file.quote(number)).mended(f"Correct {where}", edit, verify=check)


CHECK = Check(
    "name resolution", examine, r"\bdns\b|resolv|look ?up|host ?name|unknown host|name or service|nxdomain|by name"
)

"""Clients that pg_hba.conf turns away, and the line that does it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address, ip_network

from triage.checks.engine import Case, Cause, Reading
from triage.checks.facts.postgres import Cluster
from triage.checks.facts.postgres_log import Entry
from triage.checks.facts.postgres_rows import HbaRule
from triage.checks.rulebook.databases import DB_LOGIN
from triage.checks.rules.databases.postgres.inside import AGAIN, Inside
from triage.core.regex import Regex

_BY_HBA = Regex(
    r'(?P<verdict>no pg_hba\.conf entry|pg_hba\.conf rejects connection) for host "(?P<host>[^"]*+)", '
    r'user "(?P<role>[^"]*+)", database "(?P<database>[^"]*+)"'
)
_DOCUMENTATION = ("192.0.2.", "198.51.100.", "203.0.113.")


def refusals(inside: Inside) -> Reading[list[Cause]]:
    """To turn strangers away is what the file is for, so only the server's own clients count."""
    by_client: dict[str, list[Entry]] = {}
    for entry in inside.logged(_BY_HBA.pattern):
        if (found := _BY_HBA.match(entry.text)) and not inside.has_reloaded_since(entry):
            by_client.setdefault(found[0], []).append(entry)
    causes = []
    rules = None
    for text, entries in by_client.items():
        refusal, is_repeated = _BY_HBA.match(text), inside.attempts(len(entries)) >= AGAIN
        if refusal and _is_ours(inside, refusal) and (is_repeated or inside.owns_a_database(refusal["role"])):
            rules = rules or (yield from inside.cluster.ask(HbaRule))
            causes.append(_refused(refusal, entries[-1], rules.seen))
    return causes


def report_from_outside(case: Case, cluster: Cluster, log: Sequence[Entry]) -> None:
    """Where pg_hba.conf keeps Triage out too."""
    refused = [entry for entry in log if (found := _BY_HBA.match(entry.text)) and found["role"] != cluster.owner]
    if len(refused) >= AGAIN:
        advice = "Give that client a line in pg_hba.conf, with scram-sha-256, and reload."
        case.report(DB_LOGIN.finding(cluster.name, Cause(refused[-1].text, refused[-1].line.evidence, advice)))


def _is_ours(inside: Inside, refusal: re.Match[str]) -> bool:
    role, host = inside.roles.get(refusal["role"]), refusal["host"]
    if role is None or role.is_superuser or refusal["database"] not in inside.databases:
        return False
    with suppress(ValueError):
        return ip_address(host).is_private and not host.startswith(_DOCUMENTATION)
    return True


def _refused(refusal: re.Match[str], entry: Entry, rules: Sequence[HbaRule]) -> Cause:
    file = rules[0].file if rules else "pg_hba.conf"
    rejecting = (rule for rule in rules if rule.method == "reject" and _covers(rule, refusal))
    if "rejects" in refusal["verdict"] and (rule := next(rejecting, None)):
        advice = f"Unless that is meant, remove line {rule.line} or put the client's own line above it, and reload."
        return Cause(f"{entry.text}, by {rule.file} line {rule.line}", [*entry.line.evidence, *rule.evidence], advice)
    client = f"{refusal['database']} {refusal['role']}"
    line = f"local {client}" if refusal["host"] == "[local]" else f"host {client} {_network_of(refusal['host'])}"
    advice = f"If that client belongs here, add `{line} scram-sha-256` to {file}, and reload."
    near = next((rule for rule in rules if rule.kind == "hostssl" and _covers(rule, refusal)), None)
    if near and re.search("no encryption|SSL off", entry.text):
        advice = "Have the client connect with sslmode=require."
        return Cause(entry.text, entry.line.evidence, advice, f"{near.file} line {near.line} admits it only over TLS.")
    return Cause(entry.text, entry.line.evidence, advice, f"No line of {file} admits it.")


def _network_of(host: str) -> str:
    with suppress(ValueError):
        return str(ip_network(host))
    return host


def _covers(rule: HbaRule, refusal: re.Match[str]) -> bool:
    """A group or a pattern is taken to match."""
    for names, name in ((rule.roles, refusal["role"]), (rule.databases, refusal["database"])):
        if not any(own in ("all", name) or own.startswith(("+", "/", "same")) for own in names):
            return False
    if (rule.kind == "local") != (refusal["host"] == "[local]"):
        return False
    with suppress(ValueError):
        host, address, mask = map(ip_address, (refusal["host"], rule.address, rule.netmask))
        return host.version == address.version and not (int(host) ^ int(address)) & int(mask)
    return True

"""Lines of /etc/hosts that are wrong or gone."""

import re
from dataclasses import replace

from triage.checks.engine import Case, Cause, Output, Reading, command, together, unless_incomplete
from triage.checks.facts.addresses import is_loopback
from triage.checks.facts.names import HOSTS, Entry, Hosts, Switch, hosts, parse_hosts
from triage.checks.facts.routes import no_way_to
from triage.checks.facts.texts import Text
from triage.checks.repairs import edits
from triage.checks.repairs.spelling import meant, set_aside_copy
from triage.checks.rulebook.network import DNS_HOSTS
from triage.core.models import EditStep, Impact, Verification

_MOST_NAMES = 20


def examine_hosts(case: Case, file: Text, switch: Switch, listing: Output, asks_dns: bool) -> Reading[None]:
    if not file.output.ok:
        return
    table, own_name = parse_hosts(file), case.identity.hostname
    causes = {"localhost": _wrong_localhost(table)}
    if switch.file.output.ok and not switch.has("myhostname", "resolve"):  # these answer for both names
        causes["localhost"] = causes["localhost"] or _unlisted(table, "localhost", "127.0.0.1")
        if not asks_dns and not causes["localhost"] and re.fullmatch(r"\w[\w.-]*", own_name):
            causes[own_name] = _unlisted(table, own_name, "127.0.1.1")
    if names := _names_in_symptom(case, table):
        found = yield from together(unless_incomplete(_trouble_with(name, case, table, asks_dns)) for name in names)
        causes |= zip(names, found, strict=True)
    for name, cause in causes.items():
        if cause:
            impact = Impact.DEGRADED if name == own_name != "localhost" else None
            case.report(DNS_HOSTS.finding(name, cause.citing(*listing.quote_matching(HOSTS)), impact=impact))


def _wrong_localhost(table: Hosts) -> Cause | None:
    file, entries = table.file, table.live.get("localhost", [])
    for entry in entries:
        if is_loopback(entry.address) or entry.address.startswith("fe80"):
            continue
        if any(other.address.startswith("127.") for other in entries):
            edit = _without("localhost", file, entry)
        else:
            edit = edits.substitute(file, entry.number, entry.address, "127.0.0.1")
        cause = Cause(f"{HOSTS} line {entry.number} maps localhost to {entry.address}", file.quote(entry.number))
        return cause.mended("Map localhost to 127.0.0.1", edit, verify=_resolves("localhost", "127.0.0.1"))
    return None


def _unlisted(table: Hosts, name: str, address: str) -> Cause | None:
    if table.entry_for(name):
        return None
    evidence = [quote for number in table.file.matching(r"^\s*\w")[:2] for quote in table.file.quote(number)]
    edit = edits.append(table.file, f"{address} {name}")
    cause = Cause(f"{HOSTS} has no line for {name}", evidence)
    return cause.mended(f"Add {name} to {HOSTS}", edit, verify=_resolves(name, address))


def _names_in_symptom(case: Case, table: Hosts) -> list[str]:
    words = dict.fromkeys(word.strip(".-") for word in re.findall(r"[a-z][a-z0-9.-]+", case.symptom.lower()))
    names = [word for word in words if _is_a_host(word, table) and word not in ("localhost", case.identity.hostname)]
    if len(names) > _MOST_NAMES:
        case.unchecked(HOSTS, f"the symptom has over {_MOST_NAMES} names. Name only those that fail.")
    return names[:_MOST_NAMES]


def _is_a_host(word: str, table: Hosts) -> bool:
    if "." in word or word in table.live:
        return True
    # A comment may be prose that begins with an address.
    former = table.commented_out.get(word, [])
    return any(all(name.partition(".")[0] == word for name in entry.names) for entry in former)


def _trouble_with(name: str, case: Case, table: Hosts, asks_dns: bool) -> Reading[Cause | None]:
    if name in table.live:
        return (yield from _misdirected(name, table))
    cause = _commented_out(name, table) or _misspelt(name, table) or (yield from _lost(name, table))
    if not cause or not asks_dns:
        return cause
    # The name may have been handed over to DNS on purpose.
    advice = f"If DNS does not know {name}, give it a line in {HOSTS}."
    return replace(cause, fix=None, advice=advice) if case.suspected else None


def _commented_out(name: str, table: Hosts) -> Cause | None:
    if name not in table.commented_out:
        return None
    file, entry = table.file, table.commented_out[name][-1]
    summary = f"{HOSTS} line {entry.number}, which maps {name} to {entry.address}, is commented out"
    edit = edits.rewrite(file, {entry.number: file.line(entry.number).lstrip("# \t")})
    cause = Cause(summary, file.quote(entry.number))
    return cause.mended(f"Restore the line for {name}", edit, verify=_resolves(name, entry.address))


def _misspelt(name: str, table: Hosts) -> Cause | None:
    digits = re.findall(r"\d", name)  # db1 is no misspelling of db2
    alike = (other for other in table.live if len(set(other) ^ set(name)) <= 4 and re.findall(r"\d", other) == digits)
    if not (slip := meant(name, alike)):
        return None
    number = table.live[slip][0].number
    advice = f"If they are the same machine, add {name} to that line."
    return Cause(f"{HOSTS} line {number} has {slip}, and no line has {name}", table.file.quote(number), advice)


def _lost(name: str, table: Hosts) -> Reading[Cause | None]:
    path = yield from set_aside_copy(HOSTS)
    copy = (yield from hosts(path)) if path else None
    if not copy or not (entry := copy.entry_for(name)):
        return None
    cause = Cause(f"{HOSTS} has lost the line for {name} that {copy.file.path} holds", copy.file.quote(entry.number))
    edit = edits.append(table.file, f"{entry.address} {name}")
    return cause.mended(f"Put the line for {name} back", edit, verify=_resolves(name, entry.address))


def _misdirected(name: str, table: Hosts) -> Reading[Cause | None]:
    """Its first line leads nowhere, or hides another."""
    file, (first, *later) = table.file, table.live[name]
    is_ipv6 = ":" in first.address
    rivals = [entry for entry in later if entry.address != first.address and (":" in entry.address) == is_ipv6]
    blocked = yield from no_way_to(first.address)
    if not blocked and not rivals:
        return None
    why = "which cannot be reached" if blocked else f"ahead of {rivals[0].address} on line {rivals[0].number}"
    summary = f"{HOSTS} line {first.number} maps {name} to {first.address}, {why}"
    cause = Cause(
        summary, (*file.quote(first.number), *blocked), "Correct that line, or remove it so that DNS answers."
    )
    if not blocked or not rivals or (yield from no_way_to(right := rivals[0].address)):
        return cause
    edit = _without(name, file, first)
    return cause.mended(f"Map {name} to {right}", edit, verify=_resolves(name, right))


def _without(name: str, file: Text, entry: Entry) -> EditStep | None:
    """The other names on its line stay as they are."""
    if len(entry.names) == 1:
        return edits.comment_out(file, entry.number)
    return edits.rewrite(file, {entry.number: re.sub(rf"(?i)\s{re.escape(name)}(?!\S)", "", file.line(entry.number))})


def _resolves(name: str, address: str) -> Verification:
    return Verification(command=command("getent", "-s", "files", "ahosts", name), expect=address)

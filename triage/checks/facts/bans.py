"""The addresses that the firewall turns away: those in fail2ban's jails, and those that a rule or a set names."""

import re
from collections.abc import Iterator
from ipaddress import IPv4Network, IPv6Network, ip_network

from triage.checks.engine import Output, Reading, command, read, read_all
from triage.checks.facts.addresses import address_of
from triage.checks.facts.rulesets import IPTABLES, Chains, Filter, parse_rulesets
from triage.checks.facts.services import running
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

_ABOUT = "banned addresses"
_JAIL = Regex(r"\{'([^']++)': \[([^\]]*+)\]\}")
_IPSET = Regex(r"(?<!! )--match-set (\S++) src")


@value_class
class Ban:
    network: IPv4Network | IPv6Network
    keeper: str  # in words
    lifting: str  # the command that ends it
    evidence: tuple[Evidence, ...]
    jail: str = ""
    is_listed: bool = True  # in a jail or a set, and not by a rule of its own

    @property
    def written(self) -> str:
        return str(self.network.network_address if self.network.num_addresses == 1 else self.network)

    def covers(self, text: str) -> bool:
        address = address_of(text)
        return address is not None and address in self.network


def bans() -> Reading[list[Ban]]:
    """fail2ban's come first, since its rules show in the firewall too."""
    jailed = []
    if (yield from running("fail2ban")):
        jailed = parse_jails((yield from read("fail2ban-client banned", about=_ABOUT)))
    nft, iptables = yield from read_all("nft -a list ruleset", "iptables-save -t filter", about=_ABOUT)
    nft.accounted_for = iptables.accounted_for = True  # the firewall's check lists their gaps
    rules = list(_drops(parse_rulesets(nft, iptables).seen)) if nft.ok or iptables.ok else []
    found = [*jailed, *(ban for rule in rules for ban in _of_rule(rule))]
    if sets := {name for rule in rules for name in _IPSET.findall(rule.text)}:
        found += parse_ipsets((yield from read("ipset save", about=_ABOUT)), sets)
    return found


def parse_jails(output: Output) -> list[Ban]:
    if not output.ok:
        output.mark_unanswered("fail2ban")
    elif not output.seen.lstrip().startswith("["):
        output.mark_unparsed(output.seen)
    found = []
    for jail, listed in _JAIL.findall(output.seen):
        for word in re.findall(r"'([^']++)'", listed):
            if network := _network(word):
                lifting = command("fail2ban-client", "set", jail, "unbanip", word)
                found.append(Ban(network, f"fail2ban's jail {jail}", lifting, output.quote(f"'{word}'"), jail))
    return found


def parse_ipsets(output: Output, wanted: set[str]) -> list[Ban]:
    found = []
    for line in output.seen_lines():
        entry = re.match(r"add (\S++) (\S++)(?!.* nomatch)", line)
        if entry and entry[1] in wanted and (network := _network(entry[2])):
            found.append(
                Ban(network, f"the ipset {entry[1]}", command("ipset", "del", *entry.groups()), output.quote(line))
            )
    return found


def _drops(chains: Chains) -> Iterator[Filter]:
    """A rule that tests the interface is there against forged addresses."""
    for chain in chains.values():
        for rule in chain.filters if chain.hook in ("", "input", "prerouting") else ():
            if rule.verdict == "drop" and all(match.field not in ("iif", "oif") for match in rule.matches):
                yield rule


def _of_rule(rule: Filter) -> Iterator[Ban]:
    chain, named_set = rule.chain, re.search(r"saddr @(\S++)", rule.text)
    sources = (
        value for match in rule.matches if match.field == "source" and not match.negated for value in match.values
    )
    for word in sources:
        if chain.table == IPTABLES:
            keeper, lifting = f"iptables' chain {chain.name}", f"iptables -D{rule.text.removeprefix('-A')}"
        elif named_set:
            keeper = f"the nftables set {named_set[1]} of table {chain.table}"
            lifting = command("nft", "delete", "element", *chain.table.split(), named_set[1], f"{{ {word} }}")
        else:
            keeper = f"chain {chain.name} of the nftables table {chain.table}"
            lifting = command("nft", "delete", "rule", *chain.table.split(), chain.name, "handle", rule.handle)
        if network := _network(word):
            yield Ban(network, keeper, lifting, rule.evidence, is_listed=named_set is not None)


def _network(text: str) -> IPv4Network | IPv6Network | None:
    try:
        return ip_network(text, strict=False)
    except ValueError:
        return None

"""The chains of nftables and iptables, read into one form."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from triage.checks.engine import Fact, Output
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

IPTABLES = "iptables"  # in place of a table's name

_VALUE = r'(?P<not>!= )?(?P<value>\{[^}]*+\}|"[^"]*+"|\S++)'
_NFT_FIELDS = {
    "iif": "iif", "iifname": "iif", "oif": "oif", "oifname": "oif", "ct state": "state", "meta l4proto": "protocol",
    "ip protocol": "protocol", "meta nfproto": "family", "ip saddr": "source", "ip daddr": "destination",
    "tcp dport": "port", "th dport": "port",
}  # fmt: skip
_NFT_TEST = Regex(rf"(?<!\S)(?P<field>{'|'.join(_NFT_FIELDS)}) {_VALUE}")
_NFT_NEUTRAL = Regex(r'counter(?: packets \d+ bytes \d+)?|comment "[^"]*+"|log(?: prefix "[^"]*+")?(?: level \w+)?')
_NFT_VERDICT = Regex(r"(?<!\S)(?:(accept|drop|return|reject|queue)(?: (?:with|to|num|flags) .*)?|(jump|goto) (\S++))$")
_NFT_OTHER = Regex(r"(?<!\S)(?:udp|icmp|icmpv6|ip6|sctp|igmp) |ct status dnat|pkttype (?:broad|multi)cast")
_IPTABLES_FIELDS = {
    "-i": "iif", "-o": "oif", "-p": "protocol", "-s": "source", "-d": "destination", "--dport": "port",
    "--dports": "port", "--state": "state", "--ctstate": "state", "--dst-type": "kind",
}  # fmt: skip
_IPTABLES_OPTION = Regex(r'(! )?(-[\w-]++)(?: ("(?>(?:[^"\\]|\\.)*)"|[^\s!-]\S*+))?')
# The program behind a queue may accept anything.
_VERDICTS = {
    "accept": "accept", "queue": "accept", "nfqueue": "accept", "drop": "drop", "reject": "drop", "return": "return",
}  # fmt: skip


@value_class
class Match:
    field: str  # of a packet; `unknown` for a test that is not understood
    values: Sequence[str] = ()
    negated: bool = False


@dataclass(frozen=True, eq=False)
class Filter:
    """A rule of the firewall, or a chain's policy."""

    chain: "Chain"
    text: str
    evidence: tuple[Evidence, ...]
    handle: int = 0  # in iptables, its position; a policy has none
    matches: Sequence[Match] = ()
    verdict: str = "drop"  # or accept, return, jump or goto
    target: str = ""  # of a jump or a goto

    @property
    def ports(self) -> list[str]:
        return [port for match in self.matches if match.field == "port" and not match.negated for port in match.values]


@dataclass(eq=False)
class Chain:
    table: str  # such as `inet filter`
    name: str
    hook: str = ""
    drop_policy: Filter | None = None
    filters: list[Filter] = field(default_factory=list)


Chains = dict[tuple[str, str], Chain]  # by table and name


def parse_rulesets(nft: Output, iptables: Output) -> Fact[Chains]:
    chains, native = parse_iptables(iptables), parse_nft(nft)
    # iptables keeps its rules in the nftables table `ip filter` too, where they must not be edited.
    if chains and ("ip filter", "INPUT") in native:
        native = {key: chain for key, chain in native.items() if chain.table != "ip filter"}
    return Fact(chains | native, [nft, iptables])


def parse_nft(output: Output) -> Chains:
    """From `nft -a list ruleset`."""
    chains: Chains = {}
    for block in re.split(r"(?m)^(?=table )", output.stdout):
        table = re.match(r"table ((?:ip|inet) \S+) \{", block)
        if table and not re.search(r"(?m)^\s*+flags .*dormant", block):
            chains |= {(table[1], chain.name): chain for chain in _nft_chains(table[1], block, output)}
        elif block.strip() and not block.startswith(("table ", "#")):
            output.mark_unparsed(block)
    return chains


def _nft_chains(table: str, block: str, output: Output) -> Iterator[Chain]:
    named = re.findall(r"\bset (\S++) \{[^{}]*?elements = \{([^}]*+)\}", block)
    sets = {f"@{name}": _values(elements) for name, elements in named}
    chain = None
    for line in map(str.strip, block.splitlines()):
        if opening := re.match(r"chain (.+?) \{", line):
            chain = Chain(table, opening[1])
        elif not chain or not line or line.startswith("comment "):
            continue
        elif line == "}":
            yield chain
            chain = None
        elif base := re.match(r"type (\w+) hook (\w+)", line):
            chain.hook = base[2] if base[1] == "filter" else ""
            chain.drop_policy = Filter(chain, line, output.quote(line)) if "policy drop" in line else None
        elif rule := re.fullmatch(r"(.*) # handle ([0-9]{1,18})", line):
            evidence = output.quote(rule[1])
            for code in _without_maps(_NFT_NEUTRAL.sub("", rule[1]).strip()):
                if end := _NFT_VERDICT.search(code):
                    matches, verdict = _nft_matches(code[: end.start()], sets), end[2] or _VERDICTS[end[1]]
                    chain.filters.append(Filter(chain, rule[1], evidence, int(rule[2]), matches, verdict, end[3] or ""))
        else:
            output.mark_unparsed(line)
    if chain:
        output.mark_unparsed(f"chain {chain.name} has no end")


def _without_maps(code: str) -> list[str]:
    before, is_map, entries = code.partition(" vmap ")
    if not is_map:
        return [code]
    cases = re.findall(r"([^\s,{]++) : ([^,}]++)", entries)
    return [f"{before} {value} {verdict.strip()}" for value, verdict in cases] or ["unknown accept"]


def _nft_matches(code: str, sets: Mapping[str, Sequence[str]]) -> list[Match]:
    if " . " in code:  # a concatenation
        return [Match("unknown")]
    matches = [
        Match(_NFT_FIELDS[test["field"]], sets.get(test["value"]) or _values(test["value"]), bool(test["not"]))
        for test in _NFT_TEST.finditer(code)
    ]
    if rest := _NFT_TEST.sub("", code).strip():
        matches.append(Match("protocol", ["other"]) if _NFT_OTHER.search(rest) else Match("unknown"))
    return matches


def parse_iptables(output: Output) -> Chains:
    """The filter table, from iptables-save."""
    chains: Chains = {}
    table, commit, _ = output.stdout.partition("*filter\n")[2].partition("COMMIT\n")
    if table and not commit:
        output.mark_unparsed("*filter has no COMMIT")
    for line in table.splitlines():
        if declared := re.match(r":(\S+) (\S+)", line):
            name = declared[1]
            chain = chains[IPTABLES, name] = Chain(IPTABLES, name, name.lower() if name in ("INPUT", "OUTPUT") else "")
            chain.drop_policy = Filter(chain, line, output.quote(line)) if declared[2] == "DROP" else None
        elif (rule := re.match(r"-A (\S+)(.*)", line)) and (owner := chains.get((IPTABLES, rule[1]))):
            owner.filters.append(_iptables_filter(owner, rule, output))
        elif line.strip() and not line.startswith("#"):
            output.mark_unparsed(line)
    return chains


def _iptables_filter(chain: Chain, rule: re.Match[str], output: Output) -> Filter:
    matches, verdict, target = [], "jump", ""
    for negated, option, value in _IPTABLES_OPTION.findall(rule[2]):
        if option in ("-j", "-g"):
            verdict, target = "goto" if option == "-g" else "jump", value
            if value.isupper():
                verdict = _VERDICTS.get(value.lower(), verdict)
            break
        if option not in ("-m", "--comment"):
            matches.append(Match(_IPTABLES_FIELDS.get(option, "unknown"), _values(value), bool(negated)))
    return Filter(chain, rule[0], output.quote(rule[0]), len(chain.filters) + 1, matches, verdict, target)


def _values(text: str) -> list[str]:
    return re.findall(r'[^\s,{}"]+', text)

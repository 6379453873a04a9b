"""Properties of the network parsers, and of the model of a firewall."""

from hypothesis import given
from hypothesis import strategies as st

from triage.checks.engine.thresholds import Thresholds
from triage.checks.network import FORMATS, access, containers, links, rulesets, sites, sockets
from triage.core.events import Read

PIECES = [
    *"{ } ; # \" ' = : , / - ! * @web 0 80 99999 1.5k ² [::1]:80 127.0.0.1:80 tcp LISTEN".split(),  # noqa: SIM905
    *("u_str", "drop", "accept", "jump"),
    *("\n", "\r\n", "\t", "table inet t {\n", "chain c {\n", "type filter hook input priority 0; policy drop;\n"),
    *("tcp dport", "vmap", "# handle", "*filter\n:INPUT DROP\n", "\n-A INPUT", "--dport", "-j", "INPUT"),
    *(
        "\n/etc/nginx/nginx.conf:1:",
        "\n/etc/nginx/nginx.conf:2:",
        "http {",
        "server {",
        "listen",
        "include nginx.conf;",
    ),
    *("\n2: eth0: <UP>", "\n    inet", "\n    RX: bytes packets errors\n", "\ndrwxr-xr-x root root", "Up 2 days"),
    *("\nnotAfter=", "\nHTTP/1.1", "\nLeap status :", "\nSlave Interface: a\nMII Status:", "Exited (1)"),
]
TEXTS = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=40).map(lambda words: " " + " ".join(words))
PORTS = st.integers(1, 65535)


def packet(port):
    return {"protocol": "tcp", "port": str(port), "state": "new"}


@given(TEXTS)
def test_no_text_breaks_a_parser_or_makes_it_quote_what_is_not_there(text):
    text = "x" + text
    output = Read(command="x", stdout=text, exit_code=0)
    config = sites.Config(sites.parse_files(output), "/etc/nginx/nginx.conf")
    parsed = [
        *sockets.parse_listeners(output),
        *containers.parse_containers(output),
        *access.parse_walk(output).nodes,
        *(site.listen for site in config.sites),
        *(finding for form in FORMATS for finding in form.judge(output, Thresholds()) or []),
    ]
    assert all(evidence.quote in text for it in parsed for evidence in it.evidence)
    assert all(link.line in text for link in links.parse_links(text))
    chains = rulesets.parse_nft(text) | rulesets.parse_iptables(text)
    for it in rulesets.obstacles(chains, "input", packet(80)):
        assert (it.text if isinstance(it, rulesets.Rule) else it.policy) in text


@given(st.lists(st.tuples(PORTS, PORTS, st.booleans()), max_size=6), st.booleans(), PORTS)
def test_the_first_matching_rule_decides_in_both_languages(rules, drops_by_default, port):
    rules = [(min(a, b), max(a, b), drops) for a, b, drops in rules]
    expected = next((drops for low, high, drops in rules if low <= port <= high), drops_by_default)
    verdicts = {True: "drop", False: "accept"}
    nft = f"table inet t {{\nchain c {{\ntype filter hook input priority 0; policy {verdicts[drops_by_default]};\n"
    nft += "".join(f"tcp dport {low}-{high} {verdicts[drops]}\n" for low, high, drops in rules)
    saved = f"*filter\n:INPUT {verdicts[drops_by_default].upper()} [0:0]\n"
    saved += "".join(f"-A INPUT -p tcp --dport {low}:{high} -j {verdicts[it].upper()}\n" for low, high, it in rules)
    for chains in (rulesets.parse_nft(nft), rulesets.parse_iptables(saved)):
        assert bool(rulesets.obstacles(chains, "input", packet(port))) == expected

"""What a name resolves to, as an application would find it."""

import re

from triage.checks.engine import Incomplete, Reading, command, read, together
from triage.checks.facts.addresses import address_of
from triage.checks.facts.texts import Text, text_of
from triage.core.models import Evidence
from triage.core.values import value_class

_NOT_FOUND = 2
_RESOLVERS = "/etc/unbound/unbound.conf /etc/unbound/unbound.conf.d/*.conf /etc/dnsmasq.conf /etc/dnsmasq.d/*.conf"


@value_class
class Lookup:
    addresses: list[str]  # empty if the name does not resolve
    evidence: tuple[Evidence, ...] = ()


def lookup(name: str, source: str = "") -> Reading[Lookup]:
    """`source` is one of nsswitch.conf's, such as dns. An address or a socket's path stands for itself."""
    if address_of(name) or name.startswith("/") or name == "localhost":
        return Lookup([name])
    only = ("-s", source) if source else ()
    output = yield from read(command("getent", *only, "ahosts", name), about=f"the address of {name}", timeout=15)
    rows = [line for line in output.lines if " STREAM" in line]
    if not rows and output.exit_code != _NOT_FOUND:
        output.mark_unanswered("libc-bin")
        raise Incomplete
    return Lookup([row.split()[0] for row in rows], output.quote(*rows[:1]))


def resolver_files(software: str) -> Reading[list[Text]]:
    """The settings of unbound or dnsmasq."""
    listing = yield from read(f"grep -sl . {_RESOLVERS}")
    return (yield from together(text_of(path) for path in listing.lines if path.startswith(f"/etc/{software}")))


def lookup_at(server: str, name: str) -> Reading[Lookup]:
    """What one name server answers. `server` is an address, which may end in @PORT or #PORT."""
    address, *port = re.split("[@#]", server)
    if not address_of(address) or port not in ([], ["53"]):
        return Lookup([])
    output = yield from read(command("dig", "+short", "+time=2", "+tries=1", f"@{address}", name), timeout=5)
    rows = [line for line in output.lines if address_of(line)]
    return Lookup(rows, output.quote(*rows[:1]))


def local_names() -> Reading[list[str]]:
    """Some of those for which a resolver on this machine has records of its own."""
    records = yield from read(f"grep -shE '^ *(local-data:|address=|host-record=)' {_RESOLVERS}")
    return [name.rstrip(".").lower() for name in re.findall(r"""(?m)^[^:=]++[:=][ "'/]*+([\w.-]++)""", records.seen)]

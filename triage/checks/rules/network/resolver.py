"""An /etc/resolv.conf that leads to no name server."""

import re
from collections.abc import Sequence
from dataclasses import replace

from triage.checks.engine import Case, Cause, Output, Reading, command, first_of, gather, together, unless_incomplete
from triage.checks.facts.addresses import address_of, dialled, is_loopback
from triage.checks.facts.names import RESOLV, Switch, parse_servers
from triage.checks.facts.routes import default_routes, no_way_to
from triage.checks.facts.sockets import Listener, listeners
from triage.checks.facts.texts import Text, text_of
from triage.checks.facts.units import show
from triage.checks.repairs import edits
from triage.checks.repairs.restarts import restart_steps
from triage.checks.repairs.spelling import meant, set_aside_copy
from triage.checks.rulebook.network import DNS_RESOLVER, NET_NO_DEFAULT_ROUTE
from triage.checks.rulebook.services import UNIT_CRASH_LOOP, UNIT_FAILED, UNIT_STOPPED
from triage.core.models import Verification
from triage.core.values import value_class

_STUB = ("systemd-resolved.service",)
_OTHER_RESOLVERS = ("dnsmasq.service", "unbound.service", "named.service", "pdns-recursor.service")
_DOCKERS = "127.0.0.11"  # redirected to another port
_SERVER = r"^nameserver[ \t]++[^\s;#]"


@value_class
class _Setup:
    file: Text
    servers: dict[int, str]  # by line
    local: Sequence[Listener]  # on port 53

    def is_served_here(self, server: str) -> bool:
        return server == _DOCKERS or any(listener.takes(server, 53) for listener in self.local)


def examine_resolver(case: Case, file: Text, switch: Switch, listing: Output) -> Reading[None]:
    if not switch.has("dns") or not file.output.is_whole:
        return
    listening, routes = yield from gather(listeners(), default_routes())
    setup = _Setup(file, parse_servers(file), [listener for listener in listening.whole if listener.port == 53])
    link = re.search(rf"{RESOLV} -> (.+)", listing.stdout)
    cause: Cause | None = None
    if link and not file.output.ok:
        cause = yield from _dead_link(setup, link[1])
    elif setup.servers:
        cause = yield from _dead_servers(setup)
    elif not setup.is_served_here("127.0.0.1"):  # which is where the C library asks by default
        cause = _mistyped_line(file) or (yield from _no_server(setup, needed=bool(routes.seen) or case.suspected))
    if cause:
        case.report(DNS_RESOLVER.finding("resolv.conf", cause.citing(*listing.quote_matching(RESOLV))))


def _dead_link(setup: _Setup, target: str) -> Reading[Cause]:
    advice = "Start what writes that file, or replace the link with a file that names your servers."
    cause = Cause(f"{RESOLV} is a link to {target}, which does not exist", advice=advice)
    repairs = [_from_copy(cause, setup, command("rm", RESOLV))]
    if "systemd/resolve" in target:
        repairs.insert(0, _start_resolver(cause, _STUB, Verification(command=f"test -e {RESOLV}")))
    return (yield from first_of(repairs)) or cause


def _mistyped_line(file: Text) -> Cause | None:
    for number, line in enumerate(file.output.lines, 1):
        slip = re.fullmatch(r"\ufeff?\s*+([\w-]++(?: server)?)[\s:=]++([\da-f.:]++)\s*+", line, re.IGNORECASE)
        if not slip or not address_of(slip[2]) or not (slip[1] == "nameserver" or meant(slip[1], ["nameserver"])):
            continue
        summary = f"{RESOLV} line {number} is not a valid `nameserver` line, and there is no other"
        cause, check = Cause(summary, file.quote(number)), _names(slip[2])
        if "\r" in line:
            return cause.mended("Remove its carriage returns", edits.to_unix(RESOLV), verify=check)
        return cause.mended("Correct that line", edits.rewrite(file, {number: f"nameserver {slip[2]}"}), verify=check)
    return None


def _no_server(setup: _Setup, *, needed: bool) -> Reading[Cause | None]:
    advice = "Name this network's servers in it, or in the tool that writes it."
    if wrong := setup.file.matching(_SERVER):
        cause = Cause(f"{RESOLV} line {wrong[0]} names no valid address", setup.file.quote(wrong[0]), advice)
    elif needed:
        cause = Cause(f"{RESOLV} names no name server", advice=advice)
    else:
        return None
    return (yield from _with_another_server(cause, setup))


def _dead_servers(setup: _Setup) -> Reading[Cause | None]:
    servers = list(setup.servers.values())
    if any(is_loopback(server) and setup.is_served_here(server) for server in servers):
        return None
    proofs = yield from together(no_way_to(server) for server in servers if not is_loopback(server))
    if not all(proofs):
        return None
    cause = Cause(
        f"{RESOLV} names only {', '.join(servers)}, which {'cannot be reached' if proofs else 'nothing listens on'}",
        [quote for quotes in (*map(setup.file.quote, setup.servers), *proofs) for quote in quotes],
        "Start the resolver, or name this network's servers in that file or in the tool that writes it.",
    )
    if proofs:
        return (yield from _with_another_server(replace(cause, caused_by=[NET_NO_DEFAULT_ROUTE.on("main")]), setup))
    units = _STUB if "127.0.0.53" in servers else _OTHER_RESOLVERS
    start = _start_resolver(cause, units, Verification(command="ss -lnu", expect=":53"))
    return (yield from first_of([start, _with_another_server(cause, setup)]))


def _start_resolver(cause: Cause, names: Sequence[str], check: Verification) -> Reading[Cause | None]:
    wanted = (unit for unit in (yield from show(*names)) if unit["UnitFileState"] != "disabled")
    idle = [unit for unit in wanted if unit["LoadState"] == "loaded" and unit["ActiveState"] != "active"]
    if len(idle) != 1:
        return None
    unit = idle[0]
    keys = [rule.on(unit.name) for rule in (UNIT_FAILED, UNIT_CRASH_LOOP, UNIT_STOPPED)]
    cause = Cause(f"{cause.summary}; {unit.name} is not running", (*cause.evidence, *unit.quote("Id")), caused_by=keys)
    if unit["ActiveState"] != "inactive":  # it would only fail again
        return replace(cause, advice=f"Find out why with `systemctl status {unit.name}`.")
    return cause.mended(f"Start {unit.name}", *restart_steps(unit), verify=check)


def _with_another_server(cause: Cause, setup: _Setup) -> Reading[Cause]:
    """Only a server that this machine has used before, or that it runs itself."""
    return (yield from unless_incomplete(_from_copy(cause, setup))) or _with_own_server(cause, setup)


def _from_copy(cause: Cause, setup: _Setup, *first_steps: str) -> Reading[Cause | None]:
    if not (path := (yield from set_aside_copy(RESOLV))):
        return None
    copy = yield from text_of(path)
    for number, server in parse_servers(copy).items():
        if (yield from _is_usable(server, setup)):
            steps = *first_steps, command("cp", path, RESOLV)
            cause = cause.citing(*copy.quote(number))
            return cause.mended(f"Put {RESOLV} back from {path}", *steps, verify=_names(server))
    return None


def _with_own_server(cause: Cause, setup: _Setup) -> Cause:
    by_address = {dialled(own.host).strip("[]"): own for own in setup.local if own.kind == "udp"}
    addresses = list(filter(is_loopback, by_address))
    numbers = list(setup.servers) or setup.file.matching(_SERVER)
    if len(addresses) != 1 or not numbers:
        return cause
    server = addresses[0]
    changes = {number: f"# {setup.file.line(number)}" for number in numbers} | {numbers[0]: f"nameserver {server}"}
    title = f"Use {server}, where this machine's own resolver listens"
    cause = cause.citing(*by_address[server].evidence)
    return cause.mended(title, edits.rewrite(setup.file, changes), verify=_names(server))


def _is_usable(server: str, setup: _Setup) -> Reading[bool]:
    if server in setup.servers.values():
        return False
    if is_loopback(server):
        return any(listener.takes(server, 53) for listener in setup.local)
    return not (yield from no_way_to(server))


def _names(server: str) -> Verification:
    pattern = "^nameserver[[:blank:]]+[0-9a-f.:]+([[:blank:]]|$)"
    return Verification(command=command("grep", "-E", pattern, RESOLV), expect=server)

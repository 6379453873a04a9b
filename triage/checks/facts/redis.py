"""Each running Redis or Valkey, and what it says about itself. No password is ever read or passed."""

import re
from collections.abc import Sequence

from triage.checks.engine import Case, Fact, Output, Reading, command, lines_of, read, together
from triage.checks.facts.addresses import ANY
from triage.checks.facts.processes import Process
from triage.checks.facts.rows import Row, parse_rows
from triage.checks.facts.services import Service, running
from triage.checks.facts.software import software_of
from triage.core.gate.queries import query
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

_TITLE = Regex(r"\S+ (?:unixsocket:(?P<socket>/\S+)|(?P<host>\S*):(?P<port>\d{1,5}))(?!\S)")
_PATIENCE = 5


class KeyGroup(Row):
    """The sampled keys of one prefix and type."""

    QUERY = "redis.keys"
    pattern: str
    kind: str
    count: int
    size: int
    lasting: int  # those with no expiry


@value_class
class Fields:
    """Names and values, as INFO gives them."""

    values: dict[str, str]
    output: Output

    def __getitem__(self, name: str) -> str:
        return self.values.get(name, "")

    def number(self, name: str, part: str = "") -> int:
        """`part` picks one from a value such as `keys=5,expires=0`. It is 0 if there is none."""
        found = re.search(rf"(?<!\w){part}=(-?\d{{1,20}})" if part else r"^(-?\d{1,20})", self[name])
        return int(found[1]) if found else 0

    def quote(self, *names: str) -> tuple[Evidence, ...]:
        return self.output.quote(*(f"{name}:{self[name]}" for name in names if name in self.values))

    @property
    def databases(self) -> list[str]:
        """The fullest first."""
        names = (name for name in self.values if re.fullmatch(r"db\d+", name))
        return sorted(names, key=lambda name: -self.number(name, "keys"))


@value_class
class Setting:
    name: str
    value: str
    evidence: tuple[Evidence, ...]

    def __str__(self) -> str:
        return f"{self.name} {self.value}"


@value_class
class Client:
    address: str
    name: str
    account: str
    last_command: str
    idle: int
    memory: int
    evidence: tuple[Evidence, ...]

    @property
    def who(self) -> str:
        return f"{self.name or self.account or 'a client'} from {self.address.rpartition(':')[0]}"


@value_class
class Instance:
    name: str  # its service's, and its port if the service has several
    service: Service
    process: Process
    place: Sequence[str]  # the client's options

    def running(self, *words: object) -> str:
        client = "valkey-cli" if self.process.name.startswith("valkey") else "redis-cli"
        return self.service.command_there(command(client, *self.place, *words))

    def ask(self, *words: object, timeout: float = _PATIENCE) -> Reading[Output]:
        return read(self.running(*words), about=f"the inside of {self.name}", timeout=timeout)

    def setting(self, name: str) -> Reading[Setting | None]:
        """None if CONFIG is renamed or forbidden."""
        output = yield from self.ask("config", "get", name)
        lines = lines_of(output.seen)
        if lines[:1] != [name]:
            output.mark_unanswered(why=f"failed ({complaint_of(output)})")
            return None
        return Setting(name, "".join(lines[1:2]), output.quote(*lines))

    def clients(self) -> Reading[Fact[list[Client]]]:
        return parse_clients((yield from self.ask("client", "list")))

    def sample(self, info: Fields, database: str) -> Reading[Fact[list[KeyGroup]]]:
        """The largest first."""
        verb = "eval" if info.number("redis_version") < 7 else "eval_ro"
        output = yield from self.ask("-n", database.removeprefix("db"), verb, query(KeyGroup.QUERY), 0)
        groups = parse_rows(output, KeyGroup)
        return Fact(sorted(groups.seen, key=lambda group: -group.size), groups.sources)


@value_class
class Greeting:
    """What came of INFO."""

    instance: Instance
    info: Fields | None
    output: Output

    @property
    def wants_a_password(self) -> bool:
        return complaint_of(self.output).startswith(("NOAUTH", "NOPERM", "WRONGPASS"))

    def admit_gap(self, case: Case) -> None:
        about, said = f"the inside of {self.instance.name}", complaint_of(self.output)
        self.output.accounted_for = True
        if self.output.missing:
            case.unchecked(about, "its client is not installed. Install redis-tools or valkey-tools.")
        elif self.wants_a_password:
            case.unchecked(about, f"it said: {said}. Triage never reads or passes a password; run INFO yourself.")
        else:
            case.unchecked(about, self.output if self.output.timed_out or self.output.refused else f"it said: {said}.")


def complaint_of(output: Output) -> str:
    first = (output.seen.strip() or output.stderr.strip() or "no answer").partition("\n")[0]
    return first.strip().rstrip(".")[:200]


def greetings(case: Case, subject: str = "") -> Reading[list[Greeting]]:
    """For each instance whose service has the subject in its name."""
    found = [service for service in (yield from running("redis")) if subject in service.name]
    return (yield from together(_greet(instance) for service in found for instance in _instances_of(service)))


def parse_info(output: Output) -> Fields:
    values = {}
    for line in output.seen_lines():
        name, colon, value = line.strip().partition(":")
        if colon:
            values[name] = value
        elif name and not name.startswith("#"):
            output.mark_unparsed(line)
    return Fields(values, output)


def parse_clients(output: Output) -> Fact[list[Client]]:
    clients = []
    for line in filter(str.strip, lines_of(output.seen)):
        own = dict(word.partition("=")[::2] for word in line.split())
        idle, memory = own.get("idle", ""), own.get("tot-mem", own.get("omem", ""))
        if "addr" not in own or not all(re.fullmatch(r"[0-9]{1,20}", number) for number in (idle, memory)):
            output.mark_unparsed(line)
            continue
        words = (own.get(name, "") for name in ("addr", "name", "user", "cmd"))
        address, name, account, last = words
        clients.append(Client(address, name, account, last, int(idle), int(memory), output.quote(line)))
    return Fact(clients, [output])


def _greet(instance: Instance) -> Reading[Greeting]:
    output = yield from instance.ask("info")
    return Greeting(instance, parse_info(output) if output.seen.startswith("# Server") else None, output)


def _instances_of(service: Service) -> list[Instance]:
    servers = [own for own in service.processes if software_of(own) == "redis" and "sentinel" not in own.command]
    pids = {server.pid for server in servers}
    servers = [server for server in servers if server.parent not in pids]
    places = [_place_of(server, service) for server in servers]
    return [
        Instance(f"{service.name}:{place[-1]}" if len(servers) > 1 else service.name, service, server, place)
        for server, place in zip(servers, places, strict=True)
    ]


def _place_of(server: Process, service: Service) -> list[str]:
    """Its title gives its first address, even in a container, whose sockets the host does not see."""
    title = _TITLE.match(server.command)
    if title and title["socket"]:
        return ["-s", title["socket"]]
    if own := [listener for listener in service.listeners if server.pid in listener.pids]:
        best = min(own, key=lambda listener: (not listener.port, listener.host != "127.0.0.1", ":" in listener.host))
        return _dialled(best.host, str(best.port)) if best.port else ["-s", best.host]
    return _dialled(title["host"], title["port"]) if title else _dialled("*", "6379")


def _dialled(host: str, port: str) -> list[str]:
    return ["-h", "127.0.0.1" if host in ANY else host, "-p", port]

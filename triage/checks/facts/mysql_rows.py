"""The rows of the fixed queries of MariaDB and MySQL. Ages are in seconds."""

import re

from triage.checks.engine import Fact, Output, lines_of
from triage.checks.facts.rows import Row
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.text import duration
from triage.core.values import value_class

_LOOKS = 5  # in mysql.tables_in_use
_SERVERS_OWN = Regex(r"Daemon|Binlog Dump.*|Slave_\w+|Connect")


class Variable(Row):
    QUERY = "mysql.variables"
    name: str
    value: str = ""
    origin: str

    @property
    def is_default(self) -> bool:
        return self.origin in ("COMPILE-TIME", "COMPILED", "AUTO")

    @property
    def was_set_while_running(self) -> bool:
        return self.origin in ("SQL", "DYNAMIC")

    @property
    def is_on(self) -> bool:
        return self.value not in ("", "0", "OFF")

    def __str__(self) -> str:
        return f"{self.name} = {self.value}"


class Session(Row):
    QUERY = "mysql.sessions"
    id: int
    account: str = ""
    client: str = ""
    database: str = ""
    command: str = ""
    state: str = ""
    state_age: int = 0
    transaction_age: int | None = None
    rows_locked: int = 0
    rows_changed: int = 0
    statement: str = ""  # without its literals

    @property
    def is_client(self) -> bool:
        return self.account != "system user" and not _SERVERS_OWN.fullmatch(self.command)

    @property
    def is_idle(self) -> bool:
        return self.command == "Sleep"

    @property
    def is_in_transaction(self) -> bool:
        return self.transaction_age is not None

    @property
    def waits_for_a_table(self) -> bool:
        return self.state.startswith("Waiting for") and self.state.endswith((" lock", " flush"))

    @property
    def who(self) -> str:
        return f"{self.account} from {re.sub(r':[0-9]+$', '', self.client) or 'the server'}"

    def __str__(self) -> str:
        session, age = f"session {self.id} of {self.who}", duration(self.state_age)
        if self.is_idle:
            return f"{session}, idle{' in an open transaction' if self.is_in_transaction else ''} for {age}"
        return f"{session}, running `{self.statement or self.command}` for {age}"


class Wait(Row):
    QUERY = "mysql.waits"
    waiter: int
    holder: int
    table: str = ""


class Lock(Row):
    QUERY = "mysql.locks"
    id: int
    mode: str
    is_granted: bool
    table: str = ""  # empty for the whole server


class Account(Row):
    QUERY = "mysql.accounts"
    name: str
    host: str
    connection_limit: int = 0  # 0 is none, and -1 lets nobody in
    may_flush: bool = False
    is_locked: bool = False
    has_expired: bool = False

    def __str__(self) -> str:
        return f"'{self.name}'@'{self.host}'"


class Grant(Row):
    QUERY = "mysql.grants"
    grant: str
    rights: str

    @property
    def account(self) -> str:
        return self.grant.partition("' ON ")[0] + "'"

    @property
    def place(self) -> str:
        return self.grant.partition("' ON ")[2].replace("\\", "")


class BlockedHost(Row):
    QUERY = "mysql.blocked_hosts"
    address: str
    errors: int


class Table(Row):
    QUERY = "mysql.tables"
    name: str
    error: str = ""
    column: str = ""
    type: str = ""
    next_id: int = 0
    last_id: int = 0
    size: int = 0
    stands_alone: bool = False  # no key refers to it, and MODIFY would change only its column's width


class NarrowTable(Row):
    """One with text in utf8mb3."""

    QUERY = "mysql.narrow_tables"
    name: str
    columns: str  # with commas between them
    collation: str
    size: int = 0
    stands_alone: bool = False  # it has no foreign key either way, and one collation throughout


@value_class
class Channel:
    """From one source. Its fields have MySQL's names, with `Source` and `Replica`."""

    fields: dict[str, str]
    evidence: dict[str, tuple[Evidence, ...]]

    def __getitem__(self, name: str) -> str:
        return self.fields.get(name, "")

    def quote(self, *names: str) -> list[Evidence]:
        return [quote for name in names if self[name] for quote in self.evidence[name]]

    def seconds(self, name: str) -> int:
        return int(self[name]) if re.fullmatch(r"[0-9]{1,18}", self[name]) else 0


def parse_channels(output: Output) -> Fact[list[Channel]]:
    """From the vertical form of SHOW REPLICA STATUS."""
    channels: list[Channel] = []
    for line in filter(str.strip, lines_of(output.seen)):
        name, colon, value = line.partition(":")
        if line.startswith("***"):
            channels.append(Channel({}, {}))
        elif colon and channels:
            name = name.strip().replace("Master", "Source").replace("Slave", "Replica")
            channels[-1].fields[name], channels[-1].evidence[name] = value.strip(), output.quote(line)
        else:
            output.mark_unparsed(line)
    return Fact(channels, [output])


def parse_tables_in_use(output: Output) -> dict[str, tuple[Evidence, ...]]:
    """Those that were in use at every look."""
    tables: dict[str, list[str]] = {}
    for line in output.seen_lines():
        if len(cells := line.split("\t")) == 4:
            tables.setdefault(f"{cells[0]}.{cells[1]}", []).append(line)
        else:
            output.mark_unparsed(line)
    return {name: output.quote(lines[0]) for name, lines in tables.items() if len(lines) >= _LOOKS}

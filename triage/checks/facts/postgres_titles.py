"""Who is connected to PostgreSQL, from the titles of its processes. They can be read when it lets nobody in."""

from collections.abc import Iterable

from triage.checks.facts.processes import Process
from triage.core.regex import Regex
from triage.core.values import value_class

_TITLE = Regex(
    r"postgres: (?:\S+: )?(?P<role>\S++) (?P<database>\S++) (?P<host>\[local\]|[^\s(]++(?=\())"
    r"(?:\(\d++\))? (?P<state>.+)"
)


@value_class
class Client:
    who: str
    process: Process
    state: str


def clients_in(processes: Iterable[Process]) -> list[Client]:
    clients = []
    for process in processes:
        if (title := _TITLE.match(process.command)) and title["role"] != "walsender":
            host = "the local socket" if title["host"] == "[local]" else title["host"]
            who = f"{title['role']} from {host} to {title['database']} ({title['state']})"
            clients.append(Client(who, process, title["state"].strip()))
    return clients

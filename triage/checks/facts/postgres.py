"""Each running PostgreSQL cluster, and how it is asked a fixed query: as its owner, over its socket."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from triage.checks.engine import Case, Fact, Output, Reading, command, gather, read, together, unless_incomplete
from triage.checks.facts.files import stat_files
from triage.checks.facts.permissions import account_named
from triage.checks.facts.postgres_rows import Server
from triage.checks.facts.processes import Process
from triage.checks.facts.rows import Row, parse_rows
from triage.checks.facts.services import Service, running
from triage.core.gate.queries import query
from triage.core.regex import Regex
from triage.core.values import value_class

R = TypeVar("R", bound=Row)

_SOCKET = Regex(r"(?<!\S)(?P<folder>/\S*)/\.s\.PGSQL\.(?P<port>\d{1,5})$", re.MULTILINE)
# A timeout that is given at login overrides one so short that no statement could change it.
_LIMITS = ("PGCONNECT_TIMEOUT=3", "PGOPTIONS=-cstatement_timeout=5000")
_PATIENCE = 10
_DEBIANS_SERVER = Regex(r"(/usr/lib/postgresql/[0-9]{1,3}/bin)/postgres ")
_DATABASE_IS_SHUT = Regex(r'database "postgres" (?:does not exist|is not currently accepting)')


@value_class
class Cluster:
    name: str  # its service's, and its port if the service has several
    service: Service
    processes: Sequence[Process]
    owner: str
    as_owner: Sequence[str]  # the words before a command
    login: Sequence[str]  # psql's options
    database: str = "postgres"
    own_psql: str = ""  # the one beside the server. Debian's `psql` is a Perl script that costs twice what a query does

    def command_for(self, kind: type[Row], database: str = "", psql: str = "") -> str:
        asked = ("-d", database or self.database, "-c", query(kind.QUERY))
        return command(*self.as_owner, "env", *_LIMITS, psql or "psql", "-XwAtq", *self.login, *asked)

    def ask(self, kind: type[R], database: str = "") -> Reading[Fact[list[R]]]:
        about = f"{kind.QUERY} of {self.name}" + (f", in {database}" if database else "")
        output = yield from read(self.command_for(kind, database, self.own_psql), about=about, timeout=_PATIENCE)
        if self.own_psql and output.missing:  # an upgrade has removed it
            return (yield from replace(self, own_psql="").ask(kind, database))
        if not output.ok:
            output.mark_unanswered(why=f"failed ({complaint_of(output)})")
        return parse_rows(output, kind)


@value_class
class Greeting:
    """What came of the first query."""

    cluster: Cluster
    server: Server | None
    output: Output

    def admit_gap(self, case: Case) -> None:
        about, owner, output = f"the inside of {self.cluster.name}", self.cluster.owner, self.output
        output.accounted_for = True
        if output.missing:
            case.unchecked(about, "psql or setpriv is not installed. Install postgresql-client and util-linux.")
        elif output.refused or output.timed_out or output.ok:
            case.unchecked(about, output)
        elif re.search("password|authentication|pg_hba|role ", output.stderr):
            grant = f"Let {owner} in with no password, as by `local all {owner} peer` in pg_hba.conf."
            case.unchecked(about, f"psql said: {complaint_of(output)}. {grant}")
        else:
            case.unchecked(about, f"psql said: {complaint_of(output)}. Run again once it takes connections.")


def complaint_of(output: Output) -> str:
    first = output.stderr.strip().partition("\n")[0]
    return " ".join(first.rpartition(" failed: ")[2].split())[:200] or "no answer"


def greetings(case: Case, subject: str = "") -> Reading[list[Greeting]]:
    """For each cluster whose service has the subject in its name. One that cannot be asked at all is a gap."""
    found = [service for service in (yield from running("postgres")) if subject in service.name]
    clusters = yield from together(unless_incomplete(_clusters_of(case, service)) for service in found)
    return (yield from together(_greet(cluster) for own in clusters for cluster in own or ()))


def _greet(cluster: Cluster) -> Reading[Greeting]:
    answer = yield from cluster.ask(Server)
    (output,) = answer.sources
    if cluster.database == "postgres" and _DATABASE_IS_SHUT.search(output.stderr):
        output.accounted_for = True
        return (yield from _greet(replace(cluster, database="template1")))
    # Only now, since the checks of a fix need plain `psql` to work.
    if not cluster.service.container and (server := _DEBIANS_SERVER.match(cluster.service.main.command)):
        cluster = replace(cluster, own_psql=f"{server[1]}/psql")
    return Greeting(cluster, next(iter(answer.seen), None), output)


def _clusters_of(case: Case, service: Service) -> Reading[list[Cluster]]:
    about = f"the inside of {service.name}"
    if service.container:
        clusters = yield from _in_container(service)
    elif case.identity.root or case.identity.user == service.main.user:
        clusters = yield from _on_the_host(service, case.identity.user)
    else:  # to try would only leave a failed login in its log
        case.unchecked(about, f"only {service.main.user} may ask it; run with --sudo, or log in as that user.")
        return []
    if not clusters:
        case.unchecked(about, "no Unix socket of it was found. Triage needs one: see unix_socket_directories.")
    return clusters


def _on_the_host(service: Service, user: str) -> Reading[list[Cluster]]:
    table = {process.pid: process for process in service.processes}
    sockets: dict[int, re.Match[str]] = {}
    for listener in service.listeners:
        if socket := _SOCKET.match(listener.host):
            sockets.setdefault(next(pid for pid in listener.pids if pid in table), socket)
    accounts = yield from together(account_named(table[pid].user) for pid in sockets)
    clusters = []
    for (pid, socket), account in zip(sockets.items(), accounts, strict=True):
        owner = table[pid].user
        group = account.groups[0] if account else owner
        become = ("setpriv", "--reuid", owner, "--regid", group, "--clear-groups", "--reset-env")
        name = f"{service.name}:{socket['port']}" if len(sockets) > 1 else service.name
        family = [process for process in service.processes if pid in (process.pid, process.parent)]
        login = ("-h", socket["folder"], "-p", socket["port"])
        clusters.append(Cluster(name, service, family, owner, () if user == owner else become, login))
    return clusters


def _in_container(service: Service) -> Reading[list[Cluster]]:
    """The host sees neither its sockets nor the names of its users. Its image may give the superuser any name."""
    listing, named = yield from service.there(
        gather(read("grep -F .s.PGSQL. /proc/net/unix"), read("printenv POSTGRES_USER"))
    )
    own = "\n".join(listener.host for listener in service.listeners)
    if not (socket := _SOCKET.search(own) or _SOCKET.search(listing.stdout)):
        return []
    if not (file := (yield from service.there(stat_files([socket[0]]))).get(socket[0])):
        return []
    enter = (service.engine, "exec", "-u", file.owner, service.container)
    login = ("-h", socket["folder"], "-p", socket["port"], "-U", named.stdout.strip() or file.owner)
    return [Cluster(service.name, service, service.processes, file.owner, enter, login)]

"""Asks each of nginx's sites for /, and hands what is wrong to the rules for upstreams, folders and errors."""

from dataclasses import replace

from triage.checks.engine import Case, Check, Fact, Reading, gather, read_all, separately, unless_incomplete
from triage.checks.facts.nginx import Config, configuration
from triage.checks.facts.nginx_log import recent_errors
from triage.checks.facts.permissions import Account, account_named
from triage.checks.facts.processes import processes
from triage.checks.facts.sockets import listeners
from triage.checks.repairs.stateful import restartable_units
from triage.checks.rules.web.asking import ask_sites, ask_upstreams
from triage.checks.rules.web.denials import report_denials
from triage.checks.rules.web.errors import report_error
from triage.checks.rules.web.folders import report_folders
from triage.checks.rules.web.remote import look_up_names
from triage.checks.rules.web.server import Server
from triage.checks.rules.web.unloaded import report_closed_ports, report_missed_sites
from triage.checks.rules.web.upstreams import report_upstreams


def examine(case: Case) -> Reading[None]:
    if not (server := (yield from _running_server(case))):
        return
    yield from look_up_names(server)
    yield from _observe(server)
    by_upstreams, by_folders = yield from gather(report_upstreams(server), report_folders(server))
    explained = by_upstreams | by_folders
    answered = (site for site in server.sites if site.request in server.answers and site.block not in explained)
    errors = [report_error(server, site, server.answers[site.request]) for site in answered]
    yield from separately([*errors, report_denials(server), report_closed_ports(server), report_missed_sites(server)])


def _running_server(case: Case) -> Reading[Server | None]:
    config, listening, (pids, pid_file) = yield from gather(
        configuration(case.identity.root), listeners(), read_all("pidof nginx", "cat /run/nginx.pid")
    )
    is_listening = any(listener.process == "nginx" for listener in listening.seen)
    if not is_listening and set(pid_file.stdout.split()).isdisjoint(pids.stdout.split()):
        for source in config.sources:
            source.accounted_for = True
        case.not_applicable("web sites", "nginx is not running")
    elif config.seen:
        return Server(case, Fact(config.seen, config.sources), listening)
    elif config.is_whole:
        case.unchecked("web sites", "nginx runs, with no configuration at /etc/nginx/nginx.conf. Look at it yourself.")
    return None


def _observe(server: Server) -> Reading[None]:
    """The log is read last, so that it holds what nginx made of these requests."""
    yield from gather(ask_sites(server), ask_upstreams(server))
    config = server.config.seen
    server.worker, server.log = yield from gather(unless_incomplete(_worker(config)), recent_errors(config))
    if server.uses:
        table = yield from processes()
        server.processes, server.restartable = table.seen, restartable_units(table)


def _worker(config: Config) -> Reading[Account | None]:
    """`user` may name a group too, which takes the place of the account's own."""
    account, line = (yield from account_named(config.user)), config.top.inherited("user")
    if account and line and len(line.words) > 1:
        return replace(account, groups=(line.words[1], *account.groups[1:]))
    return account


CHECK = Check(
    "web sites",
    examine,
    r"\b(?:40[34]|50[0234])\b|gateway|forbidden|not found|"
    r"nginx|site|web|page|http|proxy|\bapi\b|upload|download|image|css",
)

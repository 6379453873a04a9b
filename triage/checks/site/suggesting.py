"""A starting set of checks, from what runs on a machine now. Each is tried before it is offered."""

import json
import math
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import count

from triage.checks.engine import Case, Reading, command, gather, together, unless_incomplete
from triage.checks.facts.addresses import dialled, is_loopback, is_own
from triage.checks.facts.job_work import work_of
from triage.checks.facts.jobs import Task, all_tasks
from triage.checks.facts.log_stamps import Now, target_time
from triage.checks.facts.services import Service, services
from triage.checks.facts.sites import Site
from triage.checks.facts.sockets import Listener, listeners
from triage.checks.facts.unit_states import listed_units
from triage.checks.facts.web_servers import web_servers
from triage.checks.site.entry import LONGEST_NAME, SiteCheck
from triage.checks.site.loading import BadField, checked
from triage.checks.site.trial import Failed, in_a_sentence, tried
from triage.core.gate import Catalog
from triage.core.redaction import MARKER
from triage.core.text import one_line

MOST_OF_A_KIND = 50
_FIRST_PASSING_PORT = 32768  # from here up, the kernel picks a port afresh at each start
_FORWARDED_BY_SSHD = range(6010, 6100)  # for X11, while someone is logged in
_RELIED_ON = ("ssh.service", "sshd.service", "cron.service", "crond.service")

Entry = dict[str, str | int]  # as it is written in config.toml
Choices = list[Entry]  # ways to check one thing, the best first


@dataclass
class Suggestions:
    entries: list[Entry] = field(default_factory=list)
    failing: list[str] = field(default_factory=list)  # why each was left out
    already_there: int = 0


def suggested(case: Case, host: str, existing: Sequence[SiteCheck], catalog: Catalog) -> Reading[Suggestions]:
    kinds = yield from together(map(unless_incomplete, (_sites(case), _units(case), _ports(), _outputs_of_jobs())))
    covered = {(check.kind, check.subject) for check in existing if check.applies_to([host])}
    suggestions, trials = Suggestions(), []
    for candidates in filter(None, kinds):
        if len(candidates) > MOST_OF_A_KIND:
            case.unchecked("some of what runs", f"Only {MOST_OF_A_KIND} checks of each kind are suggested.")
        for choices in candidates[:MOST_OF_A_KIND]:
            valid = list(_valid(choices, catalog))
            subjects = {(check.kind, check.subject) for _, check in valid}
            if subjects & covered:
                suggestions.already_there += 1
            elif valid:
                trials.append(_first_that_passes(valid, case, suggestions.failing))
    taken = {check.name.casefold() for check in existing}
    for entry in filter(None, (yield from together(trials))):
        name = _free_name(f"{host[:40]}-{entry.pop('name')}"[: LONGEST_NAME - 10].strip(), taken)
        suggestions.entries.append({"name": name, "hosts": host, **entry})
    return suggestions


def as_toml(entries: Sequence[Entry]) -> str:
    """Every value is printable, and TOML writes such a string as JSON does."""
    tables = (
        "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in entry.items())
        for entry in entries
    )
    return "".join(f"\n[[checks]]\n{table}" for table in tables)


def _valid(choices: Choices, catalog: Catalog) -> Iterator[tuple[Entry, SiteCheck]]:
    """Those that config.toml would take. Their text is the target's."""
    for entry in choices:
        if not all(one_line(text) == text and MARKER not in text for text in map(str, entry.values())):
            continue
        try:
            yield entry, checked({**entry, "name": str(entry["name"])[:LONGEST_NAME]}, lambda: catalog)
        except BadField:
            continue


def _first_that_passes(
    choices: Sequence[tuple[Entry, SiteCheck]], case: Case, failing: list[str]
) -> Reading[Entry | None]:
    for entry, check in choices:
        if not (result := (yield from tried(check))):
            return entry
    if isinstance(result, Failed):
        failing.append(in_a_sentence(result))
    elif result:
        case.unchecked(check.name, result.why)
    return None


def _free_name(wanted: str, taken: set[str]) -> str:
    names = (wanted if number == 1 else f"{wanted}-{number}" for number in count(1))
    name = next(name for name in names if name.casefold() not in taken)
    taken.add(name.casefold())
    return name


def _sites(case: Case) -> Reading[list[Choices]]:
    sites = (site for server in (yield from web_servers(case)) for site in server.sites if site.speaks_http)
    own = (site for site in sites if is_own(dialled(site.host), case.identity.addresses))
    first_of_each = {site.subject: site for site in reversed(list(own))}
    return [_ways_to_ask(site) for site in reversed(first_of_each.values())]


def _ways_to_ask(site: Site) -> Choices:
    """A name that leads to a balancer, or nowhere, is pinned to this machine."""
    request, address = site.request, dialled(site.host)
    name = f"site-{site.name or 'default'}-{site.port}"
    if not site.name:
        return [{"name": name, "url": request.url}]
    options = ["-fsSk" if site.tls else "-fsS", "-m", 10, "-o", "/dev/null", "-w", "status %{http_code}\\n"]
    pinned = command("curl", *options, "--resolve", f"{site.name}:{site.port}:{address}", request.url)
    return [{"name": name, "url": request.url}, {"name": name, "command": pinned}]


def _units(case: Case) -> Reading[list[Choices]]:
    """What the machine is for, and the timers that were written for it."""
    running, listing, tasks = yield from gather(services(), listed_units(), all_tasks())
    if not (source := listing.sources[0]).ok:
        case.unchecked("services", source, package="systemd")
    own = (*(service.unit or service.name for service in running.seen if not service.is_base), *_RELIED_ON)
    states = (listing.seen.get(unit) for unit in own)
    # What is still starting is a job at work, and the instance of a socket lasts for one connection.
    steady = {state.name for state in states if state and state.sub == "running" and not _is_passing(state.name)}
    units = sorted(steady | {task.timer for task in tasks if task.timer in listing.seen})
    return [[{"name": unit.removesuffix(".service"), "unit": unit}] for unit in units]


def _is_passing(unit: str) -> bool:
    instance = unit.removesuffix(".service").partition("@")[2]
    return unit.startswith("run-") or (instance[:1].isdigit() and instance.count("-") >= 2)


def _ports() -> Reading[list[Choices]]:
    sockets, running = yield from gather(listeners(), services())
    owners = {listener: service for service in running.seen for listener in service.listeners}
    lasting = {listener.port: listener for listener in sockets.seen if _lasts(listener, owners.get(listener))}
    return [
        [{"name": f"{listener.process or 'port'}-{port}", "port": port}] for port, listener in sorted(lasting.items())
    ]


def _lasts(listener: Listener, owner: Service | None) -> bool:
    if listener.kind != "tcp":
        return False
    if listener.process.startswith("sshd"):
        return listener.port not in _FORWARDED_BY_SSHD
    if owner is None:
        return listener.port < _FIRST_PASSING_PORT
    is_chosen = listener.port < _FIRST_PASSING_PORT or str(listener.port) in owner.main.command
    return is_chosen and not (owner.is_base and is_loopback(listener.host))


def _outputs_of_jobs() -> Reading[list[Choices]]:
    tasks, now = yield from gather(all_tasks(), target_time())
    own = [task for task in tasks if task.place and not task.is_off and math.isfinite(task.period)]
    if now is None:
        return []
    found = yield from together(unless_incomplete(_output_of(task, now)) for task in own[:MOST_OF_A_KIND])
    return [[entry] for entry in {entry["file"]: entry for entry in found if entry}.values()]


def _output_of(task: Task, now: Now) -> Reading[Entry | None]:
    work = yield from work_of(task, now)
    if not work.products:
        return None
    newest = work.products[0]
    patterns = (pattern for target in work.targets for pattern in (target, f"{target}/*"))
    if not (pattern := next((pattern for pattern in patterns if fnmatchcase(newest.path, pattern)), None)):
        return None
    name = re.sub(r"[-_.]?\*", "", posixpath.basename(pattern.removesuffix("/*"))).strip("-_.")
    entry: Entry = {"name": name or "output", "file": pattern, "newer_than": f"{math.ceil(task.patience / 3600)}h"}
    return entry | {"larger_than": 0} if newest.size else entry

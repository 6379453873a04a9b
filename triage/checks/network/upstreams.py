"""Follows a 502 or 504 to the upstream behind it."""

import re
from dataclasses import replace

from triage.checks.base import is_missing
from triage.checks.network import access, backends
from triage.checks.network.backends import Upstream, is_own
from triage.checks.network.hosts import parse_hosts
from triage.checks.network.routes import address_of, no_way_to
from triage.checks.network.scene import Scene
from triage.checks.network.sites import RELOAD
from triage.checks.network.sockets import Answer, Listener, unit_of
from triage.checks.network.trace import Trace
from triage.checks.reading import Reading, read
from triage.checks.services.cause import Step, cite, cite_matching, command, is_plain, paths_in, run, siblings, text_of
from triage.checks.services.systemd import files_of, journal_of, parse_journal, setting, show
from triage.core.models import EditStep, Verification

_PATIENCE = 7
_DEFAULT_TIMEOUT = 60


def traced(scene: Scene, upstream: Upstream, direct: Answer | None) -> Reading[Trace | None]:
    """`direct` is what the upstream itself said to a request, if one could be sent."""
    if not is_own(scene, upstream.host):
        return (yield from _elsewhere(scene, upstream))
    taking = (it for it in scene.listeners if it.kind != "udp" and it.takes(upstream.host, upstream.port))
    listener = next(taking, None)
    if not upstream.port:
        return (yield from _socket(scene, upstream, listener))
    if listener:
        return (yield from _serving(scene, upstream, listener, direct))
    direct = direct or (yield from upstream.request.send())  # a container's port may be forwarded with no listener
    if not direct.refused and not is_missing(direct.read):
        return None
    return (yield from backends.absent(scene, upstream)).citing(*direct.evidence)


def _failing(scene: Scene, upstream: Upstream) -> Answer | None:
    answer = scene.answers.get(upstream.site)
    return answer if answer and upstream.at_front and (answer.status >= 500 or answer.timed_out) else None


def _elsewhere(scene: Scene, upstream: Upstream) -> Reading[Trace | None]:
    """Another host is never sent anything, so the log and the routes must tell."""
    where, address = upstream.directive.where, upstream.host
    file = None if address_of(address) else (yield from text_of("/etc/hosts"))
    entry = next((it for it in parse_hosts(file) if upstream.host.lower() in it.names), None) if file else None
    address = entry.address if entry else address
    local = [it for it in scene.listeners if it.kind == "tcp" and it.port == upstream.port and it.process != "nginx"]
    if is_own(scene, address) and (not local or any(it.takes(address, upstream.port) for it in local)):
        return (yield from traced(scene, replace(upstream, host=address), None))
    seen = re.escape(address) if address_of(address) else r"[^\"/]+"
    complaints = scene.logged(rf'(?:failed|timed out) \(.*upstream: "\w+://\[?{seen}\]?:{upstream.port}\b')
    blocked = yield from no_way_to(address)
    if not (
        blocked or is_own(scene, address) or (_failing(scene, upstream) and (complaints or _alone(scene, upstream)))
    ):
        return None
    proof = (*blocked, *(complaints[0].evidence if complaints else ()))
    advice = (
        f"Check that {upstream.place} is the right address, that its service runs, and the route and firewall to it."
    )
    trace = Trace(
        f"{where} passes to {upstream.place}, which {'cannot be reached' if blocked else 'fails'}", proof, advice
    )
    served_here = local[0] if local and (blocked or is_own(scene, address)) else None
    if file and entry:
        summary = f"{trace.summary}; /etc/hosts line {entry.number} maps {upstream.host} to {address}"
        trace = replace(trace, summary=summary).citing(*file.cite(entry.number))
        if served_here and len(entry.names) <= 2:
            right = served_here.dialled.strip("[]")
            check = Verification(command=command("getent", "-s", "files", "hosts", upstream.host), expect=right)
            action = f"Map {upstream.host} to {right}, where {served_here.process or 'a program'} serves that port"
            return trace.mended(action, file.substitute(entry.number, address, right), *RELOAD, verify=check)
    elif served_here:
        trace = replace(trace, summary=f"{trace.summary}, while this machine serves {served_here.place}")
        return (yield from upstream.pointed_at(trace.citing(*served_here.evidence), served_here.place))
    return trace


def _alone(scene: Scene, upstream: Upstream) -> bool:
    return sum(it.passed is upstream.passed for it in backends.upstreams_of(scene.config, upstream.site)) == 1


def _socket(scene: Scene, upstream: Upstream, listener: Listener | None) -> Reading[Trace | None]:
    way = yield from access.walk(upstream.host)
    real = way.nodes[-1].path if way.whole else upstream.host
    # /var/run is a link to /run, and a program may have bound either name.
    names = {real, f"/var{real}", upstream.host.removeprefix("/var")}
    listener = listener or next((it for it in scene.listeners if it.host in names), None)
    if listener and way.missing and (units := (yield from show((yield from unit_of(listener))))):
        trace = Trace(f"the socket {upstream.host} was deleted while {units[0].name} listens on it", way.evidence)
        check = Verification(command=command("test", "-S", upstream.host))
        return trace.citing(*listener.evidence).mended(f"Restart {units[0].name}", *units[0].restart(), verify=check)
    refused = scene.logged(rf"unix:{re.escape(upstream.host)} failed \(111")
    if not listener and (way.missing or (way.whole and (refused or _failing(scene, upstream)))):
        return (yield from backends.absent(scene, upstream)).citing(*way.evidence)
    if not listener:
        return None
    if scene.worker and (barriers := (yield from access.confirmed(way, scene.worker, "w"))):
        return (yield from _shut_out(listener, barriers))
    return (yield from _serving(scene, upstream, listener, None))


def _shut_out(listener: Listener, barriers: list[access.Barrier]) -> Reading[Trace]:
    """A socket is made anew at each start, so the setting that shapes it is changed too, where there is one."""
    last, group = barriers[-1], barriers[-1].account.groups[0]
    owners = yield from read(command("grep", "-ls", f"^ListenStream={listener.host}") + " /etc/systemd/system/*.socket")
    name = "".join(owners.stdout.split()[:1]).rpartition("/")[2] or (yield from unit_of(listener))
    units = yield from show(name)
    files = (yield from files_of(units[0])) if units else []
    lasting: list[Step | None] = []
    if last.node.mode[0] == "s" and name.endswith(".socket"):
        path = f"/etc/systemd/system/{name}.d/web-server.conf"
        text = f"[Socket]\nSocketGroup={group}\nSocketMode=0660\n"
        lasting += [run("mkdir", "-p", path.rpartition("/")[0]), EditStep(path=path, old="", new=text)]
    elif last.node.mode[0] == "s" and last.node.group == group and (mask := setting(files, "UMask")):
        lasting.append(mask[0].rewrite({mask[1]: "UMask=0007"}))
    if barriers[0].rights == "x" and (mode := setting(files, "RuntimeDirectoryMode")):
        digit = -2 if barriers[0].node.class_of(last.account) == "g" else -1
        line = list(mode[0].line(mode[1]).rstrip())
        line[digit] = str(int(line[digit]) | 1)
        lasting.append(mode[0].rewrite({mode[1]: "".join(line)}))
    lasting = [it for it in lasting if it]
    steps = [step for it in barriers for step in it.lifted(public=False)]
    trace = Trace(
        f"{' and '.join(map(str, barriers))}, so it cannot use the socket {listener.host} of {name or 'the backend'}",
        tuple(it for barrier in barriers for it in barrier.node.evidence),
        f"Have it create its socket with the group {group} and mode 0660, or a restart brings this back.",
    )
    reload = [run("systemctl", "daemon-reload")] * bool(lasting)
    return trace.mended(
        f"Let {last.account.name} use {listener.host}", *steps, *lasting, *reload, verify=last.is_changed
    )


def _serving(scene: Scene, upstream: Upstream, listener: Listener, direct: Answer | None) -> Reading[Trace | None]:
    failing = _failing(scene, upstream)
    late = scene.logged(
        rf"upstream timed out.*{re.escape(listener.host if not listener.port else f':{upstream.port}/')}"
    )
    if not (failing or late or (direct and not direct.status and not is_missing(direct.read))):
        return None
    if not direct and upstream.port and upstream.passed.name == "proxy_pass":
        direct = yield from upstream.request.send()
    unit = yield from unit_of(listener)
    name = f"{unit or listener.process or 'the backend'} on {upstream.place}"
    states = yield from read(
        command("grep", "-sH", "^State:", *(f"/proc/{it}/status" for it in listener.pids[:20] or [0]))
    )
    if frozen := re.findall(r"^/proc/(\d+)/status:State:\s+T", states.stdout, re.MULTILINE):
        trace = Trace(
            f"{name} is suspended by a stop signal (process {', '.join(frozen)})", cite_matching(states, r"\sT ")
        )
        trace = replace(trace, caused_by=(f"process.stopped:{unit or listener.process}",))
        check = Verification(command=f"grep -E '^State:.[RS]' /proc/{frozen[0]}/status")
        return trace.mended(f"Let {name} continue", run("kill", "-CONT", *frozen), verify=check)
    if direct and direct.timed_out and not direct.connected and not upstream.request.tls:
        trace = Trace(
            f"{name} listens, but no connection to it completes", direct.evidence, "Look at the firewall and its queue."
        )
        return replace(trace, caused_by=(f"firewall.blocked:{upstream.port}",))
    request, asked = (upstream.request, direct) if direct else (upstream.site.request, failing)
    if asked and asked.timed_out:
        asked = yield from request.send(_PATIENCE)
    if (
        asked
        and (asked.timed_out or (not direct and asked.status == 504))
        and (failing or late or scene.case.suspected)
    ):
        trace = Trace(f"{name} is hung: it accepts connections and does not answer in time", asked.evidence)
        trace = replace(trace, advice=f"See what {name} waits for, then restart it.")
        restart = [step for it in (yield from show(unit)) if not listener.is_infrastructure for step in it.restart()]
        return trace.mended(f"Restart {unit}", *restart, verify=request.answers_below(500))
    if not (asked and direct):
        return None
    # The log outlives a fix, so it counts only where no request can show the same, and only while the limit is short.
    only_logged = late and not upstream.at_front
    if asked.status and (only_logged or (failing and failing.status == 504)):
        return (yield from _impatient(upstream, name, asked))
    if upstream.request.tls and not asked.status and (yield from replace(request, tls=False).send()).status:
        trace = Trace(f"{upstream.passed.where} speaks https to {name}, which speaks plain http", asked.evidence)
        edit = yield from upstream.passed.changed("https://", "http://")
        return trace.mended(f"Use http:// in {upstream.passed.where}", edit, *RELOAD)
    return (yield from _erring(name, unit, asked)) if failing and not 0 < asked.status < 500 else None


def _impatient(upstream: Upstream, name: str, direct: Answer) -> Reading[Trace | None]:
    limit = upstream.passed.parent.inherited("proxy_read_timeout") if upstream.passed.parent else None
    found = re.fullmatch(r"(\d{1,6})(ms|s?)", limit.value) if limit else None
    if not (limit and found) or int(found[1]) / (1000 if found[2] == "ms" else 1) > max(direct.seconds, 2):
        return None
    summary = f"{limit.where} sets proxy_read_timeout to {limit.value}, less than {name} needs"
    edit = yield from limit.changed(limit.value, f"{_DEFAULT_TIMEOUT}s")
    check = Verification(command=command("grep", "proxy_read_timeout", limit.path), expect=f"{_DEFAULT_TIMEOUT}s")
    trace = Trace(summary, (*limit.evidence, *direct.evidence))
    return trace.mended(f"Raise it to nginx's default of {_DEFAULT_TIMEOUT} s", edit, *RELOAD, verify=check)


def _erring(name: str, unit_name: str, direct: Answer) -> Reading[Trace]:
    """The application itself fails, and its journal may name the file."""
    how = f"answers {direct.status} itself" if direct.status else "closes the connection without an HTTP answer"
    trace = Trace(f"{name} {how}", direct.evidence, f"Read the log of {name}; nginx only passes its failure on.")
    trace = replace(trace, caused_by=(f"unit.ailing:{unit_name}",))
    for unit in (yield from show(unit_name)):
        journal = yield from journal_of(unit)
        errors = [
            it.text for it in parse_journal(journal)[-40:] if re.search(r"(?i)error|denied|no such|exception", it.text)
        ]
        if not errors:
            break
        said = next((it for it in reversed(errors) if re.search("Permission denied|No such file", it)), errors[-1])
        trace = replace(trace, summary=f'{trace.summary}, and logs "{said[:200]}"').citing(*cite(journal, said))
        path = "".join(list(paths_in(said))[-1:])
        user = yield from access.account(unit.user)
        if not (user and is_plain(path)):
            break
        if "No such file" in said and (copy := (yield from siblings(path))[1]):
            return trace.mended(f"Put {path} back from {copy}", run("cp", "-an", copy, path))
        if "Permission denied" in said and (unit.stem in path or user.name in path):
            way = yield from access.walk(path)
            way = (yield from access.walk(path.rpartition("/")[0])) if way.missing else way
            for rights in ("wx",) if way.whole and way.nodes[-1].mode[0] == "d" else ("r", "w"):
                if barriers := (yield from access.confirmed(way, user, rights)):
                    trace = replace(trace, summary=f"{trace.summary}; {barriers[-1]}").citing(
                        *barriers[-1].node.evidence
                    )
                    steps = (step for it in barriers for step in it.lifted(public=False))
                    return trace.mended(f"Give {user.name} access to {barriers[-1].node.path}", *steps)
    return trace

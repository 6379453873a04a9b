"""Evidence that what brought a service down has passed. Without it, a bare start would only fail again."""

import posixpath
import re

from triage.checks.engine import Cause, Reading, command, read
from triage.checks.facts.files import stat_files
from triage.checks.facts.paths import is_shared, paths_in
from triage.checks.facts.routes import default_routes
from triage.checks.facts.sockets import listeners
from triage.checks.facts.unit_files import sources_of
from triage.checks.repairs.copies import json_error
from triage.checks.rules.services.attempt import Attempt
from triage.checks.rules.services.obstacles import is_its_output

_REFUSED = re.compile(r"(?i)connection refused|ECONNREFUSED|(?:could not|couldn't|cannot|failed to|unable to) connect")
_LOCAL_SERVER = re.compile(r"(?i)\b(localhost|127\.0\.0\.1)\b(?:[\s\"'),:=]|port){1,12}(\d{2,5})\b")
_UNRESOLVED = re.compile(
    r"(?i)(?:resolve host(?:name)?:?|translate host name|\blookup|ENOTFOUND|EAI_AGAIN|UnknownHostException:"
    r"|host not found in upstream) \"?([a-z][a-z0-9.-]{0,250}[a-z0-9])"
)


def _has_stopped_trying(attempt: Attempt) -> bool:
    """A job is left out: nobody asked for it to run now."""
    state = attempt.unit["ActiveState"]
    return (state == "failed" or (state == "inactive" and attempt.crashed)) and not attempt.unit.is_job


def _worth_a_start(attempt: Attempt, cause: Cause) -> Cause:
    return cause.mended(f"Start {attempt.unit.name}")


def changed_since(attempt: Attempt) -> Reading[Cause | None]:
    """Somebody has worked on its program, its settings or a path that it was denied."""
    failed_at = max((entry.time for entry in attempt.entries), default=0)
    if not failed_at or not _has_stopped_trying(attempt):
        return None
    sources = yield from sources_of(attempt.unit)
    if any(json_error(file.path, file.content) for file in sources):
        return None
    given = [*(file.path for file in sources), *paths_in(" ".join(attempt.unit.command_lines))]
    paths = [path for path in given if not is_its_output(path)]
    if denied := attempt.said("(?i)permission denied"):
        paths += [near for path in attempt.paths_named_in(denied.entry) for near in (path, posixpath.dirname(path))]
    if not (paths := [path for path in dict.fromkeys(paths) if not is_shared(path)]):
        return None
    changes = yield from read(command("stat", "-Lc", "%Z %n", *paths))
    for change in re.finditer(r"^(\d{1,12}) (/.*)", changes.seen, re.MULTILINE):
        if int(change[1]) > failed_at:
            return _worth_a_start(attempt, Cause(f"{change[2]} has changed since it failed", changes.quote(change[0])))
    return None


def reachable_again(attempt: Attempt) -> Reading[Cause | None]:
    for entry in attempt.own_words[:3] if _has_stopped_trying(attempt) else ():
        cause = None
        if unresolved := _UNRESOLVED.search(entry.text):
            cause = yield from _resolves(unresolved[1])
        elif "network is unreachable" in entry.text.lower():
            cause = yield from _is_routed()
        elif _REFUSED.search(entry.text):
            cause = yield from _listens(entry.text, attempt)
        if cause:
            return _worth_a_start(attempt, cause.citing(*entry.evidence))
    return None


def _resolves(name: str) -> Reading[Cause | None]:
    answer = yield from read(command("getent", "hosts", name), timeout=10)
    return Cause(f"it could not look up {name}, which resolves now", answer.quote(*answer.lines)) if answer.ok else None


def _is_routed() -> Reading[Cause | None]:
    routes = (yield from default_routes()).seen
    return (
        Cause("the network was unreachable, and there is a default route now", routes[0].evidence) if routes else None
    )


def _listens(complaint: str, attempt: Attempt) -> Reading[Cause | None]:
    """If the complaint gives no address, every local server that its settings name must be up."""
    servers = _LOCAL_SERVER.findall(complaint)
    if not servers and not re.search(r"\d\.\d|:\d|port", complaint):
        settings = [*attempt.unit.command_lines, *(file.content for file in (yield from sources_of(attempt.unit)))]
        servers = _LOCAL_SERVER.findall("\n".join(settings))
    sockets = (yield from listeners()).seen if servers else []
    found = [next((one for one in sockets if one.takes(host.lower(), int(port))), None) for host, port in set(servers)]
    up = sorted(filter(None, found), key=lambda listener: listener.port)
    if not up or len(up) < len(found):
        return None
    return Cause(f"it could not connect to {up[0].place}, where a server listens now", up[0].evidence)


def reappeared(attempt: Attempt) -> Reading[Cause | None]:
    """What it missed is back, as after a mount or a restore."""
    for entry in attempt.own_words[:2] if _has_stopped_trying(attempt) else ():
        paths = attempt.paths_named_in(entry)[:1] if re.search("(?i)no such file|ENOENT", entry.text) else []
        # A service may have a /tmp of its own, and a program that exists gives this error for want of its loader.
        for path, file in (yield from stat_files(paths)).items():
            if not re.match("(?:/var)?/tmp/", path) and (file.is_folder or file.is_socket or not file.executable):
                cause = Cause(f"it did not find {path}, which is there now", entry.evidence + file.evidence)
                return _worth_a_start(attempt, cause)
    return None


def interrupted(attempt: Attempt) -> Reading[Cause | None]:
    """It did not fail by itself."""
    yield from ()
    unit = attempt.unit
    if killed := attempt.said(r"Main process exited, code=killed, status=9/KILL", by_systemd=True):
        advice = "Look in the kernel log for an OOM kill. Restart=on-failure would bring it back by itself."
        cause = Cause("its process was killed from outside, with SIGKILL", killed.evidence, advice)
        return _worth_a_start(attempt, cause) if unit["Result"] == "signal" else cause
    crashed = unit.number("NRestarts") or attempt.crashed
    if unit["Result"] == "start-limit-hit" and not crashed and _has_stopped_trying(attempt):
        return _worth_a_start(
            attempt, Cause("it was started too often in a row, and never crashed", unit.quote("Result"))
        )
    return None

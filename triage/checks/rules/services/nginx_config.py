"""Why nginx refuses its configuration."""

import posixpath
import re
from dataclasses import replace

from triage.checks.engine import Cause, Reading, command, first_of, read
from triage.checks.facts.config_tests import NGINX_COMPLAINT, TESTS, Complaint, nginx_complaint, parse_complaints
from triage.checks.facts.files import exists
from triage.checks.facts.nginx import Directive, configuration
from triage.checks.facts.paths import is_plain
from triage.checks.facts.permissions import Way, way_to
from triage.checks.facts.texts import Text, text_of
from triage.checks.repairs import edits
from triage.checks.repairs.absence import lost, unmounted
from triage.checks.repairs.copies import reverted
from triage.checks.repairs.spelling import BACKUP, meant
from triage.checks.rulebook.web import TLS_KEY_MISMATCH
from triage.checks.rules.services.attempt import Attempt
from triage.checks.rules.services.nginx_syntax import slip

_MISSING = re.compile(r'(open\(\)|mkdir\(\)|dlopen\(\)|cannot load [a-z ]+) "([^"]+)".*No such file')
_NAMES_A_FILE = ("include", "ssl_certificate", "ssl_certificate_key", "load_module", "access_log", "error_log", "pid")
_MAY_GUARD = re.compile(r"auth|allow|deny|acl|ssl|tls|secur|restrict|block|params|mime")


def refused(attempt: Attempt) -> Reading[Cause | None]:
    if attempt.unit.stem != "nginx":
        return None
    said = attempt.said(NGINX_COMPLAINT)
    logged = nginx_complaint(said.match[1], said.evidence) if said else None
    if logged and "bind()" in logged.message and "(98:" in logged.message:
        return None  # its port is taken
    if not attempt.root:  # for another user, the test fails on permissions alone
        return (yield from traced(logged)) if logged else None
    test = yield from read(TESTS["nginx"])
    if complaints := parse_complaints("nginx", test):
        return (yield from traced(complaints[0]))
    if logged and logged.path and test.ok:
        cause = Cause("its configuration was broken at the last start, and has been mended since", logged.evidence)
        return cause.mended("Start nginx with the mended configuration")
    return None


def traced(complaint: Complaint) -> Reading[Cause]:
    if key := complaint.mismatched_key:
        summary = f"the key {key} does not match its certificate"
        return Cause(summary, complaint.evidence, TLS_KEY_MISMATCH.advice, caused_by=[TLS_KEY_MISMATCH.on(key)])
    file = (yield from text_of(complaint.path)) if complaint.path else None
    suspects = [_missing_file(complaint), _foreign_address(complaint)]
    if file:
        suspects += [_two_defaults(complaint), _unknown_account(complaint, file)]
    cause = yield from first_of(suspects)
    if file:
        cause = cause or _spare_copy(complaint) or slip(complaint.message, file, complaint.number)
    cause = (cause or _rejected(complaint, file)).citing(*complaint.evidence)
    if file and not cause.fix:
        return (yield from reverted(cause, file, complaint.number)) or cause
    return cause


def _rejected(complaint: Complaint, file: Text | None) -> Cause:
    advice = f"Correct {complaint.where}, and run `{TESTS['nginx']}` before you start or reload nginx."
    evidence = file.quote(complaint.number) if file else ()
    return Cause(f"nginx rejects {complaint.where}: {complaint.message}", evidence, advice)


def _directives(*names: str) -> Reading[list[Directive]]:
    config = (yield from configuration(as_root=True)).seen
    return list(config.top.within(*names)) if config else []


def _unknown_account(complaint: Complaint, file: Text) -> Reading[Cause | None]:
    if not (said := re.match(r'get(pw|gr)nam\("(.+)"\) failed', complaint.message)):
        return None
    name, number = said[2], complaint.number
    accounts = yield from text_of("/etc/passwd" if said[1] == "pw" else "/etc/group")
    cause = Cause(f"{complaint.where} names the account {name}, which does not exist", file.quote(number))
    if right := meant(name, (line.partition(":")[0] for line in accounts.lines)):
        return cause.mended(f"Correct {name} to {right} in {file.path}", edits.substitute(file, number, name, right))
    return cause


def _foreign_address(complaint: Complaint) -> Reading[Cause | None]:
    if not (said := re.match(r"bind\(\) to (\S+):\d+ failed \(99:", complaint.message)):
        return None
    for listen in (yield from _directives("listen")):
        if listen.value.startswith(f"{said[1]}:"):
            summary = f"{listen.where} listens on {said[1]}, which is not an address of this machine"
            return Cause(summary, listen.evidence, "Bring that address back, or listen on one that the machine has.")
    return None


def _missing_file(complaint: Complaint) -> Reading[Cause | None]:
    said = _MISSING.match(complaint.message)
    if not said or not is_plain(said[2]) or not (way := (yield from way_to(said[2]))) or not way.missing:
        return None
    if way.dangling_to:
        return (yield from _dead_link(way))
    path, number = complaint.path, complaint.number
    if not path and (namers := [line for line in (yield from _directives(*_NAMES_A_FILE)) if line.value == way.path]):
        path, number = namers[0].path, namers[0].line.number
    files = [(yield from text_of(path))] if path else []
    is_included = any("include" in file.line(number) for file in files)
    if said[1] in ("open()", "mkdir()") and not is_included:
        return (yield from _missing_folder(way.path, replace(complaint, path=path, number=number).where))
    cause = yield from lost(way, "the file", files, search=False)
    return _without_include(cause, way.path, files[0], number) if is_included and not cause.fix else cause


def _missing_folder(path: str, where: str) -> Reading[Cause]:
    """That of a log, a pid file or a cache."""
    folder = posixpath.dirname(path)
    cause = Cause(f"the folder {folder} does not exist, and {where} puts {path} there")
    return (yield from unmounted(path)) or cause.mended(f"Create {folder}", command("mkdir", "-p", folder))


def _without_include(cause: Cause, path: str, file: Text, number: int) -> Cause:
    stands_alone = re.fullmatch(r"\s*+include [^;*]++;\s*+(?:#.*)?", file.line(number))
    if cause.caused_by or not stands_alone or _MAY_GUARD.search(posixpath.basename(path)):
        return cause
    cause = replace(cause, detail=f"It is named in {file.path} line {number}.")
    return cause.mended(f"Comment out the include of the missing {path}", edits.comment_out(file, number))


def _dead_link(way: Way) -> Reading[Cause]:
    link = way.missing
    cause = yield from lost(way, "the file", [], search=False)
    if cause.caused_by or not re.match(r"/etc/nginx/(?:\w+-enabled|conf\.d)/", link):
        return cause
    available = link.replace("-enabled/", "-available/")
    if available != link and (yield from exists(available)):
        return cause.mended(f"Point {link} at {available}", command("ln", "-sfn", available, link))
    return cause if cause.fix else cause.mended(f"Remove the dead link {link}", command("rm", link))


def _spare_copy(complaint: Complaint) -> Cause | None:
    return _set_aside(complaint.path) if "duplicate" in complaint.message else None


def _set_aside(path: str) -> Cause | None:
    if not re.search(rf"{BACKUP}$", path):
        return None
    cause = Cause(f"{path} is a spare copy that nginx loads beside the original, so it defines a duplicate")
    aside = f"/etc/nginx/{posixpath.basename(path)}"
    return cause.mended(f"Move {path} to where nginx does not load it", command("mv", "-n", path, aside))


def _two_defaults(complaint: Complaint) -> Reading[Cause | None]:
    if not (said := re.match(r"a duplicate default server for \S*:(\d+)", complaint.message)):
        return None
    port = said[1]
    listens = yield from _directives("listen")
    claims = [line for line in listens if "default_server" in line.words and line.value.rpartition(":")[2] == port]
    paths = list(dict.fromkeys(claim.path for claim in claims))
    if copy := next(filter(None, map(_set_aside, paths)), None):
        return copy
    if complaint.path not in paths:
        return None
    summary = f"there is a duplicate default_server for port {port}, in {' and '.join(paths)}"
    evidence = [quote for claim in claims for quote in claim.evidence]
    cause = Cause(summary, evidence, "Keep default_server on one server for each port.")
    return (yield from _without_newer_default(cause, claims, paths)) if len(paths) == 2 else cause


def _without_newer_default(cause: Cause, claims: list[Directive], paths: list[str]) -> Reading[Cause]:
    """nginx blames whichever it loads last. The one that came last to the machine broke what worked."""
    newest_first = yield from read(command("ls", "-1td", *paths))
    if sorted(newest_first.lines) != sorted(paths):
        return cause
    file = yield from text_of(newest_first.lines[0])
    numbers = [claim.line.number for claim in claims if claim.path == file.path]
    changes = {number: re.sub(r"\sdefault_server", "", file.line(number)) for number in numbers}
    return cause.mended(f"Take default_server out of {file.path}, the newer file", edits.rewrite(file, changes))

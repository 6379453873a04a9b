"""Why nginx refuses its configuration."""

import posixpath
import re

from triage.checks.engine import Cause, Reading, command, first_of, read
from triage.checks.facts.config_tests import Complaint
from triage.checks.facts.directives import Directive
from triage.checks.facts.files import exists
from triage.checks.facts.nginx import configuration
from triage.checks.facts.paths import BACKUP, is_plain
from triage.checks.facts.permissions import Way, account_names, way_to
from triage.checks.facts.texts import Place, text_of
from triage.checks.repairs import edits
from triage.checks.repairs.absence import lost, unmounted
from triage.checks.repairs.spelling import meant
from triage.checks.rulebook.web import TLS_KEY_MISMATCH
from triage.checks.rules.services.nginx_syntax import slip
from triage.core.regex import Regex

_MISSING = Regex(r'(open\(\)|mkdir\(\)|dlopen\(\)|cannot load [a-z ]+) "([^"]+)".*No such file')
_NAMES_A_FILE = ("include", "ssl_certificate", "ssl_certificate_key", "load_module", "access_log", "error_log", "pid")


def traced(complaint: Complaint, place: Place | None) -> Reading[Cause | None]:
    if key := complaint.mismatched_key:
        summary = f"the key {key} does not match its certificate"
        return Cause(summary, advice=TLS_KEY_MISMATCH.advice, caused_by=[TLS_KEY_MISMATCH.on(key)])
    cause = yield from first_of([_missing_file(complaint, place), _two_defaults(complaint)])
    if cause or not place:
        return cause
    if "duplicate" in complaint.message:
        return _set_aside(place.path)
    return (yield from _unknown_account(complaint, place)) or slip(complaint.message, *place)


def _directives(*names: str) -> Reading[list[Directive]]:
    config = (yield from configuration(as_root=True)).seen
    return list(config.top.within(*names)) if config else []


def _unknown_account(complaint: Complaint, place: Place) -> Reading[Cause | None]:
    if not (said := re.match(r'get(pw|gr)nam\("(.+)"\) failed', complaint.message)):
        return None
    name = said[2]
    cause = Cause(f"{place.where} names the account {name}, which does not exist")
    if right := meant(name, (yield from account_names("passwd" if said[1] == "pw" else "group"))):
        return cause.mended(f"Correct {name} to {right} in {place.path}", edits.substitute(*place, name, right))
    return cause


def _missing_file(complaint: Complaint, place: Place | None) -> Reading[Cause | None]:
    said = _MISSING.match(complaint.message)
    if not said or not is_plain(said[2]) or not (way := (yield from way_to(said[2]))) or not way.missing:
        return None
    if way.dangling_to:
        return (yield from _dead_link(way))
    if not place and (namers := [line for line in (yield from _directives(*_NAMES_A_FILE)) if line.value == way.path]):
        place = Place((yield from text_of(namers[0].path)), namers[0].line.number)
    is_included = place and re.search(r"\binclude\s", place.line)
    if is_included or said[1] not in ("open()", "mkdir()"):
        return (yield from lost(way, "the file", [place.file] if place else [], search=False))
    # So it is a log, a pid file or a cache.
    folder, where = posixpath.dirname(way.path), (place or complaint).where
    cause = Cause(f"the folder {folder} does not exist, and {where} puts {way.path} there")
    return (yield from unmounted(way.path)) or cause.mended(f"Create {folder}", command("mkdir", "-p", folder))


def _dead_link(way: Way) -> Reading[Cause]:
    link = way.missing
    cause = yield from lost(way, "the file", [], search=False)
    if cause.caused_by or not re.match(r"/etc/nginx/(?:\w+-enabled|conf\.d)/", link):
        return cause
    available = link.replace("-enabled/", "-available/")
    if available != link and (yield from exists(available)):
        return cause.mended(f"Point {link} at {available}", command("ln", "-sfn", available, link))
    return cause if cause.fix else cause.mended(f"Remove the dead link {link}", command("rm", link))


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

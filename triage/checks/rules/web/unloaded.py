"""Sites that are written down, and that the running nginx does not serve."""

import posixpath
import re
from pathlib import PurePosixPath

from triage.checks.engine import Cause, Reading, command, read
from triage.checks.facts.files import exists
from triage.checks.facts.paths import is_plain
from triage.checks.facts.texts import Excerpts, grep_globs
from triage.checks.repairs.nginx_edits import RELOAD
from triage.checks.repairs.restarts import listens
from triage.checks.rulebook.web import WEB_NOT_ENABLED, WEB_NOT_LOADED
from triage.checks.rules.web.server import Server
from triage.core.models import Verification

_ENABLED = "/etc/nginx/sites-enabled"
_CLAIM = "^[^#]*(listen|server_name)[[:space:]]"
_KEYWORDS = {"listen", "server_name", "server", "ssl", "http2", "default_server", "default", "_"}


def report_closed_ports(server: Server) -> Reading[None]:
    closed = {site.port: site for site in reversed(server.configured_sites) if not server.listeners_on(site.port)}
    if not closed or not server.listeners.whole or not server.case.identity.root:
        return
    if not (yield from read("nginx -t")).ok:
        return  # a configuration that nginx rejects is another rule's finding
    for port, site in closed.items():
        summary = f"{site.listen.where} was written after nginx last loaded its configuration"
        cause = Cause(summary, site.listen.evidence).mended("Reload nginx", *RELOAD, verify=listens(site.request.place))
        server.case.report(WEB_NOT_LOADED.finding(str(port), cause, site=site))


def report_missed_sites(server: Server) -> Reading[None]:
    """Those that the symptom speaks of, and that are not linked into sites-enabled. Others are off on purpose."""
    config = server.config.whole
    patterns = [pattern for pattern in config.includes if pattern.startswith(_ENABLED)]
    if not server.case.symptom or not patterns:
        return
    available = yield from grep_globs("/etc/nginx/sites-available/*", _CLAIM)
    spoken_of = _words(server.case.symptom)
    served = {str(listener.port) for listener in server.listeners.whole}
    served |= {str(site.port) for site in server.configured_sites}
    served |= _words(" ".join(word for line in config.top.within("server_name") for word in line.words))
    served |= {_stem(path) for path in config.loaded}
    for path, lines in available.lines.items():
        claims = _words(" ".join(line.partition("#")[0] for line in lines)) - served
        is_missed = claims and spoken_of & ((claims | {_stem(path)}) - served)
        link = f"{_ENABLED}/{posixpath.basename(path)}"
        if not is_missed or not is_plain(path) or link in config.loaded:
            continue
        if any(map(PurePosixPath(link).match, patterns)) and not (yield from exists(link)):
            cause = _unlinked(available, path, link, sorted(filter(str.isdecimal, claims)))
            server.case.report(WEB_NOT_ENABLED.finding(posixpath.basename(path), cause))


def _unlinked(available: Excerpts, path: str, link: str, ports: list[str]) -> Cause:
    cause = Cause(f"{path} has no link in {_ENABLED}", available.quote(path, *available.lines[path][:3]))
    check = listens(f":{ports[0]}") if ports else Verification(command=command("test", "-e", link))
    return cause.mended(f"Enable {posixpath.basename(path)}", command("ln", "-s", path, link), *RELOAD, verify=check)


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\w-]+(?:\.[\w-]+)*", text.lower())) - _KEYWORDS


def _stem(path: str) -> str:
    return posixpath.basename(path).removesuffix(".conf").lower()

"""Headers that the application needs, and that the web server does not pass on."""

import re
from dataclasses import replace

from triage.checks.engine import Cause, Reading
from triage.checks.facts.directives import Directive
from triage.checks.facts.http import Answer
from triage.checks.facts.paths import is_plain
from triage.checks.facts.sites import Site, Upstream
from triage.checks.facts.texts import grep_files
from triage.checks.repairs.web_edits import added_after, corrected
from triage.checks.rulebook.web import WEB_ERROR
from triage.checks.rules.web.server import Server
from triage.core.regex import Regex

_SETTERS = "proxy_set_header", "requestheader", "http-request set-header", "http-request del-header"
_SOCKET_PAGES = Regex(r"(?i)(?<![a-z])wss?(?![a-z])|socket|cable|live|signalr|realtime")


def host_not_passed(use: Upstream, answer: Answer) -> Reading[Cause | None]:
    """The backend has answered well under the site's name. Without it, it must fail as the site does."""
    if not use.site.name or use.passed.software == "haproxy":
        return None
    line = _setter(use, "Host") or use.passed.inherited("proxypreservehost")
    if line and line.words[-1].lower() in ("$host", "$http_host", "$server_name", "on"):
        return None
    name = line.words[-1] if line and len(line.words) > 1 and re.fullmatch(r"[\w.-]+", line.words[-1]) else ""
    nameless = yield from replace(use.request, name=name).send()
    if not nameless or nameless.status != answer.status:
        return None
    setting = "proxy_set_header Host" if use.passed.software == "nginx" else "ProxyPreserveHost"
    where = f"{line.where} says `{line.written}`" if line else f"{use.passed.where} has no {setting}"
    summary = f"{where}, so {use.place} does not get the Host header {use.site.name}, with which it answers well"
    cause = Cause(summary, (*(line or use.passed).evidence, *nameless.evidence))
    value = "$host" if use.passed.software == "nginx" else "On"
    if line:
        return (yield from corrected(cause, line, line.words[-1], value))
    if use.passed.software == "nginx":
        return (yield from added_after(cause, _beside_headers(use), f"{setting} {value};"))
    return (yield from added_after(cause, use.site.block, f"    {setting} {value}"))


def name_not_in_handshake(use: Upstream, answer: Answer) -> Reading[Cause | None]:
    """The backend has answered well under the site's name. With that in the Host header alone, it must not."""
    if use.protocol != "https" or not use.site.name or answer.status not in (421, 502, 503):
        return None
    switch = use.passed.inherited("proxy_ssl_server_name")
    name = use.passed.inherited("proxy_ssl_name")
    if use.passed.software == "apache" or "sni" in use.directive.words or (name and switch and switch.value == "on"):
        return None
    nameless = yield from replace(use.request, name="", header=f"Host: {use.site.name}").send()
    if not nameless or nameless.status not in (0, 421):
        return None
    is_nginx = use.passed.software == "nginx"
    setting = "`proxy_ssl_server_name on` with `proxy_ssl_name $host`" if is_nginx else "`sni req.hdr(host)`"
    summary = f"{use.passed.where} has no {setting}, so {use.place} is not told the site's name in the handshake (SNI)"
    cause = Cause(summary, (*use.passed.evidence, *nameless.evidence), f"Add {setting}.")
    if not is_nginx or switch or name or use.passed.inherited("proxy_ssl_verify", "proxy_ssl_session_reuse"):
        return cause
    # A session that was made for one name would be taken up for another.
    lines = "proxy_ssl_server_name on;", "proxy_ssl_name $host;", "proxy_ssl_session_reuse off;"
    return (yield from added_after(cause, use.passed, *lines))


def passes_the_scheme(use: Upstream) -> bool:
    line = _setter(use, "X-Forwarded-Proto")
    return line is not None and re.search(r"(?i)scheme|https", line.written) is not None


def scheme_not_passed(cause: Cause, use: Upstream) -> Reading[Cause | None]:
    """An application behind TLS that redirects to https, until it is told that the visitor is there already."""
    if not use.site.tls or not use.takes_requests:
        return None
    told = yield from replace(use.request, name=use.site.name, header="X-Forwarded-Proto: https").send()
    if not told or not 200 <= told.status < 300:
        return None
    line = _setter(use, "X-Forwarded-Proto")
    where = f"{line.where} says `{line.written}`" if line else f"{use.passed.where} passes no X-Forwarded-Proto"
    summary = f"{cause.summary}; {where}, and with `X-Forwarded-Proto: https` it answers {told.status}"
    cause = replace(cause.citing(*told.evidence), summary=summary)
    if use.passed.software == "nginx" and line:
        return (yield from corrected(cause, line, f" {line.words[-1]}", " $scheme"))
    if use.passed.software == "nginx":
        return (yield from added_after(cause, _beside_headers(use), "proxy_set_header X-Forwarded-Proto $scheme;"))
    if use.passed.software == "haproxy" and not line:
        setting = "http-request set-header X-Forwarded-Proto https if { ssl_fc }"
        return (yield from added_after(cause, use.site.listen, setting))
    if line or not any(module.value == "headers_module" for module in _top(use.passed).named("loadmodule")):
        return cause
    return (yield from added_after(cause, use.site.block, "    RequestHeader set X-Forwarded-Proto https"))


def credentials_dropped(server: Server, site: Site) -> Reading[Cause | None]:
    """Triage has none to send, so the configuration must tell."""
    for use in server.front_upstreams(site):
        if line := _setter(use, "Authorization"):
            summary = f"{line.where} says `{line.written}`, so the visitor's Authorization header is not passed on"
            return Cause(summary, line.evidence, "Remove that line if the application needs the header.")
        if use.protocol == "fastcgi" and server.web.software == "apache":
            return (yield from _kept_from_scripts(server, site, use))
    return None


def _kept_from_scripts(server: Server, site: Site, use: Upstream) -> Reading[Cause | None]:
    root, top = site.block.inherited("documentroot"), server.config.whole.top
    lines = top.within("cgipassauth", "setenvif", "setenvifnocase", "rewriterule", "authtype")
    is_handled = any(re.search(r"(?i)passauth on|authorization|authtype", line.written) for line in lines)
    if is_handled or not root or not is_plain(folder := root.value.rstrip("/")) or " " in folder:
        return None
    if (yield from grep_files([f"{folder}/.htaccess"], "^[^#]*(CGIPassAuth|AUTHORIZATION|AuthType)")).lines:
        return None
    summary = f"Apache does not pass the Authorization header to {use.place}, as {site.block.where} has no CGIPassAuth"
    cause = Cause(summary, use.passed.evidence, f"If the application checks that header, set CGIPassAuth for {folder}.")
    script = folder + (site.path if site.path.endswith(".php") else "/index.php")
    if not (yield from grep_files([script], "HTTP_AUTHORIZATION|PHP_AUTH_|getallheaders|request_headers")).lines:
        return cause
    cause = replace(cause, summary=f"{cause.summary}, and {script} reads that header")
    return (yield from added_after(cause, root, f"<Directory {folder}>", "    CGIPassAuth On", "</Directory>"))


def report_websockets(server: Server) -> Reading[None]:
    """nginx drops Upgrade unless it is told to pass it."""
    if server.web.software != "nginx" or not server.is_complained_of(r"web ?socket|\bwss?://|\b426\b|socket\.io"):
        return
    sites = server.named or server.sites
    uses = {use.passed: use for site in sites for use in server.upstreams[site] if use.passed.name == "proxy_pass"}
    meant = [use for use in uses.values() if _SOCKET_PAGES.search(use.pages)] or list(uses.values())
    if len(meant) != 1:
        return
    (use,) = meant
    version, beside = use.passed.inherited("proxy_http_version"), _beside_headers(use)
    wanted = {
        "proxy_http_version 1.1;": version,
        "proxy_set_header Upgrade $http_upgrade;": _setter(use, "Upgrade"),
        "proxy_set_header Connection $http_connection;": _setter(use, "Connection"),
    }
    if lacking := [line for line, given in wanted.items() if not given]:
        cause = Cause(f"{use.passed.where} passes to {use.place} without `{' '.join(lacking)}`", use.passed.evidence)
        cause = yield from added_after(cause, beside, *lacking)
        subject = f"{use.site.name or '*'}:websocket"
        server.report(WEB_ERROR.finding(subject, cause, site=use.site, trouble="cannot upgrade to a WebSocket"))


def _setter(use: Upstream, header: str) -> Directive | None:
    blocks = [_beside_headers(use).parent] if use.passed.software == "nginx" else [use.location, use.site.block]
    lines = (line for block in blocks if block for line in block.named(*_SETTERS))
    return next((line for line in lines if header.lower() in map(str.lower, line.words[:2])), None)


def _beside_headers(use: Upstream) -> Directive:
    """A location of nginx's that sets one header inherits no other, so a new one goes where the others are."""
    return use.passed.inherited("proxy_set_header") or use.passed


def _top(line: Directive) -> Directive:
    return _top(line.parent) if line.parent else line

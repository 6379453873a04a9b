"""What Apache's configuration means."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

from triage.checks.facts.directives import Directive, Tree
from triage.checks.facts.paths import is_plain
from triage.checks.facts.sites import (
    HOST,
    Folder,
    Patience,
    Site,
    Upstream,
    address_in,
    first_name,
    is_matched,
    patience_in,
)
from triage.core.regex import Regex

_PLACE = Regex(rf"(?:(?P<host>\*|{HOST}):)?(?P<port>\d{{1,5}})")
_TARGET = Regex(r"(?:proxy:)?(?:(?P<socket>unix:[^|]++)\|)?(?P<scheme>\w++)://(?P<place>[^/$]*+)(?P<path>.*)")
_PASSES = "proxypass", "proxypassmatch", "sethandler"
_SECTIONS = "location", "locationmatch", "filesmatch", "files", "directory", "if"
_PROTOCOLS = {"fcgi": "fastcgi"}


def sites_of(config: Tree) -> list[Site]:
    """Of two virtual hosts with one name and address, Apache uses the first. With none, the main server answers."""
    listens = {
        int(place["port"]): line for line in config.top.named("listen") if (place := _PLACE.fullmatch(line.value))
    }
    places = [(block, word) for block in config.top.named("virtualhost") for word in block.words]
    found: dict[tuple[int, str], Site] = {}
    for block, word in places or [(config.top, line.value) for line in listens.values()]:
        if place := _PLACE.fullmatch(word):
            site = _site(block, place, listens.get(int(place["port"]), block))
            found.setdefault((site.port, site.name), site)
    return list(found.values())


def route_of(host: Directive, name: str, path: str) -> tuple[Directive, ...]:
    """A ProxyPass takes a request whole. A handler gets it only if the path comes to a script, as a folder's may."""
    passes = _passes_in(host)
    taker = next((line for line in passes if line.name != "sethandler" and _takes(line, path)), None)
    if taker and _target_of(taker):
        return (taker,)
    handlers = [line for line in passes if line.name == "sethandler"]
    if direct := [line for line in handlers if _takes(line, path)]:
        return (direct[0],)
    may_be_a_script = not posixpath.splitext(path)[1]
    return (host, *[line for line in handlers if may_be_a_script and _takes(line, "/index.php")][:1])


def upstreams_of(config: Tree, sites: Sequence[Site]) -> dict[Site, list[Upstream]]:
    balancers = {block.value.rstrip("/"): block for block in config.top.within("proxy")}
    return {
        site: [upstream for passed in _passes_in(site.block) for upstream in _passed_to(site, passed, balancers)]
        for site in sites
    }


def folders_of(site: Site) -> Iterator[Folder]:
    root = site.block.inherited("documentroot")
    if root and site.front is site.block and is_plain(path := posixpath.normpath(root.value)):
        yield Folder(site, site.block, root, path, site.block.inherited("directoryindex"))


def _site(block: Directive, place: re.Match[str], listen: Directive) -> Site:
    written = (word for line in block.named("servername", "serveralias") for word in line.words)
    names = tuple(re.sub(r"^\w++://|:\d++$", "", word).lower() for word in written)
    bound = _PLACE.fullmatch(listen.value)
    hosts = place["host"], bound["host"] if bound else None
    host = next((host.strip("[]") for host in hosts if host and host not in ("*", "_default_")), "*")
    tls = any(line.value.lower() == "on" for line in block.named("sslengine"))
    route = route_of(block, "", "/")
    wrapped = block.inherited("remoteipproxyprotocol")
    is_plain_http = not wrapped or wrapped.value.lower() != "on"
    return Site(block, listen, host, int(place["port"]), first_name(names), tls, route, "/", names, is_plain_http)


def _passes_in(host: Directive) -> list[Directive]:
    """Its own, and then those that it inherits."""
    found = (line for block in filter(None, (host, host.parent)) for line in _passes_below(block))
    return [line for line in found if line.words and (_target_of(line) or "!" in line.words)]


def _passes_below(block: Directive) -> Iterator[Directive]:
    for section in reversed(block.named(*_SECTIONS)):  # the last that matches wins
        yield from _passes_below(section)
    yield from block.named(*_PASSES)


def _target_of(passed: Directive) -> re.Match[str] | None:
    return next(filter(None, map(_TARGET.fullmatch, passed.words[:2])), None)


def _scope_of(passed: Directive) -> Directive:
    """The line whose first word says which pages are passed."""
    has_its_own = passed.name != "sethandler" and len(passed.words) > 1 and not _TARGET.fullmatch(passed.value)
    scope = passed if has_its_own else passed.parent or passed
    return scope.parent if scope.name == "if" and scope.parent else scope


def _takes(passed: Directive, path: str) -> bool:
    scope = _scope_of(passed)
    if scope.name.startswith("files"):
        path = posixpath.basename(path)
    if scope.name.endswith("match") or scope.value == "~":
        return is_matched(scope.words[-1] if scope.value == "~" else scope.value, path)
    return path.endswith(scope.value.lstrip("*")) if scope.name == "files" else path.startswith(scope.value)


def _passed_to(site: Site, passed: Directive, balancers: Mapping[str, Directive]) -> Iterator[Upstream]:
    if not (target := _target_of(passed)):
        return
    balancer = balancers.get(f"balancer://{target['place']}") if target["scheme"] == "balancer" else None
    members = balancer.named("balancermember") if balancer else [passed]
    pages = _scope_of(passed).value
    path = target["path"] + site.path.removeprefix(pages) if passed.name == "proxypass" else site.path
    path = path if re.fullmatch(r"/[\w./~%-]*", path) else site.path
    for member in members:
        if not (own := _target_of(member)) or own["scheme"] == "balancer":
            continue
        written, protocol = own["socket"] or own["place"], _PROTOCOLS.get(own["scheme"], own["scheme"])
        if found := address_in(written, 443 if protocol == "https" else 80):
            alone, patience = len(members) == 1, _patience(site, member)
            yield Upstream(site, passed, passed, member, written, *found, alone, protocol, pages, patience, path)


def _patience(site: Site, member: Directive) -> Patience | None:
    for word in member.words:
        if own := re.fullmatch(r"(?i)timeout=([0-9]{1,9})", word):
            return Patience(member, "its timeout", word, int(own[1]), "timeout=60")
    return patience_in(site.block.inherited("proxytimeout") or site.block.inherited("timeout"), "60")

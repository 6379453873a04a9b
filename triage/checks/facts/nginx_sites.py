"""What nginx's configuration means."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence

from triage.checks.facts.directives import Directive, Tree
from triage.checks.facts.paths import is_plain
from triage.checks.facts.sites import HOST, Folder, Site, Upstream, address_in, first_name, is_matched, patience_in
from triage.core.regex import Regex

_PASSES = "proxy_pass", "fastcgi_pass", "uwsgi_pass", "scgi_pass", "grpc_pass"
_LISTEN = Regex(rf"(?:(?P<host>\*|{HOST}):)?(?P<port>\d{{1,5}})|(?P<alone>\*|{HOST})")
_MOST_FALLBACKS = 3


def sites_of(config: Tree) -> list[Site]:
    """Those that a request can reach: of two with one name and address, nginx uses the default or the first."""
    found: dict[tuple[str, int, str], Site] = {}
    for site in (site for block in _in_http(config, "server") for site in _sites_in(block)):
        key = site.host, site.port, site.name
        if key not in found or ("default_server" in site.listen.words and not site.name):
            found[key] = site
    return list(found.values())


def route_of(server: Directive, name: str, path: str) -> tuple[Directive, ...]:
    """Which files exist is not known, so it goes on to where an index script or try_files would lead."""
    route = [_location_for(server, path)]
    for _ in range(_MOST_FALLBACKS):
        if route[-1].named(*_PASSES, "return") or not (path := _fallback(route[-1], path)):
            break
        route.append(_location_for(server, path))
    return tuple(dict.fromkeys(route))


def upstreams_of(config: Tree, sites: Sequence[Site]) -> dict[Site, list[Upstream]]:
    groups = {group.value: group for group in _in_http(config, "upstream")}
    return {
        site: [upstream for passed in site.block.within(*_PASSES) for upstream in _passed_to(site, passed, groups)]
        for site in sites
    }


def folders_of(site: Site) -> Iterator[Folder]:
    if site.block.named("return"):
        return
    for block in dict.fromkeys([site.front, *site.block.named("location")]):
        prefix = block.words[-1] if block.name == "location" and block.words else "/"
        root = block.inherited("root", "alias")
        if not root or block.named("return", "internal", *_PASSES) or ".well-known" in prefix:
            continue
        has_its_own = root.parent is block and block.value not in ("=", "~", "~*")
        path = posixpath.normpath(root.value if root.name == "alias" else root.value + prefix)
        if (block is site.front or has_its_own) and is_plain(path) and prefix.startswith("/"):
            yield Folder(site, block, root, path, block.inherited("index"))


def _in_http(config: Tree, name: str) -> list[Directive]:
    return [block for http in config.top.named("http") for block in http.named(name)]


def _sites_in(block: Directive) -> list[Site]:
    names = tuple(word.lower() for line in block.named("server_name") for word in line.words)
    name, route = first_name(names), route_of(block, "", "/")
    by_port: dict[int, Site] = {}
    for listen in block.named("listen") or [Directive("listen", block.line, block, ["80"])]:
        place = _LISTEN.fullmatch(listen.value)
        if place and {"proxy_protocol", "quic"}.isdisjoint(listen.words):
            host, port = (place["host"] or place["alone"] or "*").strip("[]"), int(place["port"] or 80)
            by_port.setdefault(port, Site(block, listen, host, port, name, "ssl" in listen.words, route, aliases=names))
    return list(by_port.values())


def _location_for(block: Directive, path: str) -> Directive:
    """An exact match; else the first expression, unless the longest prefix forbids that; else that prefix."""
    locations = [location for location in block.named("location") if location.words]
    if exact := [location for location in locations if location.words == ["=", path]]:
        return exact[0]
    plain = (location for location in locations if location.value not in ("=", "~", "~*"))
    prefixes = [location for location in plain if path.startswith(location.words[-1])]
    longest = max(prefixes, key=lambda location: len(location.words[-1]), default=None)
    nested = _location_for(longest, path) if longest else block
    if longest and (longest.value == "^~" or nested.value in ("=", "~", "~*")):
        return nested
    expressions = (location for location in locations if location.value in ("~", "~*"))
    matching = (found for found in expressions if is_matched(found.words[-1], path, any_case=found.value == "~*"))
    return next(matching, nested)


def _fallback(block: Directive, path: str) -> str:
    tried = [word for line in block.named("try_files") for word in line.words]
    if tried and tried[-1].startswith(("/", "@")):
        return re.split(r"[?$]", tried[-1])[0]
    index = block.inherited("index")
    scripts = [name for name in index.words if name.endswith(".php")] if index else []
    return posixpath.join(path, scripts[0]) if scripts and path.endswith("/") else ""


def _passed_to(site: Site, passed: Directive, groups: Mapping[str, Directive]) -> Iterator[Upstream]:
    target = re.sub(r"^\w+://", "", passed.value)
    address = re.sub(r"(?<!^unix):.*" if target.startswith("unix:") else "[/$].*", "", target)
    members = {passed: address}
    if address in groups:
        members = {server: server.value for server in groups[address].named("server") if "down" not in server.words}
    kind, location = passed.name.removesuffix("_pass"), passed.parent or site.block
    protocol = passed.value.partition(":")[0] if kind == "proxy" else kind
    patience = patience_in(location.inherited(f"{kind}_read_timeout"), "60s")
    path, new_prefix = site.path, target.removeprefix(address)
    if re.fullmatch(r"/[\w./-]*", new_prefix) and location.words:
        path = new_prefix + path.removeprefix(location.words[-1])
    for directive, written in members.items():
        if found := address_in(written, 443 if protocol == "https" else 80):
            pages, alone = " ".join(location.words), len(members) == 1
            yield Upstream(site, passed, location, directive, written, *found, alone, protocol, pages, patience, path)

"""The web servers and proxies that run here, in one form, and the sites to which a URL leads."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property

from triage.checks.engine import Case, Fact, Reading, together
from triage.checks.facts import apache, apache_sites, haproxy, haproxy_sites, nginx, nginx_sites
from triage.checks.facts.addresses import is_own
from triage.checks.facts.directives import TITLES, Directive, Tree
from triage.checks.facts.services import Service, services
from triage.checks.facts.sites import Folder, Site, Upstream, first_name, is_matched
from triage.checks.facts.urls import MOST_URLS, Url, is_harmless_path, urls_in
from triage.core.values import value_class

_MOST_SITES = 10  # that are asked for a path which names no host


@value_class
class Dialect:
    sites_of: Callable[[Tree], list[Site]]
    route_of: Callable[[Directive, str, str], tuple[Directive, ...]]  # for a host's name and a path
    upstreams_of: Callable[[Tree, Sequence[Site]], dict[Site, list[Upstream]]]
    folders_of: Callable[[Site], Iterator[Folder]]


# In the order in which they usually stand, from the application outwards.
_DIALECTS = {
    software: Dialect(meaning.sites_of, meaning.route_of, meaning.upstreams_of, meaning.folders_of)
    for software, meaning in (("apache", apache_sites), ("nginx", nginx_sites), ("haproxy", haproxy_sites))
}


@dataclass(frozen=True, eq=False)
class WebServer:
    service: Service
    config: Fact[Tree]

    @property
    def software(self) -> str:
        return self.service.software

    @property
    def dialect(self) -> Dialect:
        return _DIALECTS[self.software]

    @cached_property
    def sites(self) -> list[Site]:
        return self.dialect.sites_of(self.config.seen)

    def at(self, site: Site, name: str, path: str) -> Site:
        name = name or site.name
        route = self.dialect.route_of(site.block, name, path)
        return replace(site, name=name, path=path, route=route)

    def knows(self, host: str) -> bool:
        return any(_is_called(site, host) for site in self.sites)

    def proxy_protocol_on(self, port: int) -> list[Directive]:
        """The lines by which it demands the PROXY protocol there."""
        listens = self.config.seen.top.within("listen", "bind")
        own = [line for line in listens if line.value.rpartition(":")[2] == str(port)]
        switches = (site.block.inherited("remoteipproxyprotocol") for site in self.sites if site.port == port)
        return [
            *(line for line in own if {"proxy_protocol", "accept-proxy"} & set(line.words)),
            *(line for line in switches if line and line.value.lower() == "on"),
        ]

    def sites_for(self, url: Url, own: Collection[str], hints: Collection[str] = ()) -> list[Site]:
        """A host that no site is called goes to the default one. `hints` are words that may tell which is meant."""
        host = "" if is_own(url.host, own) else url.host
        asked = [site for site in self.sites if site.speaks_http or (host and _may_route(site))]
        sites = [site for site in asked if site.port in url.ports] or ([] if url.port else asked)
        if host:
            exact = [site for site in sites if host in site.aliases]
            sites = exact or [site for site in sites if _is_called(site, host)] or _defaults(sites)
        elif url.host:
            sites = _defaults(sites)
        else:
            sites = [site for site in sites if site.name.partition(".")[0] in hints] or sites
        path = url.path if is_harmless_path(url.path) else "/"
        return [replace(self.at(site, first_name((host,)), path), speaks_http=True) for site in sites[:_MOST_SITES]]

    def __str__(self) -> str:
        return TITLES[self.software]


def web_servers(case: Case) -> Reading[list[WebServer]]:
    """Those of the machine itself, the innermost first. One in a container is only somebody's upstream."""
    own = {service.software: service for service in reversed((yield from services()).seen) if not service.container}
    running = [own[software] for software in _DIALECTS if software in own]
    configs = yield from together(_configuration(service, case.identity.root) for service in running)
    found = []
    for service, config in zip(running, configs, strict=True):
        if config.seen:
            found.append(WebServer(service, Fact(config.seen, config.sources)))
        elif config.is_whole:
            title = TITLES[service.software]
            case.unchecked("web sites", f"{title} runs, with no configuration in its usual place. Look at it yourself.")
    return found


def urls_meant(text: str, servers: Sequence[WebServer], own: Collection[str]) -> list[Url]:
    """Those of a text that may be this machine's. A name that no site bears must at least be written as a URL."""

    def is_meant(url: Url) -> bool:
        if not url.host or any(server.knows(url.host) for server in servers):
            return True
        if is_own(url.host, own):
            return bool(url.scheme or url.port or url.path)
        has_a_nameless_site = any(not site.name for server in servers for site in server.sites)
        is_a_name = re.fullmatch(r"[\w.-]+\.[a-z]{2,}", url.host)
        return bool(is_a_name and has_a_nameless_site and (url.scheme or url.path))

    return [url for url in urls_in(text)[: 10 * MOST_URLS] if is_meant(url)][:MOST_URLS]


def sites_named(
    text: str, urls: Sequence[Url], servers: Sequence[WebServer], own: Collection[str]
) -> dict[WebServer, list[Site]]:
    """A name that one server bears goes to another's default site only if that stands in front of it."""
    hints = set(re.findall(r"[\w-]+", text.lower()))
    found: dict[WebServer, list[Site]] = {server: [] for server in servers}
    for url in urls:
        sites = {server: server.sites_for(url, own, hints) for server in servers}
        bearers = [server for server in servers if server.knows(url.host)]
        ports = url.ports or (80, 443)
        is_direct = any(site.port in ports for server in bearers for site in sites[server])
        for server in servers:
            if not bearers or server in bearers:
                found[server] += sites[server]
            elif not is_direct:
                found[server] += [site for site in sites[server] if site.port in ports]
    return found


def _configuration(service: Service, as_root: bool) -> Reading[Fact[Tree | None]]:
    if service.software == "haproxy":
        return haproxy.configuration(service.main.command, as_root)
    return apache.configuration(as_root) if service.software == "apache" else nginx.configuration(as_root)


def _is_called(site: Site, host: str) -> bool:
    return any(
        is_matched(alias[1:], host) if alias.startswith("~") else fnmatchcase(host, re.sub(r"^\.", "*.", alias))
        for alias in site.aliases
    )


def _may_route(site: Site) -> bool:
    """A frontend with no default backend is asked only for a host that somebody names."""
    mode = haproxy.setting_of(site.block, "mode")
    return bool(mode and mode.value == "http" and site.block.named("use_backend")) and (
        "accept-proxy" not in site.listen.words
    )


def _defaults(sites: Sequence[Site]) -> list[Site]:
    """For each port, the one that is marked so, or else the first. HAProxy's has no name."""

    def is_marked(site: Site) -> bool:
        return "default_server" in site.listen.words or (site.block.software == "haproxy" and not site.name)

    defaults: dict[int, Site] = {}
    for site in sorted(sites, key=is_marked, reverse=True):
        defaults.setdefault(site.port, site)
    return list(defaults.values())

"""What nginx's configuration means: its sites, the folders that they serve and the upstreams that they pass to."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from triage.checks.facts.addresses import bracketed, dialled
from triage.checks.facts.http import Request
from triage.checks.facts.nginx import Config, Directive
from triage.checks.facts.paths import is_plain

_PASSES = "proxy_pass", "fastcgi_pass", "uwsgi_pass", "scgi_pass", "grpc_pass"
_HOST = r"\w[\w.-]*+|\[[\da-fA-F:.]++\]"
_LISTEN = re.compile(rf"(?:(?P<host>\*|{_HOST}):)?(?P<port>\d{{1,5}})|(?P<alone>\*|{_HOST})")
_SERVER = re.compile(rf"(?P<host>{_HOST})(?::(?P<port>[1-9]\d{{0,4}}))?")


@dataclass(frozen=True)
class Site:
    """A server block on one port, at the first of its addresses."""

    block: Directive
    listen: Directive
    host: str
    port: int
    name: str

    @property
    def request(self) -> Request:
        return Request(f"{dialled(self.host)}:{self.port}", "ssl" in self.listen.words, self.name)

    @cached_property
    def front(self) -> Directive:
        """The block that answers for /."""
        locations = {tuple(location.words): location for location in self.block.named("location")}
        return locations.get(("=", "/")) or locations.get(("^~", "/")) or locations.get(("/",)) or self.block

    def __str__(self) -> str:
        return f"nginx's site {self.name} on port {self.port}" if self.name else f"nginx's site on port {self.port}"


@dataclass(frozen=True)
class Upstream:
    """One use of an address by a site."""

    site: Site
    passed: Directive  # proxy_pass or its like
    location: Directive  # the block that holds it
    directive: Directive  # the line that holds the address
    written: str
    host: str  # or the path of a unix socket
    port: int
    alone: bool  # no other server shares the work
    name: str = ""  # as it is written, once `host` holds what that stands for

    @property
    def place(self) -> str:
        return f"{self.name or bracketed(self.host)}:{self.port}" if self.port else self.host

    @property
    def at_front(self) -> bool:
        return self.location is self.site.front

    @property
    def takes_requests(self) -> bool:
        """Whether Triage could ask it for a page."""
        return bool(self.port) and self.passed.name == "proxy_pass"

    @property
    def request(self) -> Request:
        return Request(f"{bracketed(self.host)}:{self.port}", self.passed.value.startswith("https:"))


@dataclass(frozen=True)
class Folder:
    """One that a block serves files from."""

    site: Site
    block: Directive
    root: Directive  # or alias
    path: str

    @property
    def at_front(self) -> bool:
        return self.block is self.site.front


def sites_of(config: Config) -> list[Site]:
    """Those that a request can reach: of two with one name and address, nginx uses the default or the first."""
    found: dict[tuple[str, int, str], Site] = {}
    for site in (site for block in _in_http(config, "server") for site in _sites_in(block)):
        key = site.host, site.port, site.name
        if key not in found or ("default_server" in site.listen.words and not site.name):
            found[key] = site
    return list(found.values())


def upstreams_of(config: Config, sites: Sequence[Site]) -> dict[Site, list[Upstream]]:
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
            yield Folder(site, block, root, path)


def _in_http(config: Config, name: str) -> list[Directive]:
    return [block for http in config.top.named("http") for block in http.named(name)]


def _sites_in(block: Directive) -> list[Site]:
    names = [word for line in block.named("server_name") for word in line.words]
    name = next((name for name in names if re.fullmatch(r"[A-Za-z0-9][\w.-]*", name)), "")
    by_port: dict[int, Site] = {}
    for listen in block.named("listen") or [Directive("listen", block.line, block, ["80"])]:
        place = _LISTEN.fullmatch(listen.value)
        if place and {"proxy_protocol", "quic"}.isdisjoint(listen.words):
            host, port = (place["host"] or place["alone"] or "*").strip("[]"), int(place["port"] or 80)
            by_port.setdefault(port, Site(block, listen, host, port, name))
    return list(by_port.values())


def _passed_to(site: Site, passed: Directive, groups: Mapping[str, Directive]) -> Iterator[Upstream]:
    address = re.sub(r"^\w+://", "", passed.value)
    address = re.sub(r"(?<!^unix):.*" if address.startswith("unix:") else "[/$].*", "", address)
    members = {passed: address}
    if address in groups:
        members = {server: server.value for server in groups[address].named("server") if "down" not in server.words}
    usual_port = 443 if passed.value.startswith("https:") else 80
    for directive, written in members.items():
        if re.fullmatch(r"unix:/[\w./@+-]+", written):
            host, port = posixpath.normpath(written.removeprefix("unix:")), 0
        elif place := _SERVER.fullmatch(written):
            host, port = place["host"].strip("[]"), int(place["port"] or usual_port)
        else:
            continue  # a variable, which has its value only during a request
        yield Upstream(site, passed, passed.parent or site.block, directive, written, host, port, len(members) == 1)

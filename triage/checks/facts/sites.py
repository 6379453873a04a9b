"""What any web server's configuration comes to: sites, the folders that they serve and the upstreams they pass to."""

import posixpath
import re
from functools import cache
from typing import NamedTuple

from triage.checks.facts.addresses import bracketed, dialled
from triage.checks.facts.directives import TITLES, Directive
from triage.checks.facts.http import Request
from triage.core.regex import Regex
from triage.core.values import value_class

HOST = r"\w[\w.-]*+|\[[\da-fA-F:.]++\]"
_SERVER = Regex(rf"(?P<host>{HOST})(?::(?P<port>[1-9]\d{{0,4}}))?")
_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600, "d": 86400}
_REPEAT = Regex(r"[*+{]")
_REPEATED_GROUP = Regex(r"\)[*+{]")
_MOST_REPEATS = 3


@value_class
class Site:
    """A server block, virtual host or frontend on one port, as it answers for one name and path."""

    block: Directive
    listen: Directive
    host: str
    port: int
    name: str
    tls: bool
    route: tuple[Directive, ...]  # the block that takes the request, and those to which it may fall back
    path: str = "/"
    aliases: tuple[str, ...] = ()  # every name, with its wildcards
    speaks_http: bool = True

    @property
    def request(self) -> Request:
        return Request(f"{dialled(self.host)}:{self.port}", self.tls, self.name, self.path)

    @property
    def front(self) -> Directive:
        return self.route[0]

    @property
    def subject(self) -> str:
        return f"{self.name or '*'}:{self.port}{'' if self.path == '/' else self.path}"

    def __str__(self) -> str:
        site = " ".join(filter(None, (f"{TITLES[self.block.software]}'s site", self.name, f"on port {self.port}")))
        return site if self.path == "/" else f"The page {self.path} of {site}"


class Address(NamedTuple):
    host: str  # or the path of a unix socket
    port: int


class Patience(NamedTuple):
    """How long a proxy waits for an answer."""

    directive: Directive
    setting: str
    written: str
    seconds: float
    usual: str  # a minute, as that setting writes it


@value_class
class Upstream:
    """One use of an address by a site."""

    site: Site
    passed: Directive  # proxy_pass or its like
    location: Directive  # what a route holds if it leads here
    directive: Directive  # the line that holds the address
    written: str
    host: str  # or the path of a unix socket
    port: int
    alone: bool  # no other server shares the work
    protocol: str  # http, https or fastcgi; anything else is never asked
    pages: str  # which of them it serves
    patience: Patience | None = None
    path: str = "/"  # what the site's path becomes here
    name: str = ""  # as it is written, once `host` holds what that stands for

    @property
    def place(self) -> str:
        return f"{self.name or bracketed(self.host)}:{self.port}" if self.port else self.host

    @property
    def at_front(self) -> bool:
        return self.location in self.site.route

    @property
    def takes_requests(self) -> bool:
        """Whether Triage could ask it for a page."""
        return bool(self.port) and self.speaks_http

    @property
    def speaks_http(self) -> bool:
        return self.protocol in ("http", "https")

    @property
    def request(self) -> Request:
        """All the front pages behind it share one."""
        place, tls = f"{bracketed(self.host)}:{self.port}", self.protocol == "https"
        is_a_page = self.at_front and self.site.path != "/"
        return Request(place, tls, self.site.name, self.path) if is_a_page else Request(place, tls)


@value_class
class Folder:
    """One that a block serves files from."""

    site: Site
    block: Directive
    root: Directive  # or alias
    path: str
    index: Directive | None

    @property
    def at_front(self) -> bool:
        return self.block is self.site.front and self.site.path == "/"


def address_in(written: str, usual_port: int) -> Address | None:
    """None for a variable, which has its value only during a request."""
    if socket := re.fullmatch(r"(?:unix[:@])?(/[\w./@+-]+)", written):
        return Address(posixpath.normpath(socket[1]), 0)
    place = _SERVER.fullmatch(written)
    return Address(place["host"].strip("[]"), int(place["port"] or usual_port)) if place else None


def first_name(names: tuple[str, ...]) -> str:
    return next((name for name in names if re.fullmatch(r"[A-Za-z0-9][\w.-]*", name)), "")


def patience_in(directive: Directive | None, usual: str, unit: str = "s") -> Patience | None:
    """`unit` is that of a bare number."""
    if not directive or not (span := re.fullmatch(r"([0-9]{1,9})(us|ms|s|m|h|d|)", directive.value)):
        return None
    return Patience(directive, directive.name, directive.value, int(span[1]) * _SECONDS[span[2] or unit], usual)


def is_matched(pattern: str, path: str, *, any_case: bool = False) -> bool:
    """By a regular expression of the configuration. One that could take long, or is not Python's, never matches."""
    compiled = _compiled(pattern, any_case)
    return bool(compiled and compiled.search(path))


@cache
def _compiled(pattern: str, any_case: bool) -> re.Pattern[str] | None:
    if _REPEATED_GROUP.search(pattern) or len(_REPEAT.findall(pattern)) > _MOST_REPEATS or "[:" in pattern:
        return None
    try:
        return re.compile(re.sub(r"\(\?<(?=\w)", "(?P<", pattern), re.IGNORECASE if any_case else 0)
    except (re.error, OverflowError, RecursionError):
        return None

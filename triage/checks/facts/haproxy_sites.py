"""What HAProxy's configuration means. A frontend is a site for each host that its rules name, and one for the rest."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from operator import contains, eq

from triage.checks.facts.directives import Directive, Tree
from triage.checks.facts.haproxy import is_disabled, line_with, setting_of
from triage.checks.facts.sites import Folder, Site, Upstream, address_in, first_name, patience_in
from triage.core.regex import Regex

_BIND = Regex(r"(?:ipv[46]@)?(?P<host>[\w.:*\[\]-]*):(?P<port>\d{1,5})")
_OF_HOST = Regex(r"(?i)(?:req\.)?hdr(?:_(beg|end|dom|sub))?\(host\).*|ssl_fc_sni|req[._]ssl_sni")
_OF_PATH = Regex(r"(?:path|url)(?:_(beg|end|dir|sub))?")
_COMPARISONS: dict[str, Callable[[str, str], bool]] = {"str": eq, "beg": str.startswith, "end": str.endswith}


class Routing:
    """A frontend's `use_backend` rules, indexed by host. A test of anything but the host or path is false."""

    def __init__(self, frontend: Directive) -> None:
        top = frontend
        while top.parent:
            top = top.parent
        self.backends = {section.value: section for section in top.named("backend", "listen")}
        self.default = setting_of(frontend, "default_backend")
        self.rules = frontend.named("use_backend")
        self.naming: dict[str, Directive] = {}  # for each host, a line that names it
        self._frontend = frontend
        self._acls: dict[str, list[Directive]] = {}
        for acl in frontend.named("acl"):
            self._acls.setdefault(acl.value, []).append(acl)
        self._by_host: dict[str, list[int]] = {}
        for position, rule in enumerate(self.rules):
            for host in self._hosts_of(rule) or [""]:
                self._by_host.setdefault(host, []).append(position)

    def backend_for(self, host: str, path: str) -> Directive | None:
        for position in sorted({*self._by_host.get(host, []), *self._by_host.get("", [])}):
            if self._holds(self.rules[position], host, path):
                return self.backends.get(self.rules[position].value)
        if self.default:
            return self.backends.get(self.default.value)
        return self._frontend if self._frontend.name == "listen" else None

    def _tests_in(self, term: str, rule: Directive) -> list[tuple[Directive, list[str]]]:
        if term.startswith("{"):
            return [(rule, term.strip("{} ").split())]
        return [(acl, acl.words[1:]) for acl in self._acls.get(term, [])]

    def _hosts_of(self, rule: Directive) -> list[str]:
        """Those to which alone the rule can apply; none if it is not that simple."""
        terms, needed = _terms(rule), list[str]()
        for term in terms:
            tests = self._tests_in(term, rule)
            exact = [(line, test) for line, test in tests if _method_for_host(test) in ("str", "dom")]
            self.naming |= {host: line for line, test in exact for host in _values(test)}
            if tests and all(_method_for_host(test) == "str" for _, test in tests):
                needed = [host for _, test in tests for host in _values(test)]
        return needed if {"or", "||", "unless"}.isdisjoint(rule.words) else []

    def _holds(self, rule: Directive, host: str, path: str) -> bool:
        alternatives = [True]
        for term in _terms(rule):
            if term in ("or", "||"):
                alternatives.append(True)
            else:
                tests = self._tests_in(term.lstrip("! "), rule)
                alternatives[-1] &= any(_passes(test, host, path) for _, test in tests) != term.startswith("!")
        return any(alternatives) != (rule.words[1:2] == ["unless"])


@lru_cache(maxsize=8)
def routing_of(frontend: Directive) -> Routing:
    return Routing(frontend)


def _terms(rule: Directive) -> list[str]:
    return re.findall(r"(?:! ?)?(?:\{ [^{}]*+\}|[^\s!]++)", " ".join(rule.words[2:]))


def _method(test: Sequence[str], suffix: str | None) -> str:
    return test[test.index("-m") + 1] if "-m" in test[:-1] else suffix or "str"


def _method_for_host(test: Sequence[str]) -> str:
    of_host = _OF_HOST.fullmatch(test[0]) if test else None
    return _method(test, of_host[1]) if of_host else ""


def _values(test: Sequence[str]) -> list[str]:
    return [word.lower() for before, word in pairwise(test) if not word.startswith("-") and before not in ("-m", "-f")]


def _passes(test: Sequence[str], host: str, path: str) -> bool:
    for fetch, sample in ((_OF_HOST, host), (_OF_PATH, path)):
        if test and (found := fetch.fullmatch(test[0])):
            compare = _COMPARISONS.get(_method(test, found[1]), contains)
            return any(compare(sample.lower(), value) for value in _values(test))
    return False


def sites_of(config: Tree) -> list[Site]:
    frontends = (section for section in config.top.named("frontend", "listen") if not section.named("disabled"))
    return [site for frontend in frontends for bind in frontend.named("bind") for site in _sites_on(frontend, bind)]


def route_of(frontend: Directive, name: str, path: str) -> tuple[Directive, ...]:
    return (routing_of(frontend).backend_for(name, path) or frontend,)


def upstreams_of(config: Tree, sites: Sequence[Site]) -> dict[Site, list[Upstream]]:
    """A backend to which no front page leads goes with its frontend's first site."""
    found: dict[Site, list[Upstream]] = {}
    reached, listed = {site.front for site in sites}, set()
    for site in sites:
        backends = [site.front]
        if site.block not in listed:
            listed.add(site.block)
            routing = routing_of(site.block)
            used = (routing.backends.get(rule.value) for rule in routing.rules)
            backends += [backend for backend in dict.fromkeys(used) if backend and backend not in reached]
        found[site] = [upstream for backend in backends for upstream in servers_of(site, backend)]
    return found


def folders_of(site: Site) -> Iterator[Folder]:
    return iter(())


def servers_of(site: Site, backend: Directive, *, disabled: bool = False) -> Iterator[Upstream]:
    servers = [line for line in backend.named("server") if len(line.words) > 1 and is_disabled(line) == disabled]
    patience = patience_in(setting_of(backend, "timeout server"), "60s", unit="ms")
    pages, alone = f"the backend {backend.value}", len(servers) == 1
    for server in servers:
        written, protocol = server.words[1], "https" if line_with(server, "ssl") else "http"
        if not _is_http(backend) or line_with(server, "send-proxy") or line_with(server, "send-proxy-v2"):
            protocol = "tcp"
        if found := address_in(written, site.port):
            yield Upstream(site, server, backend, server, written, *found, alone, protocol, pages, patience, site.path)


def _is_http(section: Directive) -> bool:
    mode = setting_of(section, "mode")
    return mode is not None and mode.value == "http"


def _sites_on(frontend: Directive, bind: Directive) -> Iterator[Site]:
    routing = routing_of(frontend)
    names = [name for name in routing.naming if first_name((name,))]
    speaks_http = _is_http(frontend) and "accept-proxy" not in bind.words
    for place in filter(None, map(_BIND.fullmatch, bind.value.split(","))):
        host, port = place["host"].strip("[]") or "*", int(place["port"])
        for name in (*names, ""):
            route = route_of(frontend, name, "/")
            aliases = (name,) if name else ()
            is_asked = speaks_http and bool(name or routing.default or route[0].named("server"))
            yield Site(frontend, bind, host, port, name, "ssl" in bind.words, route, "/", aliases, is_asked)

"""Which certificate and key a site is set up with."""

import posixpath

from triage.checks.facts.directives import Directive, Tree
from triage.checks.facts.haproxy import option_of
from triage.checks.facts.sites import Site
from triage.core.values import value_class

_SETTINGS = {
    "nginx": ("ssl_certificate", "ssl_certificate_key"),
    "apache": ("sslcertificatefile", "sslcertificatekeyfile"),
}


@value_class
class Pair:
    site: Site
    certificate: Directive
    path: str
    key: Directive  # the same line, if one file holds both
    key_path: str


def pair_of(config: Tree, site: Site) -> Pair | None:
    """For HAProxy the path may be a folder, of which only what is served can be judged."""
    if not site.tls:
        return None
    if config.software == "haproxy":
        bases = [line.value for section in config.top.named("global") for line in section.named("crt-base")]
        written = option_of(site.listen, "crt") or option_of(site.listen, "crt-list")
        path = config.resolved(posixpath.join(*bases, written))
        return Pair(site, site.listen, path, site.listen, path) if written else None
    certificate, key = map(site.block.inherited, _SETTINGS[config.software])
    if not certificate or "$" in certificate.value:
        return None
    key = key or certificate
    return Pair(site, certificate, config.resolved(certificate.value), key, config.resolved(key.value))

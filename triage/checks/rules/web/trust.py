"""A certificate within its dates that clients still refuse: its chain is cut short, or it is for another name."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from triage.checks.engine import Case, Cause, Reading, command, read, read_all, separately
from triage.checks.facts.addresses import address_of, dialled, is_own
from triage.checks.facts.certificates import (
    Certificate,
    chain_on_port,
    coverage,
    describe,
    in_file,
    on_port,
    parse_certificate,
    parse_chain,
)
from triage.checks.facts.key_pairs import Pair, pair_of
from triage.checks.facts.urls import Url
from triage.checks.facts.web_servers import WebServer, sites_named
from triage.checks.repairs.web_edits import reload_steps
from triage.checks.rulebook.web import TLS_UNTRUSTED
from triage.checks.rules.web.key_pairs import files_near, other_certificates, switch_to
from triage.core.models import Verification
from triage.core.regex import Regex

_OF_TLS = Regex(r"(?i)cert|\btls|\bssl|x509|pkix|issuer|not (?:secure|private)|trust|security warning|handshake")
_COVERS = "does match certificate"
_MOST_SITES = 100


def report_distrust(case: Case, servers: Sequence[WebServer], urls: Sequence[Url], now: datetime) -> Reading[None]:
    own = case.identity.addresses
    pairs: dict[str, Pair] = {}
    for server, named in sites_named(case.symptom, [url for url in urls if url.host], servers, own).items():
        for site in (*named, *server.sites):
            if is_own(dialled(site.host), own) and (pair := pair_of(server.config.seen, site)):
                pairs.setdefault(f"{site.name or '*'}:{site.port}", pair)
    with_names = {(pair.path, pair.site.port) for pair in pairs.values() if pair.site.name}
    pairs = {
        key: pair for key, pair in pairs.items() if pair.site.name or (pair.path, pair.site.port) not in with_names
    }
    if len(pairs) > _MOST_SITES:
        reason = (
            f"Those of only {_MOST_SITES} of {len(pairs)} sites were tested. Name one in --symptom to have it tested."
        )
        case.unchecked("some certificates' chains and names", reason)
    yield from separately(_report(case, pair, now) for pair in list(pairs.values())[:_MOST_SITES])


def _report(case: Case, pair: Pair, now: datetime) -> Reading[None]:
    site, is_suspected = pair.site, _OF_TLS.search(case.symptom) is not None
    if not (served := parse_certificate((yield from describe(on_port(site.request.place, site.name))))):
        return
    # A name that no site bears may be somebody else's, of which the symptom merely speaks.
    is_ours = site.name in site.aliases or served.name.split(".")[-2:] == site.name.split(".")[-2:]
    has_a_name = is_ours and "." in site.name and not address_of(site.name)
    cause = (yield from _wrong_name(pair, served, now)) if is_suspected and has_a_name else None
    if cause := cause or (yield from _no_intermediate(pair, served, is_suspected)):
        subject = site.name or f"port {site.port}"
        case.report(
            TLS_UNTRUSTED.finding(subject, cause.citing(*pair.certificate.evidence).then(*reload_steps(pair.key)))
        )


def _wrong_name(pair: Pair, served: Certificate, now: datetime) -> Reading[Cause | None]:
    name = pair.site.name
    test = yield from read(coverage(on_port(pair.site.request.place, name), name), timeout=5)
    if "does NOT match" not in test.seen:
        return None
    names = ", ".join(re.findall(r"DNS:([^,\s]++)", test.seen)[:5]) or served.name
    summary = f"{pair.certificate.where} serves {pair.path}, and what is sent is for {names}, not for {name}"
    cause = Cause(summary, test.quote_matching("DNS:|does NOT"), f"Have a certificate issued that covers {name} too.")
    check = Verification(command=test.command, expect=_COVERS)
    if _COVERS in (yield from read(coverage(in_file(pair.path), name))).seen:
        return replace(cause, summary=f"{summary}, although that file now covers it", advice="").mended(
            "Load it", verify=check
        )
    files = yield from files_near(pair)
    others = {
        path: other for path, other in (yield from other_certificates(pair.path, files)).items() if other.ends > now
    }
    others = {path: other for path, other in others.items() if served.is_self_signed or not other.is_self_signed}
    tests = yield from read_all(*(coverage(in_file(path), name) for path in others))
    fitting = [path for path, result in zip(others, tests, strict=True) if _COVERS in result.seen]
    # A certificate that other names share stays, since its successor may not cover them.
    is_shared = (
        pair.certificate.parent is not pair.site.block
        or pair.site.aliases[:1] != (name,)
        or pair.key is pair.certificate
    )
    if is_shared or len({others[path].public_key for path in fitting}) != 1:
        return cause
    path = max(fitting, key=_preference)
    switch = yield from switch_to(path, others[path].public_key == served.public_key, pair, files)
    return replace(cause, summary=f"{summary}, while {path} covers it").mended(
        f"Serve {path}", *switch or [None], verify=check
    )


def _no_intermediate(pair: Pair, served: Certificate, is_suspected: bool) -> Reading[Cause | None]:
    """A private authority that signs leaves itself looks the same, so a complaint or a fuller file must confirm it."""
    asked = chain_on_port(pair.site.request.place, pair.site.name)
    chain = None if served.is_self_signed else parse_chain((yield from read(asked, timeout=5)))
    if not chain or not chain.stops_at_the_leaf:
        return None
    summary = (
        f"{pair.certificate.where} serves {pair.path}, and what is sent lacks the intermediate "
        f"certificate {served.issuer} ({chain.verdict})"
    )
    cause = Cause(summary, chain.evidence, f"Serve the certificate together with that of {served.issuer}.")
    files = yield from files_near(pair)
    others = yield from other_certificates(pair.path, files)
    same = [
        path for path, other in others.items() if (other.public_key, other.ends) == (served.public_key, served.ends)
    ]
    counts = yield from read_all(*(command("grep", "-c", "BEGIN CERTIFICATE", path) for path in same))
    fuller = [path for path, count in zip(same, counts, strict=True) if count.ok and count.lines != ["1"]]
    if not fuller:
        return cause if is_suspected else None
    path = max(fuller, key=_preference)
    switch = yield from switch_to(path, True, pair, files)
    cause = replace(cause, summary=f"{summary}, which {path} has")
    return cause.mended(f"Serve {path}", *switch or [None], verify=Verification(command=asked, expect=" 1 s:"))


def _preference(path: str) -> tuple[bool, bool]:
    """certbot's links follow each renewal."""
    return "/live/" in path, "fullchain" in path

"""The certificates that the machine serves: their dates, and whether they fit their keys."""

import posixpath
import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from triage.checks.base import Case, Check, is_missing
from triage.checks.engine.thresholds import Thresholds
from triage.checks.network.routes import is_loopback
from triage.checks.network.sites import RELOAD, Config, Directive, Site, configuration
from triage.checks.network.sockets import Listener, listeners
from triage.checks.network.trace import Trace
from triage.checks.reading import Reading, read, together
from triage.checks.services.cause import BACKUP, Step, cite_matching, command, is_plain, run
from triage.checks.services.nginx_config import KEY_MISMATCH
from triage.checks.system.files import both
from triage.core.events import Read
from triage.core.models import Evidence, Finding, Impact, Verification

_FIELDS = "-noout -subject -issuer -dates -serial -pubkey"
_TLS_PORTS = (443, 465, 636, 993, 995, 6443, 8443)
_STORES = "/etc/nginx", "/etc/letsencrypt/live", "/etc/ssl", "/etc/pki/tls"
_AVOID = "Do not turn verification off in the clients, or set the clock back."
_DAY = 86400
_MOST = 30


@dataclass(frozen=True)
class Certificate:
    subject: str
    issuer: str
    starts: float
    ends: float
    serial: str
    public_key: str
    evidence: tuple[Evidence, ...]

    @property
    def name(self) -> str:
        return "".join(re.findall(r"CN ?= ?([^,/\n]+)", self.subject)[-1:]) or self.subject or "this host"

    def trouble(self, now: float, limits: Thresholds) -> tuple[str, str, Impact] | None:
        """The rule, the words and the impact."""
        days, date = (self.ends - now) / _DAY, f"{datetime.fromtimestamp(self.ends, UTC):%Y-%m-%d}"
        if days <= 0:
            return "tls.expired", f"expired on {date}", Impact.SERVICE_DOWN
        if self.starts > now + 3600:
            return (
                "tls.not_yet_valid",
                f"is not valid before {datetime.fromtimestamp(self.starts, UTC):%Y-%m-%d}",
                Impact.SERVICE_DOWN,
            )
        if days < limits.certificate_routine_days:
            impact = Impact.FAILURE_IMMINENT if days < limits.certificate_urgent_days else Impact.DEGRADED
            return "tls.expiring", f"expires on {date}", impact
        return None


def parse_certificate(output: Read) -> Certificate | None:
    def field(pattern: str) -> str:
        return "".join(re.findall(rf"^ *+(?:{pattern}) ?[=:] ?(.*)", output.stdout, re.MULTILINE)[:1]).strip()

    def moment(text: str) -> float:
        return datetime.strptime(text, "%b %d %H:%M:%S %Y GMT").replace(tzinfo=UTC).timestamp() if text else 0

    try:
        starts, ends = moment(field("notBefore|Not Before")), moment(field("notAfter|Not After"))
    except ValueError:
        return None
    key = output.stdout.partition("-----BEGIN PUBLIC KEY")[2]
    proof = cite_matching(output, "^ *(?:subject|notBefore|notAfter|Not After)")
    return (
        Certificate(field("[sS]ubject"), field("[iI]ssuer"), starts, ends, field("serial"), key, proof)
        if ends
        else None
    )


def _in_file(path: str) -> str:
    return command("openssl", "x509", "-in", path)


def _on_port(place: str, name: str = "") -> str:
    connect = command("openssl", "s_client", "-connect", place, *(("-servername", name) if name else ()))
    return f"{connect} </dev/null 2>/dev/null | openssl x509"


def _load(source: str) -> Reading[Certificate | None]:
    return parse_certificate((yield from read(f"{source} {_FIELDS}", timeout=5)))


def examine(case: Case) -> Reading[None]:
    (config, (_, listening)), clock = yield from both(both(configuration(), listeners()), read("date +%s"))
    sites: dict[str, Site] = {}
    for site in config.sites if config else []:
        named = site.block.inherited("ssl_certificate")
        if config and named and site.request.tls and "$" not in named.value:
            sites.setdefault(config.resolved(named.value), site)
    ports = {site.port for site in sites.values()}
    others = {it.port: it for it in listening if it.kind == "tcp" and it.port in _TLS_PORTS and it.port not in ports}
    if not sites and not others:
        return case.not_applicable("certificates", "nothing here serves TLS")
    if not clock.ok:
        return case.unchecked("certificates", clock)
    now = int(clock.stdout)
    if len(sites) > _MOST:
        case.unchecked(
            "some certificates", f"only {_MOST} of {len(sites)} were read. Run `openssl x509 -checkend` on the rest."
        )
    yield from together(
        [
            *(
                _of_site(case, config, site, path, listening, now)
                for path, site in list(sites.items())[:_MOST]
                if config
            ),
            *(_of_listener(case, it, now) for it in others.values() if _may_dial(case, it.place)),
            *([_key_mismatch(case, config)] if config and sites and case.identity.root else []),
        ]
    )


def _may_dial(case: Case, place: str) -> bool:
    host = place.rpartition(":")[0].strip("[]")
    return is_loopback(host) or host in case.identity.addresses


def _nothing() -> Reading[Certificate | None]:
    yield from ()
    return None


def _of_listener(case: Case, listener: Listener, now: int) -> Reading[None]:
    served = yield from _load(_on_port(listener.place))
    if served and (trouble := served.trouble(now, case.thresholds)):
        holder = listener.process or "a program"
        trace = Trace(f"{holder} serves it on port {listener.port}", served.evidence, f"Renew it, and reload {holder}.")
        case.report(judged(trace, served, trouble, str(listener.port)))


def judged(trace: Trace, certificate: Certificate, trouble: tuple[str, str, Impact], subject: str) -> Finding:
    rule, words, impact = trouble
    detail = f"Clients refuse a certificate outside its dates. Its issuer is {certificate.issuer or 'not shown'}."
    return trace.finding(f"{rule}:{subject}", f"The certificate for {certificate.name} {words}", detail, _AVOID, impact)


def _of_site(case: Case, config: Config, site: Site, path: str, listening: list[Listener], now: int) -> Reading[None]:
    live = _may_dial(case, site.request.place) and any(it.port == site.port for it in listening)
    port = _on_port(site.request.place, site.name)
    output, served = yield from both(
        read(f"{_in_file(path)} {_FIELDS}", timeout=5), _load(port) if live else _nothing()
    )
    stored, directive = parse_certificate(output), site.block.inherited("ssl_certificate")
    if not stored and not served and (is_missing(output) or "No such file" not in output.stderr):
        return case.unchecked(f"the certificate {path}", output)
    bad = next((it for it in (stored, served) if it and it.trouble(now, case.thresholds)), None)
    if not bad or not directive or not (trouble := bad.trouble(now, case.thresholds)):
        return
    trace = Trace(
        f"{directive.where} serves {path}", (*bad.evidence, *directive.evidence), f"Renew {path}, and reload nginx."
    )
    reload = RELOAD if live else RELOAD[:1]
    if stored and bad is served:
        if stored.subject != bad.subject:
            return  # another server block answered
        trace = replace(trace, summary=f"{path} has been renewed, but nginx still serves the old one", advice="")
        trace = trace.citing(*stored.evidence).mended("Reload nginx", *reload)
    elif stored and is_plain(path):
        trace = yield from _renewal(trace, config, site, stored, now, case.thresholds)
        trace = trace.mended(trace.action, *trace.steps, *reload) if trace.steps else trace
    seconds = case.thresholds.certificate_routine_days * _DAY
    check = Verification(
        command=f"{port if live else _in_file(path)} -noout -checkend {seconds}", expect="will not expire"
    )
    case.report(judged(trace.proved_by(check), bad, trouble, path))


def _pair(config: Config, block: Directive) -> tuple[Directive, str, Directive, str] | None:
    certificate, key = block.inherited("ssl_certificate"), block.inherited("ssl_certificate_key")
    return (
        (certificate, config.resolved(certificate.value), key, config.resolved(key.value))
        if certificate and key
        else None
    )


def _files(*folders: str) -> Reading[list[str]]:
    """The system's trusted authorities are links, in folders that hold hundreds."""
    found = yield from read(
        command("find", *dict.fromkeys(folders), "-maxdepth", 3, "(", "-type", "f", "-o", "-path", "*/live/*", ")"),
        timeout=5,
    )
    return [it for it in dict.fromkeys(found.stdout.splitlines()) if is_plain(it)]


def _is_key(path: str) -> bool:
    return re.search(rf"(?:key(?:[\w.-]*\.pem)?|/private/[^/]+\.pem){BACKUP}?(?:\.new)?$", path) is not None


def _is_certificate(path: str) -> bool:
    return (
        bool(re.search(r"\.(?:crt|pem|cer)\b[^/]*$", path))
        and not _is_key(path)
        and "ca-" not in posixpath.basename(path)
    )


def _key_beside(certificate: str, files: list[str]) -> str | None:
    def stem(path: str) -> str:
        return re.sub(r"[._-]?(?:fullchain|privkey|cert|crt|cer|key|pem)\b", "", posixpath.basename(path))

    keys = [it for it in files if _is_key(it) and stem(it) == stem(certificate)]
    near = [it for it in keys if posixpath.dirname(it) == posixpath.dirname(certificate)] or keys
    return near[0] if len(near) == 1 else None


def _renewal(
    trace: Trace, config: Config, site: Site, old: Certificate, now: int, limits: Thresholds
) -> Reading[Trace]:
    if not (pair := _pair(config, site.block)):
        return trace
    directive, path, key_directive, key = pair
    files = yield from _files(posixpath.dirname(path), posixpath.dirname(key), *_STORES)
    paths = [it for it in files if _is_certificate(it) and it != path][:_MOST]
    loaded = zip(paths, (yield from together(_load(_in_file(it)) for it in paths)), strict=True)
    fresh = [(at, it) for at, it in loaded if it and it.name == old.name and not it.trouble(now, limits)]
    # Never from a certificate that an authority signed to one that nobody trusts.
    fresh = [(at, it) for at, it in fresh if it.issuer != it.subject or old.issuer == old.subject]
    for other, new in sorted(fresh, key=lambda it: (-it[1].ends, "fullchain" not in it[0])):
        steps: list[Step | None] = [(yield from directive.changed(directive.value, other))]
        if new.public_key != old.public_key:
            if not (its_key := _key_beside(other, files)) or its_key == key:
                continue
            steps = yield from _both_changed(directive, other, key_directive, its_key)
        trace = replace(trace, summary=f"{trace.summary}, although {other} is newer", advice="")
        return trace.citing(*new.evidence).mended(f"Serve {other}", *steps)
    if "letsencrypt" in path:
        return replace(trace, advice="Run `certbot renew`, find why its timer did not, and reload nginx.")
    if old.issuer != old.subject or path == key or not is_plain(key):
        return replace(trace, advice=f"Have {old.issuer} issue a new one, put it in {path}, and reload nginx.")
    kept = f"{path}.until-{datetime.fromtimestamp(old.ends, UTC):%Y%m%d}"
    sign = run("openssl", "x509", "-in", kept, "-signkey", key, "-days", 365, "-out", path)
    trace = replace(trace, advice="It is self-signed, so clients that hold a copy of it will need the new one.")
    return trace.mended(f"Sign {path} anew for a year, with the same key and names", run("cp", "-p", path, kept), sign)


def _both_changed(certificate: Directive, path: str, key: Directive, key_path: str) -> Reading[list[Step | None]]:
    """One edit where the lines are near each other, since the context of the second might include the first."""
    first, second = (
        (yield from certificate.changed(certificate.value, path)),
        (yield from key.changed(key.value, key_path)),
    )
    if first and second and first.path == second.path and (certificate.value in second.old):
        second = second.model_copy(
            update={side: getattr(second, side).replace(certificate.value, path, 1) for side in ("old", "new")}
        )
    return [first, second]


def _key_mismatch(case: Case, config: Config) -> Reading[None]:
    """Keys are never read. nginx's own test says whether one fits, before the fix and after it."""
    test = yield from read("nginx -t")
    found = KEY_MISMATCH.search(test.text)
    pairs = [pair for site in config.sites if found and (pair := _pair(config, site.block)) and pair[3] == found[1]]
    if not pairs:
        return
    files = yield from _files(*(posixpath.dirname(it) for pair in pairs for it in (pair[1], pair[3])))
    directive, path, key_directive, key = min(pairs, key=lambda it: _key_beside(it[1], files) == it[3])
    trace = Trace(
        f"the key {key} ({key_directive.where}) does not match the certificate {path}",
        (*cite_matching(test, "SSL_CTX_use_PrivateKey"), *key_directive.evidence, *directive.evidence),
        "Find the key with which the certificate was requested, or have one issued for this key.",
    )
    in_use = {config.resolved(it.value) for it in config.top.within("ssl_certificate_key", "ssl_certificate")}
    spare = [it for it in files if it not in in_use and "snakeoil" not in it]
    keys = [it for it in [_key_beside(path, files)] if it and it != key] or [it for it in spare if _is_key(it)]
    certificates = [
        it for it in spare if _is_certificate(it) and _key_beside(re.sub(rf"{BACKUP}$", "", it), files) == key
    ]
    passes = Verification(command="nginx -t", expect="successful")
    running = (yield from read("pidof nginx")).ok
    then = RELOAD if running else (RELOAD[0], run("systemctl", "restart", "nginx.service"))
    for line, candidates in ((key_directive, keys), (directive, certificates)):
        if len(candidates) == 1 and not trace.steps:
            edit = yield from line.changed(line.value, candidates[0])
            trace = trace.mended(f"Point {line.where} at {candidates[0]}", edit, *then, verify=passes)
    symptom, impact = (
        ("nginx will fail at its next start", Impact.FAILURE_IMMINENT)
        if running
        else ("nginx cannot start", Impact.SERVICE_DOWN)
    )
    avoid = "Do not overwrite either file: a lost key cannot be made again."
    case.report(trace.finding(f"tls.key_mismatch:{key}", symptom, "nginx refuses such a pair.", avoid, impact))


CHECK = Check("certificates", examine, r"cert|tls|ssl|https|expir")

"""What people paste when a site or a network is down: curl, nginx's error log, openssl, dig and ping."""

import re
import time

from triage.checks.base import Format, quote
from triage.checks.engine.thresholds import Thresholds
from triage.checks.network.certificates import judged, parse_certificate
from triage.checks.network.trace import Trace
from triage.checks.system.wording import fault
from triage.core.events import Read
from triage.core.models import Finding, Impact

_DOWN, _DEGRADED = Impact.SERVICE_DOWN, Impact.DEGRADED
_LOGGED = r"^\d{4}/\d\d/\d\d [\d:]{8} \[\w++\] \d++#\d++: "
_STATUS = r"^(?:< )?HTTP/[\d.]++ (\d{3})\b.*"
_LOSS = r"^\d++ packets transmitted, .*? ([\d.]++)% packet loss.*"
_LOOK = "Run Triage against that machine to follow it to its cause."

# A pattern, the rule, what it means, and the impact.
Sign = tuple[str, str, str, Impact]
_LOG_SIGNS: tuple[Sign, ...] = (
    (r"\(111: .* to upstream", "web.upstream", "nothing listens at the upstream", _DOWN),
    (r"\(2: .* to upstream", "web.upstream", "the upstream's socket does not exist", _DOWN),
    (r"\(13: .* to upstream", "web.upstream", "permissions or SELinux keep nginx from the upstream", _DOWN),
    (r"\((?:11|101|113): .* to upstream|no live upstreams", "web.upstream", "the upstream takes no connections", _DOWN),
    (r"upstream timed out", "web.upstream", "the upstream does not answer in time", _DOWN),
    (r"upstream prematurely closed|\(104: .* from upstream", "web.upstream", "the upstream hangs up", _DEGRADED),
    (r'" (?:failed|is forbidden) \(13: ', "web.files", "nginx's workers are denied a file", _DOWN),
    (r"redirection cycle", "web.error", "a rewrite or try_files leads in a circle", _DOWN),
    (r"worker_connections are not enough|\(24: ", "web.error", "nginx has run out of connections or open files", _DOWN),
)
_CLIENT_SIGNS: tuple[Sign, ...] = (
    (r"certificate has expired", "tls.expired", "the server's certificate has expired", _DOWN),
    (r"certificate is not yet valid", "tls.not_yet_valid", "the certificate is too new, or the clock is behind", _DOWN),
    (r"^curl: \((?:35|51|60)\)", "web.error", "the TLS handshake or the certificate's check fails", _DOWN),
    (r"^curl: \((?:7|28|52|56)\)", "web.error", "the server cannot be reached, or does not answer", _DOWN),
    (r"^curl: \(22\).* 5\d\d", "web.error", "the server answers with an error", _DOWN),
    (
        r"^curl: \(6\)|status: (?:SERVFAIL|REFUSED)|no servers could be reached|Temporary failure in name resolution",
        "dns.resolver",
        "the name cannot be resolved",
        _DOWN,
    ),
    (r"status: NXDOMAIN|^ping: .*not known", "dns.resolver", "the name does not exist in DNS", _DEGRADED),
    (r"connect: Network is unreachable", "net.no_default_route", "there is no route to that address", _DOWN),
)


def _finding(output: Read, line: str, key: str, meaning: str, impact: Impact) -> Finding:
    title = meaning if meaning.startswith("nginx") else meaning[0].upper() + meaning[1:]
    avoid = "Do not open permissions to all, switch verification off or flush the firewall."
    return fault(
        key, title, f'It says "{line.strip()[:300]}".', quote(output, line[:400]), impact, advice=_LOOK, avoid=avoid
    )


def _signs(output: Read, signs: tuple[Sign, ...]) -> list[Finding]:
    found: dict[str, Finding] = {}
    for line in (it[:2000] for it in output.stdout.splitlines()):
        if sign := next((it for it in signs if re.search(it[0], line)), None):
            _, rule, meaning, impact = sign
            named = re.search(r'upstream: "\w+://(?:unix:)?(/[^:"]+|[^/"]+)', line) or re.search(r'"(/[^" ]*)"', line)
            key = f"{rule}:{named[1] if named else 'pasted'}"
            if len(found) < 20 and (key not in found or impact is _DOWN):
                found[key] = _finding(output, line, key, meaning + (f": {named[1]}" if named else ""), impact)
    return list(found.values())


def _error_log(output: Read, _: Thresholds) -> list[Finding] | None:
    if not re.search(_LOGGED, output.stdout, re.MULTILINE):
        return None
    findings = _signs(output, _LOG_SIGNS)
    # Missing pages and failed handshakes are the visitors' doing. Anything graver that is not known is not health.
    return findings if findings or not re.search(r"\[(?:emerg|alert)\]", output.stdout) else None


def _client(output: Read, _: Thresholds) -> list[Finding] | None:
    findings = _signs(output, _CLIENT_SIGNS)
    statuses = list(re.finditer(_STATUS, output.stdout, re.MULTILINE))
    if statuses and (code := int(statuses[-1][1])) >= 403 and code not in (405, 501):
        meaning = f"the server answers {code}" + ", so its upstream is at fault" * (code in (502, 504))
        findings.append(
            _finding(output, statuses[-1][0], "web.error:pasted", meaning, _DOWN if code >= 500 else _DEGRADED)
        )
    loss = re.search(_LOSS, output.stdout, re.MULTILINE)
    if loss and float(loss[1]) > 1:
        impact = _DOWN if float(loss[1]) == 100 else _DEGRADED
        findings.append(
            _finding(
                output, loss[0], "net.packet_loss:pasted", f"{loss[1]}% of the pings are lost, or filtered", impact
            )
        )
    well = statuses or loss or re.search(r"status: NOERROR|Verify return code: 0 ", output.stdout)
    return findings if findings or well else None


def _certificate(output: Read, limits: Thresholds) -> list[Finding] | None:
    if not (certificate := parse_certificate(output)):
        return None
    trouble = certificate.trouble(time.time(), limits)
    trace = Trace("so its dates say", certificate.evidence, "If it is in use, renew it and reload what serves it.")
    return [judged(trace, certificate, trouble, "pasted")] if trouble else []


FORMATS = (
    Format("nginx's error log", r"nginx/\S*error", _LOGGED, _error_log),
    Format(
        "a network client",
        r"^(?:curl|dig|ping6?|openssl s_client)\b",
        rf"{_STATUS}|{_LOSS}|^curl: \(\d|^ping: |"
        r"^;; (?:->>HEADER|no servers|connection timed out)|^ *+Verify return code",
        _client,
    ),
    Format("a certificate", r"^openssl x509\b", r"^notAfter=|^ ++Not After :", _certificate),
)

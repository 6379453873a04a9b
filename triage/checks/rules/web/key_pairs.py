"""A site's certificate and key, and the other files on the machine that could take their place."""

import posixpath
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from triage.checks.engine import Case, Cause, Reading, Step, command, read, together, unless_incomplete
from triage.checks.facts.certificates import Certificate, describe, in_file, parse_certificate
from triage.checks.facts.config_tests import TESTS, parse_complaints
from triage.checks.facts.directives import TITLES
from triage.checks.facts.key_pairs import Pair
from triage.checks.facts.paths import BACKUP, is_plain
from triage.checks.repairs.web_edits import changed, reload_steps
from triage.checks.rulebook.web import TLS_KEY_MISMATCH
from triage.core.models import EditStep, Impact, Verification
from triage.core.regex import Regex

_STORES = "/etc/nginx", "/etc/letsencrypt/live", "/etc/ssl", "/etc/pki/tls"
_KEY = Regex(rf"(?:key(?:[\w.-]*\.pem)?|/private/[^/]+\.pem){BACKUP}?(?:\.new)?$")
_MOST_CANDIDATES = 30  # for a successor; the nearest are tried


def renewal(cause: Cause, pair: Pair, old: Certificate, is_sound: Callable[[Certificate], bool]) -> Reading[Cause]:
    """How a certificate that is outside its dates is replaced. A reload must follow."""
    if not is_plain(pair.path):
        return cause
    files, server = (yield from files_near(pair)), TITLES[pair.key.software]
    for path, new in (yield from _successors(old, pair.path, files)):
        if is_sound(new) and (switch := (yield from switch_to(path, new.public_key == old.public_key, pair, files))):
            cause = replace(cause, summary=f"{cause.summary}, although {path} is newer", advice=f"Serve {path}.")
            return cause.citing(*new.evidence).mended(f"Serve {path}", *switch)
    if "letsencrypt" in pair.path:
        return replace(cause, advice=f"Run `certbot renew`, find why its timer did not, and reload {server}.")
    if not old.is_self_signed or pair.path == pair.key_path or not is_plain(pair.key_path):
        return replace(cause, advice=f"Have {old.issuer} issue a new one, put it in {pair.path}, and reload {server}.")
    kept = f"{pair.path}.until-{old.ends:%Y%m%d}"
    return replace(cause, advice="It is self-signed, so clients that hold a copy of it will need the new one.").mended(
        f"Sign {pair.path} anew for a year, with the same key and names",
        command("cp", "-p", pair.path, kept),
        command("openssl", "x509", "-in", kept, "-signkey", pair.key_path, "-days", 365, "-out", pair.path),
    )


def files_near(pair: Pair) -> Reading[list[str]]:
    return _files_in(posixpath.dirname(pair.path), posixpath.dirname(pair.key_path), *_STORES)


def other_certificates(path: str, files: Sequence[str]) -> Reading[dict[str, Certificate]]:
    paths = [other for other in files if _is_certificate(other) and other != path]
    paths = sorted(paths, key=lambda other: -len(posixpath.commonprefix([other, path])))[:_MOST_CANDIDATES]
    outputs = yield from together(describe(in_file(other)) for other in paths)
    return {other: found for other, found in zip(paths, map(parse_certificate, outputs), strict=True) if found}


def _successors(old: Certificate, path: str, files: Sequence[str]) -> Reading[list[tuple[str, Certificate]]]:
    """Other certificates for the same name, the longest lasting first."""
    found = {}
    for other, new in (yield from other_certificates(path, files)).items():
        # Never from a certificate that an authority signed to one that nobody trusts.
        if new.name == old.name and (old.is_self_signed or not new.is_self_signed):
            found[other] = new
    best_first = sorted(found, key=lambda other: (found[other].ends, "fullchain" in other), reverse=True)
    return [(other, found[other]) for other in best_first]


def switch_to(path: str, same_key: bool, pair: Pair, files: Sequence[str]) -> Reading[list[Step | None]]:
    if pair.key is pair.certificate:  # written in place, so that the file keeps its mode
        key_path = key_beside(path, files)
        return (
            [f"{command('cat', path, key_path)} > {command(pair.path)}"] if key_path and key_path != pair.path else []
        )
    old_path = pair.certificate.value
    first = yield from changed(pair.certificate, old_path, path)
    if same_key:
        return [first]
    key_path = key_beside(path, files)
    if not key_path or key_path == pair.key_path:
        return []
    second = yield from changed(pair.key, pair.key.value, key_path)
    if second and second.path == pair.certificate.path:  # the lines around it may hold what the first edit changes
        old, new = second.old.replace(old_path, path, 1), second.new.replace(old_path, path, 1)
        second = EditStep(path=second.path, old=old, new=new)
    return [first, second]


def key_mismatch(case: Case, pairs: Sequence[Pair]) -> Reading[None]:
    """Keys are never read. nginx's own test says whether one fits, before the fix and after it."""
    complaints = parse_complaints("nginx", (yield from read(TESTS["nginx"])))
    key_path = complaints[0].mismatched_key if complaints else ""
    if not key_path or not (users := [pair for pair in pairs if pair.key_path == key_path]):
        return
    pair = min(users, key=lambda user: _stem(user.path) == _stem(key_path))
    summary = f"the key {key_path} ({pair.key.where}) does not match the certificate {pair.path}"
    cause = Cause(summary, (*complaints[0].evidence, *pair.key.evidence, *pair.certificate.evidence))
    cause = (yield from unless_incomplete(with_another_key(cause, pair, pairs))) or cause
    passes = Verification(command=TESTS["nginx"], expect="successful")
    if (yield from read("pidof nginx")).lines:
        cause = cause.then(*reload_steps(pair.key), verify=passes)
        trouble, impact = "will fail at its next start", Impact.FAILURE_IMMINENT
    elif (yield from read("systemctl is-enabled nginx.service")).lines in (["disabled"], ["masked"]):
        return  # it is off on purpose
    else:
        cause = cause.then(TESTS["nginx"], "systemctl restart nginx.service", verify=passes)
        trouble, impact = "cannot start", Impact.SERVICE_DOWN
    case.report(TLS_KEY_MISMATCH.finding(key_path, cause, impact=impact, server="nginx", trouble=trouble))


def with_another_key(cause: Cause, pair: Pair, pairs: Sequence[Pair]) -> Reading[Cause]:
    """The one that is named after the certificate, or else the only one that no site uses."""
    files = yield from _files_in(posixpath.dirname(pair.path), posixpath.dirname(pair.key_path))
    in_use = {other.key_path for other in pairs}
    spare = [path for path in files if _KEY.search(path) and path not in in_use and "snakeoil" not in path]
    own_key = key_beside(pair.path, files)
    keys = [own_key] if own_key and own_key != pair.key_path else spare
    if len(keys) != 1:
        return cause
    return cause.mended(f"Point {pair.key.where} at {keys[0]}", (yield from changed(pair.key, pair.key.value, keys[0])))


def _files_in(*folders: str) -> Reading[list[str]]:
    """The system's trusted authorities are links, in folders that hold hundreds."""
    tests = "-maxdepth", 3, "(", "-type", "f", "-o", "-path", "*/live/*", ")"
    found = yield from read(command("find", *dict.fromkeys(folders), *tests), timeout=5)
    return [path for path in dict.fromkeys(found.lines) if is_plain(path)]


def _is_certificate(path: str) -> bool:
    name = posixpath.basename(path)
    return bool(re.search(r"\.(?:crt|pem|cer)\b", name)) and not _KEY.search(path) and "ca-" not in name


def key_beside(certificate: str, files: Sequence[str]) -> str | None:
    keys = [path for path in files if _KEY.search(path) and _stem(path) == _stem(certificate)]
    nearest = [path for path in keys if posixpath.dirname(path) == posixpath.dirname(certificate)] or keys
    return nearest[0] if len(nearest) == 1 else None


def _stem(path: str) -> str:
    return re.sub(r"[._-]?(?:fullchain|privkey|cert|crt|cer|key|pem)\b", "", posixpath.basename(path))

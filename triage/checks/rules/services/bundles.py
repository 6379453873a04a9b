"""A PEM file that should hold a certificate and its key, and has only the certificate. No key is read."""

import posixpath
from dataclasses import replace

from triage.checks.engine import Cause, Reading, command, read, together
from triage.checks.facts.certificates import describe, in_file, parse_certificate
from triage.checks.facts.config_tests import Complaint
from triage.checks.facts.files import stat_files
from triage.checks.facts.paths import is_plain
from triage.core.regex import Regex

_NO_KEY = Regex(r"No Private Key found in (?:'[^']++' or )?'(/[^']+)\.key'")
_STORES = ("/etc/letsencrypt/live", "/etc/ssl", "/etc/pki/tls", "/etc/haproxy")
_MOST_CERTIFICATES = 200


def without_key(cause: Cause, complaint: Complaint) -> Reading[Cause | None]:
    """HAProxy also looks for the key in NAME.key, so a link there mends it and copies nothing."""
    if not (said := _NO_KEY.search(complaint.message)) or not is_plain(bundle := said[1]):
        return None
    advice = f"Append its private key to {bundle}, and mend whatever wrote that file without it."
    cause = replace(cause, summary=f"{bundle} has no private key; {cause.summary}", advice=advice)
    twins = yield from _with_the_same_key(bundle)
    keys = list((yield from stat_files(key for twin in twins for key in _usual_keys(twin))))
    if len(keys) != 1:
        return cause
    cause = replace(cause, detail=f"{keys[0]} lies with a certificate that has the same public key.")
    return cause.mended(f"Link {bundle}.key to {keys[0]}", command("ln", "-s", keys[0], f"{bundle}.key"))


def _with_the_same_key(bundle: str) -> Reading[list[str]]:
    """The system's trusted authorities are links, and so are left out."""
    names = "(", "-name", "*.crt", "-o", "-name", "fullchain.pem", "-o", "-name", "cert.pem", ")"
    tests = "-maxdepth", 3, *names, "(", "-type", "f", "-o", "-path", "*/live/*", ")"
    listed = (yield from read(command("find", *_STORES, *tests), timeout=5)).lines
    paths = list(dict.fromkeys([bundle, *filter(is_plain, listed)]))
    if len(paths) > _MOST_CERTIFICATES:
        return []
    outputs = yield from together(describe(in_file(path)) for path in paths)
    keys = [certificate.public_key if certificate else "" for certificate in map(parse_certificate, outputs)]
    return [path for path, key in zip(paths, keys, strict=True) if key and key == keys[0]]


def _usual_keys(certificate: str) -> list[str]:
    folder, name = posixpath.split(certificate)
    if name in ("fullchain.pem", "cert.pem"):
        return [f"{folder}/privkey.pem", f"{folder}/key.pem"]
    homes = (folder, "/etc/ssl/private", "/etc/pki/tls/private")
    return [f"{home}/{posixpath.splitext(name)[0]}.key" for home in homes]

"""known_hosts as OpenSSH reads it. The user's files are only ever read; Triage adds to a file of its own."""

import base64
import hashlib
import hmac
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import paramiko

from triage.core.transport import Prompts
from triage.transports.ssh import failures
from triage.transports.ssh.fallback.options import known_hosts_files
from triage.transports.ssh.route import Route


@dataclass(frozen=True)
class _Line:
    marker: str
    kind: str
    key: str  # base64
    where: str


class HostKeys:
    def __init__(self, route: Route, own_file: Path) -> None:
        self._route = route
        self._own_file = own_file
        alias = route.option("hostkeyalias")
        self._bare = (alias or route.host).lower()
        self._name = self._bare if route.port == 22 or alias else f"[{self._bare}]:{route.port}"
        files = [*known_hosts_files(route), own_file]
        self._lines = [line for file in files for line in _matching(file, self._name)]
        # OpenSSH also takes the key listed for the bare name, but does not hold a different one against the host.
        self._of_any_port = [line for file in files for line in _matching(file, self._bare)]

    def preferring_known(self, algorithms: tuple[str, ...]) -> tuple[str, ...]:
        kinds = {line.kind for line in self._lines or self._of_any_port if not line.marker}
        return tuple(sorted(algorithms, key=lambda name: ("ssh-rsa" if name.startswith("rsa-") else name) not in kinds))

    def check(self, key: paramiko.PKey, prompts: Prompts) -> None:
        """Returns only if the key is known, or a person has just vouched for it."""
        route, lines, presented = self._route, [*self._lines, *self._of_any_port], key.get_base64()
        for line in lines:
            if (line.marker, line.key) == ("@revoked", presented):
                raise failures.revoked(route, key.fingerprint, f"at {line.where}")
        if any((line.marker, line.key) == ("", presented) for line in lines):
            return
        if stale := next((line for line in self._lines if not line.marker), None):
            raise failures.changed(route, key.fingerprint, stale.where)
        described = f"{key.get_name()} {key.fingerprint}"
        if route.requires("stricthostkeychecking") or not prompts.trust(self._name, described):
            certified = any(line.marker == "@cert-authority" for line in lines)
            raise failures.unknown(
                route, key.fingerprint, ["host certificates need the ssh program"] if certified else []
            )
        with self._own_file.open("a") as file:
            file.write(f"{self._name} {key.get_name()} {presented}\n")


def _matching(file: Path, name: str) -> Iterator[_Line]:
    try:
        text = file.read_text("utf-8-sig", "replace")
    except OSError:
        return
    for number, line in enumerate(text.splitlines(), start=1):
        fields = line.split()
        marker = fields.pop(0) if line.lstrip().startswith("@") else ""
        if len(fields) >= 3 and not fields[0].startswith("#") and _names(fields[0], name) and _is_whole(fields[2]):
            yield _Line(marker, fields[1], fields[2], f"{file}:{number}")


def _names(patterns: str, name: str) -> bool:
    if hashed := re.fullmatch(r"\|1\|([A-Za-z0-9+/]{27}=)\|(\S+)", patterns):
        return (
            base64.b64encode(hmac.digest(base64.b64decode(hashed[1]), name.encode(), hashlib.sha1)).decode()
            == hashed[2]
        )
    hits = [
        pattern
        for pattern in patterns.lower().split(",")
        if pattern.lstrip("!") == name
        or (
            re.search(r"[*?]", pattern)
            and re.fullmatch(re.escape(pattern.lstrip("!")).replace(r"\*", ".*").replace(r"\?", "."), name)
        )
    ]
    return bool(hits) and not any(pattern.startswith("!") for pattern in hits)


def _is_whole(key: str) -> bool:
    """Whether a key is a complete run of length-prefixed fields, and so was not cut short."""
    try:
        blob = base64.b64decode(key, validate=True)
    except ValueError:
        return False
    position, fields = 0, 0
    while position < len(blob):
        position += 4 + int.from_bytes(blob[position : position + 4])
        fields += 1
    return position == len(blob) and fields > 1

"""Paths that a target printed, and whether they can be trusted in a command."""

import posixpath
import re
from collections.abc import Iterator

from triage.core.redaction import MARKER
from triage.core.regex import Regex

BACKUP = r"(?:~|[._-](?:bak|backup|orig|old|save|saved|good|prev|disabled|off|moved|dpkg-old|rpmsave)[\w.-]{0,20})"
_SHARED = Regex(r"/[^/]*|/var/[^/]+|/usr(?:/local)?(?:/[^/]+)?|/run/(?:lock|user|systemd)|/dev/shm")


def is_nameable(path: str) -> bool:
    """Whether it reached Triage unharmed, so that a command which quotes it names the same file."""
    return path.startswith("/") and path.isprintable() and MARKER not in path and "\ufffd" not in path


def is_plain(path: str) -> bool:
    """For a path picked out of a log or a setting: whether it is absolute, and means what it seems to."""
    return re.fullmatch(r"(?>(?:/[\w@+.,=: ~-]++)+)", path) is not None and posixpath.normpath(path) == path


def is_shared(path: str) -> bool:
    """Whether it belongs to no one service, as /var/lib and /usr/local/bin do not."""
    return _SHARED.fullmatch(path) is not None


def paths_in(text: str) -> Iterator[str]:
    for found in re.findall(r"(?<![\w./}-])/[\w@+./-]++", text):
        if is_plain(path := found.rstrip("./")):
            yield path


def lineage(path: str) -> list[str]:
    """From the first folder below the root down to the path itself."""
    parts = path.split("/")
    return ["/".join(parts[:end]) for end in range(2, len(parts) + 1)]

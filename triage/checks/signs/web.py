"""What a line of nginx's error log, or of a web client, means. The first sign that matches counts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from triage.checks.engine import Rule
from triage.checks.rulebook.web import TLS_EXPIRED, TLS_NOT_YET_VALID, WEB_ERROR, WEB_FILES, WEB_UPSTREAM
from triage.core.models import Impact

LOOK_FURTHER = "Run Triage against that machine to follow it to its cause."


@dataclass(frozen=True)
class Sign:
    pattern: str
    rule: Rule
    meaning: str = ""
    impact: Impact = Impact.SERVICE_DOWN


LOG_SIGNS = (
    Sign(r"\(111: .* to upstream", WEB_UPSTREAM, "nothing listens at the upstream"),
    Sign(r"\(2: .* to upstream", WEB_UPSTREAM, "there is no socket at the upstream"),
    Sign(r"\(13: .* to upstream", WEB_UPSTREAM, "permissions or SELinux keep it from the upstream"),
    Sign(r"\((?:11|101|113): .* to upstream|no live upstreams", WEB_UPSTREAM, "it cannot connect to the upstream"),
    Sign(r"upstream timed out", WEB_UPSTREAM, "no answer comes in time from the upstream"),
    Sign(
        r"upstream prematurely closed|\(104: .* from upstream",
        WEB_UPSTREAM,
        "the connection is cut by the upstream",
        Impact.DEGRADED,
    ),
    Sign(r'" (?:failed|is forbidden) \(13: ', WEB_FILES, "its workers are denied the file"),
    Sign(r"redirection cycle", WEB_ERROR, "a rewrite or try_files leads in a circle"),
    Sign(r"worker_connections are not enough|\(24: ", WEB_ERROR, "it has run out of connections or open files"),
)
CLIENT_SIGNS = (
    Sign(r"certificate has expired", TLS_EXPIRED),
    Sign(r"certificate is not yet valid", TLS_NOT_YET_VALID, "it is too new, or the clock is behind"),
    Sign(r"^curl: \((?:35|51|60)\)", WEB_ERROR, "the TLS handshake or the certificate's check goes wrong"),
    Sign(r"^curl: \((?:7|28|52|56)\)", WEB_ERROR, "the server cannot be reached, or does not answer"),
    Sign(r"^curl: \(22\).* 5\d\d", WEB_ERROR, "the server answers with an error"),
)


def first_sign(signs: Sequence[Sign], line: str) -> Sign | None:
    return next((sign for sign in signs if re.search(sign.pattern, line)), None)

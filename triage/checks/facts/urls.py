"""The pages that a text speaks of. It may come from an alert, so only what is harmless to ask for is kept."""

import re
from urllib.parse import unquote

from triage.core.regex import Regex
from triage.core.values import value_class

MOST_URLS = 5
_URL = Regex(
    r"(?i)(?<![\w./@:%~-])(?:(?P<scheme>https?)://(?:[^\s/@]++@)?)?"
    r"(?:(?P<host>[a-z0-9][a-z0-9.-]*+|\[[\da-f:]++\])(?::(?P<port>[0-9]{1,5})\b)?)?(?P<path>/[^\s?#;,\"'`<>()|]*+)?"
    r"(?P<query>\?\S++)?"
)
_PATH = Regex(r"/[\w./~%+@:=-]{0,199}", re.ASCII)
_ACTION = Regex(
    r"(?i)delet|remov|destroy|purge|flush|truncat|log[-_]?(?:out|off)|sign[-_]?(?:out|off)|subscri|shutdown|reboot"
    r"|restart|reload|reset|revoke|cancel|disable|activat|install|upgrade|migrat|rollback|deploy|trigger|cron|webhook"
    r"|(?<![a-z])(?:del|rm|drop|wipe|erase|clear|clean(?:up)?|kill|stop|start|halt|quit|exit|drain|run|exec(?:ute)?"
    r"|send|resend|pay|charge|refund|transfer|confirm|verify|approve|accept|reject|create|add|update|set|save|submit"
    r"|enable|toggle|sync|import|restore|rebuild|reindex|setup|seed|(?:un)?(?:ban|lock|publish)|vote|buy)(?![a-z])"
)
_A_FILE = Regex(
    r"/(?:etc|var|usr|srv|opt|home|tmp|dev|proc|run|mnt|boot|root|sys|lib\d*|s?bin)(?:/|$)|.*/\.|.*\.(?:log|conf|sock)$"
)


@value_class
class Url:
    scheme: str  # each is empty, or 0, if it was not given
    host: str
    port: int
    path: str

    @property
    def ports(self) -> tuple[int, ...]:
        """Those that it may mean; none for any."""
        return (self.port,) if self.port else {"http": (80,), "https": (443,)}.get(self.scheme, ())

    def __str__(self) -> str:
        scheme, port = f"{self.scheme}://" if self.scheme else "", f":{self.port}" if self.port else ""
        return f"{scheme}{self.host}{port}{self.path}"


def is_harmless_path(path: str) -> bool:
    """Whether it is plain, and does not sound as if a GET of it did something."""
    decoded = unquote(path)
    if not _PATH.fullmatch(path) or re.search(r"\.\.|[%?;\x00-\x1f]", decoded):
        return False
    return not _ACTION.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "-", decoded)) and not _ACTION.search(decoded)


def urls_in(text: str) -> list[Url]:
    """Without their queries. A bare word with a dot counts, though it may be no host: the caller knows its sites."""
    found = []
    for url in _URL.finditer(text):
        host, port = (url["host"] or "").lower().rstrip("."), int(url["port"] or 0)
        path = (url["path"] or "").rstrip(".:!]*")
        is_a_host = url["scheme"] or "." in host or host == "localhost" or (port and not host.isdigit())
        is_a_page = not host and len(path) > 1 and not _A_FILE.match(path)
        if port < 2**16 and (is_a_host if host else is_a_page):
            found.append(Url((url["scheme"] or "").lower(), host, port, path))
    return list(dict.fromkeys(found))

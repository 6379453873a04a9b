"""How grave one line of any program's log sounds."""

import tomllib
from enum import IntEnum
from functools import cache
from pathlib import Path

from triage.core.regex import Regex

_LONGEST_HEAD = 160  # a level is stated early in a line
_STATED = Regex(
    r"(?:\[(?:\w*+:)?|<|\blevel[=\":]++ ?\"?)"
    r"(?i:(emerg|alert|crit|fatal|panic|severe|err|warn|notice|note|info|debug|system))[a-zA-Z]*+(?:[\]>\",/ ]|$)"
    r"|\b(EMERG|ALERT|CRIT|FATA|PANIC|SEVERE|ERR|WARN|NOTICE|INFO|DEBUG|TRACE|DETAIL|HINT|STATEMENT|CONTEXT)"
    r"(?:ENCY|ICAL|L|OR|O|ING)?\b"
    r"|(?:^|[\]:] |PHP )(?i:(fatal|panic|crit|parse error|error|warning|notice|info|debug))(?: error|ical)?:"
    r"|^([EW]): "
)
_FATAL_LEVELS = ("emerg", "alert", "crit", "fata", "panic", "parse")
_ERROR_LEVELS = ("e", "severe")
_SYSTEM_ERROR = Regex(
    r"permission denied|no such file|already in use|no space left|too many open files|read-only file system"
    r"|cannot allocate memory|connection refused|operation not permitted|quota exceeded|cannot assign requested"
)
_COMPLAINT = Regex(
    r"(?<![\w/.=-])(?:errors?|fatal|fail(?:s|ed|ure)?|cannot|can't|could not|couldn't|unable|invalid|denied|missing"
    r"|not found|no such|refus(?:ed|ing)|exception|panic(?:ked)?|unknown|unrecogni[sz]ed|does(?: not|n't) exist|bad"
    r"|corrupt\w*+|not (?:set|allowed|permitted|valid|defined)|must|is required|timed out|out of memory|killed"
    r"|dead but|segmentation fault|core dumped|unresolved|unexpected|illegal|abort(?:ed|ing))(?![\w/=\[-]|\.\w)"
)
_NONE_OF_THEM = Regex(r"\b(?:0|no|without) (?:errors?|fail\w++)|\b(?:errors?|fail\w++)\"?: ?(?:0|none|null)\b")
_REQUEST = Regex(r'"[A-Z]{3,7} \S++ HTTP/[\d.]++"(?: \d{3}\b|$)')
EXCEPTION = Regex(r"(?<![\w./])(?:[\w.:$\\]*(?:Error|Exception)(?: \[\w++\])?(?::|$|\))|Errno::)")


class Gravity(IntEnum):
    NONE = 0
    WARNING = 1  # by its own account, though it names an error of the system
    COMPLAINT = 2  # it states no level, and its words sound wrong
    ERROR = 3
    FATAL = 4


def gravity_of(message: str) -> Gravity:
    gravity = _by_its_words(message)
    return Gravity.NONE if gravity and is_harmless(message) else gravity


def is_harmless(message: str) -> bool:
    """Whether harmless.toml lists it."""
    return any(text in message for text in _harmless_texts())


def sounds_wrong(message: str) -> bool:
    """By its words alone, whatever level it states."""
    lowered = message.lower()
    return bool(_COMPLAINT.search(lowered) and _COMPLAINT.search(_NONE_OF_THEM.sub("", lowered)))


def _by_its_words(message: str) -> Gravity:
    if " HTTP/" in message and _REQUEST.search(message):  # an access log's line is its visitor's words
        return Gravity.NONE
    lowered = message.lower()
    if stated := _STATED.search(message[:_LONGEST_HEAD]):
        level = stated[stated.lastindex or 0].lower()
        if level.startswith(_FATAL_LEVELS):
            return Gravity.FATAL
        if level.startswith(_ERROR_LEVELS):
            return Gravity.ERROR
        return Gravity.WARNING if level.startswith("w") and _SYSTEM_ERROR.search(lowered) else Gravity.NONE
    if _SYSTEM_ERROR.search(lowered) or EXCEPTION.search(message[:_LONGEST_HEAD]):
        return Gravity.ERROR
    return Gravity.COMPLAINT if sounds_wrong(message) else Gravity.NONE


@cache
def _harmless_texts() -> tuple[str, ...]:
    groups = tomllib.loads(Path(__file__).with_name("harmless.toml").read_text(encoding="utf-8-sig"))["harmless"]
    return tuple(text for group in groups for text in group["texts"])

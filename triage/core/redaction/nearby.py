"""A random-looking word within a few words of one that speaks of a secret or a login, whatever stands between."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice

from triage.core.redaction.looks import Look, look
from triage.core.redaction.names import Name, describes
from triage.core.redaction.syntax import LINE_END, MARKER, PREFIX, Span, line_before, secret_in
from triage.core.regex import Regex

_WORDS_AFTER, _WORDS_AFTER_SURE_NAME, _WORDS_BEFORE = 5, 8, 3
_REACH = 300  # in characters
_WORD = Regex(r"""(?:(?<=\\[nrt])|(?<!\\))(?>(?:[^\s\x00"'`\\]++|\\(?![nrt"]))+)""")
_LEAD = Regex(
    r"(?:\$=)?[(\[{<=:,>]*+(?:(?P<setting>-{0,2}[A-Za-z_][\w.-]*+)=(?=[^=])|(?P<account>[\w.@-]++)[:,%](?=.{8}))?"
)
_TRAIL = ".,;:)]}>\\"
_PUNCTUATION = _TRAIL + "=([{<-"
_UNEVEN = Regex(r"[0-9][A-Za-z]|[a-z][A-Z0-9]|[A-Z]{8}")  # cheap to find, and in nearly every random word
_LABEL = Regex(r"(?i:session|request|trace|span|container|image|pod|job|task|hash|sha\d*+|md5|ssid)")
_ALONE_BELOW = Regex(rf":[ \t\r]*+\n(?:{PREFIX}?[ \t\r]*+\n)?{PREFIX}?[ \t]*+(?P<word>\S{{8,200}}+){LINE_END}")


def nearby(text: str, names: list[Name]) -> Iterator[Span]:
    uneven = [found.start() for found in _UNEVEN.finditer(text)] if names else []
    for name in names:
        if bisect_left(uneven, name.start - _REACH) == bisect_left(uneven, name.end + 2 * _REACH):
            continue
        if text.startswith("+", name.end) or text.endswith("+", 0, name.start) or look(name.text) >= Look.OPAQUE:
            continue  # base64 spells short words by chance
        after = text[name.end : name.end + _REACH].partition("\n")[0]
        in_path = text.endswith("/", 0, name.start) or after.startswith("/")
        if _UNEVEN.search(after):
            yield from _following(text, name, name.end + len(after), in_path=in_path)
        if name.bar == Look.PLAIN and not in_path:
            if not after.startswith(("=", ":")):
                yield from _preceding(text, name)
            below = _ALONE_BELOW.match(text, name.end + len(after.rstrip()) - 1)
            if below and look(below["word"]) >= Look.OPAQUE:
                yield secret_in(below)


def _following(text: str, name: Name, end: int, *, in_path: bool) -> Iterator[Span]:
    sure = name.bar == Look.PLAIN and not in_path
    words = (word for word in _WORD.finditer(text, name.end, end) if word[0].strip(_PUNCTUATION))
    previous = ""
    for word in islice(words, _WORDS_AFTER_SURE_NAME if sure else _WORDS_AFTER):
        if MARKER in word[0]:
            return
        before, previous = previous, word[0]
        if len(word[0]) < 8 or not _UNEVEN.search(word[0]):
            continue
        # A checksum is as opaque as a key is, so it takes a surer name, and no name of the word's own, to mask one.
        follows_at_once = word.start() <= name.end + 2 and name.bar < Look.RANDOM and name.text.lower() != "key"
        has_own_name = '":' in text[word.start() - 4 : word.start()]
        opaque_will_do = (sure or follows_at_once) and not in_path and not has_own_name
        rest_of_path = word.start() == name.end and word[0].startswith("/")
        if not rest_of_path and (span := _secret(word, before, Look.OPAQUE if opaque_will_do else Look.RANDOM)):
            yield span


def _preceding(text: str, name: Name) -> Iterator[Span]:
    before = line_before(text, name.start)[-120:]
    if not _UNEVEN.search(before):
        return
    words = list(_WORD.finditer(text, name.start - len(before), name.start))
    for index in reversed(range(len(words))[-_WORDS_BEFORE:]):
        word = words[index]
        if MARKER in word[0]:
            return
        stands_alone = word.end() < name.start and not word[0].endswith((":", "]")) and "=" not in word[0].rstrip("=")
        if stands_alone and (span := _secret(word, words[index - 1][0] if index else "", Look.RANDOM)):
            yield span


def _secret(word: re.Match[str], previous: str, bar: Look) -> Span | None:
    """The word without its punctuation, and without the name= or the user: that it may begin with."""
    if len(word[0]) < 8 or not _UNEVEN.search(word[0]) or not (lead := _LEAD.match(word[0])):
        return None
    label, skipped = lead["setting"] or lead["account"] or "", lead.end()
    if look(label) >= Look.OPAQUE:
        label, skipped = "", 0
    if not label and previous.lower() in ("md5", "sha"):  # "password md5 ..." in a router, or else a checksum
        bar = Look.RANDOM
    elif _is_label(label or previous):
        return None
    value = word[0][skipped:].rstrip(_TRAIL)
    start = word.start() + skipped
    return (start, start + len(value)) if look(value) >= (Look.RANDOM if lead["setting"] else bar) else None


def _is_label(word: str) -> bool:
    """Whether the word says that the next is an id, a serial number or the like."""
    word = word.strip(_PUNCTUATION)
    return bool(_LABEL.fullmatch(word)) or (word.replace("-", "_").isidentifier() and describes(word))

"""The name of a key in Redis can be a token, as a session's is. Its words stay, since they tell what fills memory."""

import re
from collections.abc import Iterator

from triage.core.redaction.looks import Look, is_word, look
from triage.core.redaction.syntax import Span
from triage.core.regex import Regex

# What --bigkeys, --memkeys, --hotkeys and --keystats print before a name.
_NAME = Regex(
    r"""(?:Biggest +\w+ found(?: so far)? |Hot key |\tkeyname: |Warning: [A-Z ]{3,20} (?:on|for) (?=['"])"""
    r"""|(?m:^) {0,9}(?:\d{1,9} {1,12}[\d.]{1,12}[BKMGTP] {1,9})?"""
    r"""(?:string|list|set|zset|hash|stream|\w{2,7}-[\w-]{1,6}) {1,12}(?="))(?P<name>[^\n]+)"""
)
_PART = Regex(r"[A-Za-z0-9+/=%_-]{16,}|(?:\\x[0-9a-f]{2}(?:\\[^x]|[^\\\n]){0,8}?){4,}")
_PIECE = Regex(r"([A-Za-z0-9]*)[^A-Za-z0-9]*")
_UUID = Regex(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LEGIBLE = Regex(r"\d{0,13}|[A-Za-z]{1,2}\d{0,4}")
_HUMPS = Regex(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SHORTEST_TOKEN = 16


def key_names(text: str) -> Iterator[Span]:
    for name in _NAME.finditer(text):
        for part in _PART.finditer(text, *name.span("name")):
            start, end = part.span()
            for piece in _PIECE.finditer(text, start, end):
                if not _is_words(piece[1]) or _UUID.match(text, start):
                    break
                start = piece.end()
            if end - start >= _SHORTEST_TOKEN and _is_opaque(text[start:end]):
                yield start, end


def _is_words(piece: str) -> bool:
    humps = _HUMPS.findall(piece.rstrip("0123456789"))
    return len(piece) - len("".join(humps)) <= 4 and all(map(is_word, humps)) and not re.search(r"\d\D|^\d", piece)


def _is_opaque(part: str) -> bool:
    if part.startswith("\\x") or _UUID.search(part) or look(part) >= Look.OPAQUE:
        return True
    pieces = (piece for piece in _PIECE.findall(part) if not _LEGIBLE.fullmatch(piece) and not _is_words(piece))
    return sum(map(len, pieces)) >= _SHORTEST_TOKEN * 3 / 4

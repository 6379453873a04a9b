"""The rows of a table whose lines a mail program or a terminal may have wrapped."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Generic, TypeVar

from triage.checks.engine import Output
from triage.core.regex import Regex
from triage.core.values import value_class

T = TypeVar("T")

_MOST_PIECES = 3
_QUOTING = Regex(r"(?m)^(?>(?:> ?)+)")
_NO_PROSE = Regex(r"[\d%=]|\w,\w|^\W*+/|^\S++ on /")
_GREETING = Regex(r"[A-Z][a-z]++(?: [A-Za-z]++)?[,.:!?]*+")


@value_class
class Row(Generic[T]):
    value: T
    lines: Sequence[str]


def rows_in(output: Output, lines: Sequence[str], parse: Callable[[str], T | None]) -> Iterator[Row[T]]:
    """Joins lines that are a row only together. Marks as unparsed any other piece, and a row with two readings."""
    texts = [unquoted(line).rstrip() for line in lines]
    alone = [parse(text.strip()) if text else None for text in texts]
    end = 0
    for start, value in enumerate(alone):
        if start < end or not texts[start]:
            continue
        end, readings = start + 1, [] if value is None else [value]
        while not readings and end < min(start + _MOST_PIECES, len(texts)) and texts[end] and alone[end] is None:
            end += 1
            readings = [reading for text in _joinings(texts[start:end]) if (reading := parse(text)) is not None]
        if readings:
            yield Row(readings[0], lines[start:end])
        else:
            end = start + 1
        if len(readings) > 1 or (not readings and is_piece(texts[start], above=texts[start - 1] if start else "")):
            output.mark_unparsed(lines[start])


def is_piece(text: str, *, above: str) -> bool:
    """Whether a line that is no row is part of one: it has a figure or a path, or is a word or two under another."""
    is_scrap = bool(above) and 0 < len(text.split(None, 2)) <= 2 and not _GREETING.fullmatch(text.strip())
    return is_scrap or _NO_PROSE.search(text) is not None


def unquoted(line: str) -> str:
    return _QUOTING.sub("", line)


def _joinings(pieces: Sequence[str]) -> list[str]:
    """Each break fell either in a word or between two."""
    first, *rest = pieces
    choices = [[piece] if piece[0].isspace() else [piece, f" {piece}"] for piece in rest]
    return [(first + "".join(chosen)).strip() for chosen in product(*choices)]

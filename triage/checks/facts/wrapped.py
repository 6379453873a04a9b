"""The rows of a table whose lines a mail program, a terminal or the tool itself may have wrapped."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Generic, TypeVar

T = TypeVar("T")

_MOST_PIECES = 4
_GOOD_FIT = 0.25
_QUOTING = re.compile(r"^(?>(?:> ?)+)")
_GREETING = re.compile(r"[A-Z][a-z]++(?: [A-Za-z]++)?[,.:!?]*+")


@dataclass(frozen=True)
class Row(Generic[T]):
    value: T | None  # None for a line that is part of no row
    lines: Sequence[str]
    is_scrap: bool = False  # a word or two right under another line: the end of a row, or the start of one


@dataclass
class Table(Generic[T]):
    """`misfit` says how unlikely a row is, from 0 up. It decides between two ways to join the same pieces."""

    parse: Callable[[str], T | None]
    misfit: Callable[[T], float] = field(default=lambda _: 0)

    def rows_in(self, lines: Sequence[str]) -> list[Row[T]]:
        """Works upwards and takes as few lines as it can, so that no row swallows a piece of the one before."""
        texts = [unquoted(line).rstrip() for line in lines]
        width = max(map(len, texts), default=0)
        rows: list[Row[T]] = []
        end = len(texts)
        while end:
            start, value = self._ending_at(texts, end)
            is_scrap = end > 1 and bool(texts[end - 2]) and _is_scrap(texts[end - 1])
            # A row that was complete one line earlier goes on only if that line was full, and even then only perhaps.
            has_a_tail = value is not None and self._joined(texts[start : end - 1]) is not None
            if has_a_tail and not (is_scrap and len(texts[end - 2]) == width and " " not in texts[end - 1]):
                start, value = end - 1, None
            if value is None or has_a_tail:
                rows.append(Row(None, lines[end - 1 : end], is_scrap))
            if value is not None:
                rows.append(Row(value, lines[start:end]))
            end = start
        return rows[::-1]

    def _ending_at(self, texts: Sequence[str], end: int) -> tuple[int, T | None]:
        unlikely = None
        for start in reversed(range(max(end - _MOST_PIECES, 0), end)):
            if not texts[start] or (unlikely and self._joined(texts[start : start + 1])):
                break
            # df gives a long device name a line to itself.
            under_its_device = start and texts[start][0] == " " and re.fullmatch(r"[^\s/]*+/\S++", texts[start - 1])
            if not under_its_device and (value := self._joined(texts[start:end])) is not None:
                if start == end - 1 or self.misfit(value) < _GOOD_FIT:
                    return start, value
                unlikely = unlikely or (start, value)
        return unlikely or (end - 1, None)

    def _joined(self, pieces: Sequence[str]) -> T | None:
        """Each break fell either in a word or between two. None, unless one reading is better than all others."""
        readings: dict[tuple[int, float], list[T]] = {}
        for ways in product(*((piece, f" {piece}") if piece[0] != " " else (piece,) for piece in pieces[1:])):
            text = "".join((*pieces[:1], *ways)).strip()
            if (value := self.parse(text)) is not None:
                readings.setdefault((len(text), self.misfit(value) if ways else 0), []).append(value)
        best = readings[min(readings)] if readings else []
        return best[0] if len(best) == 1 else None


def unquoted(line: str) -> str:
    return _QUOTING.sub("", line)


def _is_scrap(text: str) -> bool:
    return 0 < len(text.split(None, 2)) <= 2 and not _GREETING.fullmatch(text.strip())

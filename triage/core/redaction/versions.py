"""The files that a patch or a blame shows, put together again without what stands before each of their lines."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate

from triage.core.redaction.syntax import Span
from triage.core.regex import Regex

_LINE = Regex(r"[^\n]*\n|[^\n]+")
# Before a hunk's header stands what stands before its lines: the drawing of --graph, or an indent.
_HUNK = Regex(r"(?m)^(?P<margin>[|\\/*_ ]{0,200})@(?P<parents>@{1,8}) -\d[-+\d, ]{0,200} @{2,9} ?")
_CHANGED_LINE = Regex(r"(?m)^(?:\+(?![-+=])|-(?:  |\t|- |[\w.]{1,99}:\s))")  # tail or grep may drop the header
_MARGIN = Regex(r"[|\\/*_ ]*")
_ADDED_WORDS = Regex(r"\{\+(?:(?!\{\+).)*?\+\}|\[-|-\]")
_REMOVED_WORDS = Regex(r"\[-(?:(?!\[-).)*?-\]|\{\+|\+\}")
_BLAME = Regex(
    r"(?m)^[\^?*]{0,3}[0-9a-f]{4,64} "
    r"(?:(?:[^(\n]{0,300}? )??|[^\n]{0,400}?(?:\d|ago) {1,40}|[^\n]{0,400}? )\d{1,9}\) "
)
_PORCELAIN = Regex(r"(?m)^[0-9a-f]{40,64} \d+ \d+")
_PORCELAIN_LINE = Regex(r"(?m)^\t([^\n]*\n?)")


class Version:
    """Pieces of a text, read as if nothing stood between them."""

    def __init__(self, whole: str, pieces: list[Span]) -> None:
        self.text = "".join(whole[start:end] for start, end in pieces)
        self._pieces = pieces
        self._offsets = list(accumulate((end - start for start, end in pieces), initial=0))

    def in_the_whole(self, span: Span) -> Iterator[Span]:
        """A span of several lines is divided, so that each keeps its sign or its commit."""
        for line in re.compile(r"[^\r\n]+").finditer(self.text, *span):
            start, end = line.span()
            while start < end:
                index = bisect_right(self._offsets, start) - 1
                shift, stop = self._pieces[index][0] - self._offsets[index], min(end, self._offsets[index + 1])
                yield start + shift, stop + shift
                start = stop


def versions(text: str) -> Iterator[Version]:
    parents = max((len(hunk["parents"]) for hunk in _HUNK.finditer(text)), default=0)
    if parents or _CHANGED_LINE.search(text):
        for parent in (None, *range(parents or 1)):
            yield Version(text, list(_side(text, parent)))
    if parents and ("{+" in text or "[-" in text):
        yield from (_without(text, marks) for marks in (_ADDED_WORDS, _REMOVED_WORDS))
    if ") " in text and _BLAME.search(text):
        yield _without(text, _BLAME)
    if _PORCELAIN.search(text):
        yield Version(text, [line.span(1) for line in _PORCELAIN_LINE.finditer(text)])


def _side(text: str, parent: int | None) -> Iterator[Span]:
    """The lines of one of a patch's old files, or with None of the new one. A merge has a sign for each parent."""
    margin, columns = 0, 1
    for line in _LINE.finditer(text):
        start, end = line.span()
        if hunk := _HUNK.match(text, start, end):
            margin, columns = len(hunk["margin"]), len(hunk["parents"])
            yield hunk.end(), end  # what follows is an earlier line of the file
            continue
        signs = line[0][margin : margin + columns]
        if signs.startswith("\\"):  # No newline at end of file
            continue
        if len(signs) < columns or signs.strip("+- ") or not _MARGIN.fullmatch(line[0][:margin]):
            yield start, end
        elif _belongs(signs, parent):
            yield start + margin + columns, end


def _belongs(signs: str, parent: int | None) -> bool:
    if parent is None:
        return "-" not in signs
    return signs[parent : parent + 1] == ("-" if "-" in signs else " ")


def _without(text: str, unwanted: Regex) -> Version:
    edges = [0, *(edge for found in unwanted.finditer(text) for edge in found.span()), len(text)]
    return Version(text, list(zip(edges[::2], edges[1::2], strict=True)))

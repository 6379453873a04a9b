"""JSON that a tool printed, kept with its text so that it can be quoted."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from triage.checks.engine import Output
from triage.core.regex import Regex
from triage.core.values import value_class

_START = Regex(r'^ *+(?=\{\s*+")', re.MULTILINE)
_PAIR = Regex(r'"(\w++)"\s*+:\s*+("[^"\n]*+"|[\w.-]++)')


@value_class
class Document:
    data: dict[str, Any]
    text: str

    def printed(self, key: str, value: object) -> str:
        return self._pairs.get((key, json.dumps(value)), f'"{key}"')

    @cached_property
    def _pairs(self) -> dict[tuple[str, str], str]:
        return {(pair[1], pair[2]): pair[0] for pair in _PAIR.finditer(self.text)}


def documents_in(output: Output) -> Iterator[Document]:
    """A loop prints several."""
    text, end = output.seen, 0
    while start := _START.search(text, end):
        try:
            data, end = json.JSONDecoder().raw_decode(text, start.end())
        except json.JSONDecodeError as error:
            output.mark_unparsed(text[text.rfind("\n", 0, error.pos - 1) + 1 :].partition("\n")[0])
            return
        yield Document(data, text[start.end() : end])


def rows_in(output: Output) -> Iterator[Document]:
    """The innermost objects, which can be read even where the whole is broken."""
    list(documents_in(output))  # marks the line at which it is broken
    for row in re.findall(r'\{\s*+"[^{}]*+\}', output.seen):
        try:
            yield Document(json.loads(row), " ".join(row.split()))
        except ValueError:
            output.mark_unparsed(row)

"""The values inside an object, a list or a block that stands under a secret's name. Its keys stay readable."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from triage.core.redaction.looks import Look, look
from triage.core.redaction.names import Name, bar_for, describes
from triage.core.redaction.syntax import CUT_SHORT, LINE_END, MARKER, PREFIX, QUOTED, Span, line_before, secret_in
from triage.core.regex import Regex

_PREFIX = Regex(PREFIX)
_LINE = Regex(r"(?P<indent>[ \t]*+)(?P<content>[^\r\n]*+)")
_TOKEN = Regex(
    r"(?P<newline>\n)|(?P<open>(?!\[REDACTED\])[\[{(])|(?P<close>[\]})])"
    r"""|(?<!\S)(?:#|//|%++) [^\n]*+|\\++[nrt]|(?:\\*+"\\*+"|'')(?!["'\w])"""  # comments, escapes and empty strings
    rf"|(?:[bru](?=[\"']))?(?:{QUOTED})|{CUT_SHORT}|\\++"
    r"""|(?P<bare>\[REDACTED\]|\$\{\w++\}|(?>(?:[^\s\[\]{}(),;:=<>"'\\]++|(?<=\w):(?![\s"'\[{\\])|==?(?=[,\]}]))+))"""
)
_GOES_ON = Regex(rf"""["'\]}})]|[\[{{]{LINE_END}""")
_AFTER_KEY = Regex(r"(?:>>)?[ \t]{0,40}+(?::|=(?![,\]}=])|[({])")
_YAML_ENTRY = Regex(
    r"""(?P<dashes>(?>(?:-(?: ++|$))*))(?:(?P<key>"[^"]*+"|'[^']*+'|[\w./@ -]++):(?:[ \t]++|$))?(?:[&!]\S*+ *+(?=.))?"""
)
_YAML_SCALAR = Regex(rf"{QUOTED}|(?P<bare>(?>(?:[^\s#]\S*+|[ \t]++(?=[^\s#]))+))")
_BLOCK_SCALAR = Regex(rf"[|>][+-]?\d?{LINE_END}")
_NOT_CONTINUED = Regex(r"^(?:#|- )|:(?: |$)")
_INI_ENTRY = Regex(r"(?P<key>[^=#;\s][^=]*+)=[ \t]*+")
_XML_VALUE = Regex(
    r"<(?P<element>[\w:.-]++)[^<>]*+>\s*+(?:<!\[CDATA\[(?P<data>[^\n]{1,4096}?)\]\]>"
    r"|(?P<text>[^<\r\n]++)(?=\s*+(?:</|\Z)))"
)
_REFERENCE = Regex(r"[a-z]++(?:[_-][a-z]++)+")
_UUID = Regex(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Line(NamedTuple):
    indent: int
    start: int
    end: int


class Nest:
    """Collects the secrets under one name. Each way of reading returns the position at which it stopped."""

    def __init__(self, text: str, name: Name, bar: Look) -> None:
        self.secrets: list[Span] = []
        self._text, self._name, self._bar = text, name, bar
        before = line_before(text, name.start)
        prefix = _PREFIX.match(before)
        self._prefixed = bool(prefix)
        before = before[prefix.end() if prefix else 0 :]
        self._indent = len(before) - len(before.lstrip())
        self._column = len(before.rstrip("\"':"))

    def in_brackets(self, position: int, key: str = "") -> int:
        """JSON and its kin in Python, PHP, Ruby, Erlang and HCL, from the opening bracket."""
        text, outer_keys = self._text, []
        while token := _TOKEN.search(text, position):
            position = token.end()
            if token["newline"]:
                line = next(self._lines_after(token.start()), None)
                if not line or (line.indent <= self._indent and not _GOES_ON.match(text, line.start)):
                    return token.start()  # it was cut short, and this line is about something else
                position = line.start
            elif token["open"]:
                outer_keys.append(key)
            elif token["close"]:
                if len(outer_keys) <= 1:
                    return position
                outer_keys.pop()
                key = outer_keys[-1]
            elif token.lastgroup and self._is_key(token):
                key = token[token.lastgroup]
            elif token.lastgroup:
                self._judge(key, secret_in(token))
                key = outer_keys[-1] if outer_keys else ""
        return len(text)

    def indented(self, position: int) -> int:
        """YAML's maps, lists and block scalars, from the end of the name's line."""
        text, outer_keys = self._text, [(-1, "")]
        scalar_below = self._column if _BLOCK_SCALAR.search(text, self._name.end, position + 1) else None
        for line in self._lines_after(position):
            if line.indent < self._column + (not text.startswith(("- ", "#"), line.start)):
                break
            if line.start < position:
                continue
            position = line.end
            if scalar_below is not None and line.indent > scalar_below:
                self._judge(outer_keys[-1][1], (line.start, line.end))
            elif entry := _YAML_ENTRY.match(text, line.start, line.end):
                depth = line.indent + len(entry["dashes"])
                while outer_keys[-1][0] >= depth:
                    outer_keys.pop()
                key = entry["key"] or outer_keys[-1][1]
                outer_keys.append((depth, key))
                scalar_below = None
                if _BLOCK_SCALAR.match(text, entry.end()):
                    scalar_below = depth if entry["key"] else line.indent
                elif text.startswith(("[", "{"), entry.end()) and not text.startswith((MARKER, "{{"), entry.end()):
                    position = max(position, self.in_brackets(entry.end(), key))
                elif scalar := _YAML_SCALAR.match(text, entry.end(), line.end):
                    self._judge(key, secret_in(scalar))
        return position

    def continued(self, position: int, *, quoted: bool) -> Iterator[Span]:
        """The further lines of a YAML scalar, from the end of its first."""
        for line in self._lines_after(position):
            content = self._text[line.start : line.end].rstrip()
            if line.indent <= self._column or (not quoted and _NOT_CONTINUED.search(content)):
                return
            if rest := content.rstrip("\"'") if quoted else content:
                yield line.start, line.start + len(rest)

    def section(self, position: int) -> int:
        """The settings under a heading of INI or TOML."""
        for line in self._lines_after(position):
            entry = _INI_ENTRY.match(self._text, line.start, line.end)
            if not entry and self._text[line.start] not in "#;":
                break
            position = line.end
            if entry and (scalar := _YAML_SCALAR.match(self._text, entry.end(), line.end)):
                self._judge(entry["key"], secret_in(scalar))
        return position

    def element(self, position: int) -> int:
        """The text of an XML element and of those inside it, from its opening tag."""
        end = self._text.find(f"{self._name.text}>", self._name.end + 1)
        end = len(self._text) if end < 0 else end
        for value in _XML_VALUE.finditer(self._text, position, end):
            self._judge("" if value.start() == position else value["element"], secret_in(value))
        return end

    def _judge(self, key: str, span: Span) -> None:
        value, bar = self._text[slice(*span)], self._bar
        if self._name.text.lower().endswith("tokens") and _UUID.fullmatch(value) and not key.lower().endswith("id"):
            bar = Look.PLAIN  # as Consul's and Nomad's are
        elif describes(key) or (not key and _REFERENCE.fullmatch(value) and bar_for(value[-99:])):
            if bar > Look.PLAIN:
                return
            bar = Look.ODD
        if look(value) >= bar:
            self.secrets.append(span)

    def _is_key(self, token: re.Match[str]) -> bool:
        opens_tuple = self._text[token.start() - 1] == "{" and self._text.startswith(",", token.end())
        return bool((token["bare"] and opens_tuple) or _AFTER_KEY.match(self._text, token.end()))

    def _lines_after(self, position: int) -> Iterator[Line]:
        """Those that are not blank, without what grep or a log put before them."""
        while position := self._text.find("\n", position) + 1:
            prefix = _PREFIX.match(self._text, position) if self._prefixed else None
            line = _LINE.match(self._text, prefix.end() if prefix else position)
            if line and line["content"]:
                yield Line(len(line["indent"]), *line.span("content"))

"""Pieces of pattern that the finders share. A pattern's last group is the secret."""

import re

Span = tuple[int, int]

MARKER = "[REDACTED]"
GAP = r"[ \t\x00]"
LINE_END = r"(?=[ \t\r]*+(?:\n|\Z))"
# What grep, cat -n or a log puts before each line of a file.
PREFIX = (
    r"(?:(?:\w{3} [ \d]\d [\d:]{8}|\d{4}-\d\d-\d\dT\S{8,30}+) \S{1,99}+ [^\s:]{1,99}+: "
    r"|(?:[^\s:]{1,200}?[:-])??\d{1,9}+[:-]| {0,6}+\d{1,9}+\t"
    r"|[\w.~-]{0,99}+/[^\s:]{1,200}?(?::|-(?=\s))|[\w-]{1,99}+\.(?:ya?ml|json|conf|ini|toml|php)[:-])"
)
LINE_START = rf"(?m:^)\ufeff?{PREFIX}?[ \t]*+"
QUOTED = (
    r'''"""\s{0,99}+(?P<triple>[^\x00]{1,8192}?)\s{0,99}+"""|\'\'\'\s{0,99}+(?P<triple_single>[^\x00]{1,8192}?)\s{0,99}+\'\'\''''
    r'''|(?P<slashes>\\{1,7}+)"(?P<escaped>(?>(?:[^"\\\n]++|(?!(?P=slashes)")\\++"?)+))(?P=slashes)"'''
    r"""|"(?P<double>(?>(?:[^"\\\n]++|\\.)+))"|'(?P<single>(?>(?:[^'\\\n]++|\\.|''(?=\w))+)|[^'\n]++)\'"""
)
CUT_SHORT = r"""\\{0,7}+["'](?P<cut>[^\s"',;)\]}][^"'\r\n\x00]*+)(?=\r?\n|\Z)"""
# A bare value ends at a space, at the punctuation that closes it, or where the next name=value of a list begins.
_BARE_END = (
    r"""[&;,][\w.-]{1,40}=|(?:\\*+["'][\]}),;/>]{0,9}+|[;,])(?:[\s\x00]|\Z)"""
    r"""|"?,\\?"[\w.-]{1,40}\\?":|","|\\n[\w.-]{0,40}[=: ]"""
)
_BARE = rf"""(?P<bare>(?>(?:[^\s\x00&;,"'\\]++|(?!{_BARE_END})(?:\\++|[&;,"']))+))"""
VALUE = rf"(?:(?:<<|[bruNE])?(?:{QUOTED})|{CUT_SHORT}|{_BARE})"


def secret_in(found: re.Match[str]) -> Span:
    return found.span(found.lastgroup or 0)


def line_before(text: str, position: int) -> str:
    """The line up to here, or the end of it if it is long."""
    earliest = max(0, position - 300)
    return text[max(earliest, text.rfind("\n", earliest, position) + 1) : position].removeprefix("\ufeff")

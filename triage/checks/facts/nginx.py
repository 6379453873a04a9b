"""The syntax of nginx's configuration."""

import re
from collections.abc import Iterator, Sequence

from triage.checks.engine import Fact, Reading
from triage.checks.facts.directives import DEEPEST, Directive, Line, Tree, read_tree
from triage.core.regex import Regex

_MAINS = "/etc/nginx/nginx.conf", "/usr/local/nginx/conf/nginx.conf", "/usr/local/openresty/nginx/conf/nginx.conf"
_BESIDE = "conf.d/*.conf", "http.d/*.conf", "default.d/*.conf", "sites-enabled/*", "snippets/*.conf"
_TOKEN = Regex(
    r"""(?P<comment>#.*)|(?P<quoted>"(?>(?:[^"\\]|\\[\s\S])*)"|'(?>(?:[^'\\]|\\[\s\S])*)')"""
    r"|[;{}]|(?>(?:\$\{\w++\}|\\.|[^\s;{}])+)|\n"
)
_MOST_TOKENS = 2_000_000


class Config(Tree):
    software = "nginx"

    def __init__(self, files: dict[str, list[Line]], main: str) -> None:
        super().__init__(files, main)
        self._tokens_left = _MOST_TOKENS
        self._parse(main, [self.top], (main,))

    def _parse(self, path: str, around: Sequence[Directive], including: tuple[str, ...]) -> None:
        self.loaded.add(path)
        blocks, current = list(around), None
        for token, line in _tokens(self._files[path]):
            self._tokens_left -= 1
            closes_too_much = token == "}" and len(blocks) == len(around)
            if closes_too_much or self._tokens_left < 0 or max(len(blocks), len(including)) > DEEPEST:
                line.source.mark_unparsed(line.printed)
                return
            if token == "{":
                blocks.append(current or Directive("", line, blocks[-1]))
            elif token == "}":
                blocks.pop()
            elif token == ";" and current and current.name == "include":
                for included in self._matching(self.resolved(current.value)):
                    if included not in including:
                        self._parse(included, blocks, (*including, included))
            current = None if token in ("{", ";", "}") else _continued(current, token, line, blocks[-1])
        for unclosed in blocks[len(around) :]:
            unclosed.line.source.mark_unparsed(unclosed.line.printed)


def _continued(current: Directive | None, token: str, line: Line, block: Directive) -> Directive:
    word = token[1:-1] if token[0] in "\"'" else token
    if current:
        current.words.append(word)
        return current
    return block.add(word, line)


def _tokens(lines: Sequence[Line]) -> Iterator[tuple[str, Line]]:
    """A quoted string may run over several lines."""
    index = 0
    for token in _TOKEN.finditer("\n".join(line.text for line in lines)):
        if not token["comment"] and token[0] != "\n":
            yield token[0], lines[index]
        index += token[0].count("\n")


def code_of(line: str) -> str:
    """The line with its comment cut off and its strings and `${names}` blanked, so that columns stay where they are."""

    def blanked(token: re.Match[str]) -> str:
        is_text = token["quoted"] or (len(token[0]) > 1 and re.search("[;{}]", token[0]))
        if token["comment"]:
            return ""
        return "_" * len(token[0]) if is_text else token[0]

    return _TOKEN.sub(blanked, line).rstrip()


def configuration(as_root: bool) -> Reading[Fact[Tree | None]]:
    return read_tree(Config, _MAINS, [f"/etc/nginx/{pattern}" for pattern in _BESIDE], as_root)

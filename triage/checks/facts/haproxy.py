"""The syntax of HAProxy's configuration. A section inherits from the `defaults` before it."""

import re
from collections.abc import Sequence

from triage.checks.engine import Fact, Reading
from triage.checks.facts.directives import Directive, Line, Tree, read_tree
from triage.core.regex import Regex

_MAIN = "/etc/haproxy/haproxy.cfg"
_PROXIES = "frontend", "backend", "listen"
_SECTIONS = {*_PROXIES, "global", "defaults", "userlist", "peers", "resolvers", "cache", "ring", "program", "mailers"}
_OF_TWO_WORDS = "timeout", "option", "http-check", "http-request", "stats"
_WORD = Regex(r"""#.*|"([^"]*+)"|'([^']*+)'|((?>(?:\\.|[^\s#])+))""")


class Config(Tree):
    software = "haproxy"

    def __init__(self, files: dict[str, list[Line]], main: str) -> None:
        super().__init__(files, main)
        self._defaults: dict[str, Directive] = {}  # by name; the latest has none too
        for path in dict.fromkeys([main, *self._paths]):
            self._parse(path)

    def _parse(self, path: str) -> None:
        self.loaded.add(path)
        section = None
        for line in self._files[path]:
            words = _words_in(line.text)
            if not words or words[0].startswith("."):
                continue
            if words[0] in _SECTIONS:
                section = self._begun(line, words)
            elif section:
                length = 2 if words[0] in _OF_TWO_WORDS else 1
                section.add(" ".join(words[:length]), line, words[length:])
            else:
                line.source.mark_unparsed(line.printed)

    def _begun(self, line: Line, words: Sequence[str]) -> Directive:
        section = self.top.add(words[0], line, words[1:])
        if section.name == "defaults":
            self._defaults[""] = self._defaults[section.value] = section
        elif section.name in _PROXIES:
            section.parent = self._defaults.get(option_of(section, "from"), self.top)
        return section


def _words_in(text: str) -> list[str]:
    found = ("".join(parts) for parts in _WORD.findall(text.lstrip("\ufeff")))
    return [word.replace("\\ ", " ") for word in found if word]


def configuration(command_line: str, as_root: bool) -> Reading[Fact[Tree | None]]:
    """From the files and folders that its process was given."""
    main, *others = re.findall(r" -f (/[\w./@+-]++)", command_line) or [_MAIN]
    beside = [path if path.endswith(".cfg") else f"{path.rstrip('/')}/*.cfg" for path in others]
    return read_tree(Config, [main], beside, as_root)


def option_of(line: Directive, name: str) -> str:
    """The word after this one."""
    return line.words[line.words.index(name) + 1] if name in line.words[:-1] else ""


def setting_of(section: Directive, name: str) -> Directive | None:
    """Of several, HAProxy takes the last."""
    first = section.inherited(name)
    return first.parent.named(name)[-1] if first and first.parent else None


def line_with(server: Directive, option: str) -> Directive | None:
    """The server's line, or the `default-server`, that has this option."""
    usual = setting_of(server.parent, "default-server") if server.parent else None
    if option in server.words[2:]:
        return server
    return usual if usual and option in usual.words else None


def is_disabled(server: Directive) -> bool:
    return bool(line_with(server, "disabled")) and "enabled" not in server.words[2:]

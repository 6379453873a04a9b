"""The syntax of Apache's configuration. A directive's name is kept in lower case."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from triage.checks.engine import Fact, Reading, command, gather, read
from triage.checks.facts.directives import DEEPEST, Directive, Line, Tree, read_tree
from triage.checks.facts.log import Line as LogLine
from triage.checks.facts.log_lines import parse_log
from triage.checks.facts.log_stamps import target_time
from triage.checks.facts.paths import is_plain
from triage.core.regex import Regex

_MAINS = "/etc/apache2/apache2.conf", "/etc/httpd/conf/httpd.conf", "/etc/apache2/httpd.conf"
_BESIDE = "ports.conf", "mods-enabled/*.load", "mods-enabled/*.conf", "conf-enabled/*.conf", "sites-enabled/*.conf"
_WORD = Regex(r'"((?>(?:[^"\\]|\\.)*))"|(\S++)')
# What Debian's envvars sets. That file may hold secrets too, so it is not read.
_ENVIRONMENT = {"APACHE_LOG_DIR": "/var/log/apache2", "APACHE_RUN_DIR": "/var/run/apache2"}
_BUILT_IN = {"core", "so", "watchdog", "http", "log_config", "logio", "version", "unixd"}
_MOST_LINES = 1_000_000
_LONGEST_VALUE = 4096


class Config(Tree):
    software = "apache"

    def __init__(self, files: dict[str, list[Line]], main: str) -> None:
        super().__init__(files, main)
        self._root = posixpath.dirname(main)
        self._variables = dict(_ENVIRONMENT)
        self._modules = set(_BUILT_IN)
        self._lines_left = _MOST_LINES
        self._parse(main, self.top, (main,), 0)

    def resolved(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self._root, path))

    def _parse(self, path: str, around: Directive, including: tuple[str, ...], depth: int) -> None:
        self.loaded.add(path)
        blocks: list[Directive | None] = [around]  # None for one whose condition does not hold
        for line, text in _statements(self._files[path]):
            self._lines_left -= 1
            closes, block = text.startswith("</"), blocks[-1]
            if (closes and len(blocks) == 1) or self._lines_left < 0 or depth + len(blocks) > DEEPEST:
                line.source.mark_unparsed(line.printed)
                return
            if closes:
                blocks.pop()
            elif text.startswith("<"):
                blocks.append(block and self._opened(block, line, self._words(text[1:].removesuffix(">"))))
            elif block:
                for included in self._heeded(block, line, self._words(text)):
                    if included not in including:
                        self._parse(included, block, (*including, included), depth + len(blocks))
        if len(blocks) > 1:
            line.source.mark_unparsed(line.printed)

    def _opened(self, block: Directive, line: Line, words: Sequence[str]) -> Directive | None:
        name, test = words[0].lower(), " ".join(words[1:])
        if name == "ifmodule":
            holds = re.sub(r"^mod_|\.c$|_module$", "", test.lstrip("!")) in self._modules
        elif name == "ifdefine":
            holds = test.lstrip("!") in self._variables
        else:
            return None if name == "macro" else block.add(name, line, words[1:])
        return block if holds != test.startswith("!") else None

    def _heeded(self, block: Directive, line: Line, words: Sequence[str]) -> list[str]:
        """Returns the files that it includes."""
        directive = block.add(words[0].lower(), line, words[1:])
        if directive.name == "serverroot":
            self._root = directive.value
        elif directive.name == "loadmodule":
            self._modules.add(directive.value.removesuffix("_module"))
        elif directive.name == "define":
            self._variables[directive.value] = " ".join(directive.words[1:])[:_LONGEST_VALUE]
        elif directive.name in ("include", "includeoptional"):
            return self._matching(
                self.resolved(directive.value + "*" if directive.value.endswith("/") else directive.value)
            )
        return []

    def _words(self, text: str) -> list[str]:
        text = re.sub(r"\$\{(\w++)\}", lambda variable: self._variables.get(variable[1], variable[0]), text)
        return [quoted or bare for quoted, bare in _WORD.findall(text)] or [""]


def _statements(lines: Sequence[Line]) -> Iterator[tuple[Line, str]]:
    begun: list[Line] = []
    for line in lines:
        begun.append(line)
        if not line.text.rstrip().endswith("\\"):
            text = " ".join(part.text.strip("\ufeff \t\r").removesuffix("\\") for part in begun).strip()
            if text and not text.startswith("#"):
                yield begun[0], text
            begun = []


def configuration(as_root: bool) -> Reading[Fact[Tree | None]]:
    return read_tree(Config, _MAINS, [f"/etc/apache2/{pattern}" for pattern in _BESIDE], as_root)


def modules_of(config: Tree) -> set[str]:
    return {line.value.removesuffix("_module") for line in config.top.named("loadmodule")}


def recent_errors(config: Tree, block: Directive, within: float) -> Reading[list[LogLine]]:
    """The end of the error log that a virtual host writes to, the oldest first. It is read afresh, after a request."""
    setting = block.inherited("errorlog")
    if not setting or not is_plain(path := config.resolved(setting.value)) or path.startswith("/dev/"):
        return []
    tail, now = yield from gather(read(command("tail", "-n", 60, path), about="Apache's error log"), target_time())
    if "Permission denied" in tail.stderr:
        tail.mark_unanswered()
    lines = parse_log(tail, now) if now else []
    return [replace(line, age=max(line.age, 0)) for line in lines if line.age <= within]

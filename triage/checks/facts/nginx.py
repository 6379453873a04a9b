"""nginx's configuration as a tree. It is read with grep, which any user may do and which changes nothing."""

import posixpath
import re
import shlex
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from triage.checks.engine import Fact, Output, Reading, command, read_all
from triage.core.models import Evidence

_MAINS = "/etc/nginx/nginx.conf", "/usr/local/nginx/conf/nginx.conf", "/usr/local/openresty/nginx/conf/nginx.conf"
_BESIDE = "conf.d/*.conf", "http.d/*.conf", "default.d/*.conf", "sites-enabled/*", "snippets/*.conf"
_USUAL = (*_MAINS, *(f"/etc/nginx/{pattern}" for pattern in _BESIDE))
_GREP = command("grep", "-sHnvE", "^[[:space:]]*(#|$)")
_HOLDS_NO_SITE = re.compile(r".*(?:mime\.types|_params|/fastcgi\.conf|/modules[\w-]*/[^/]*)")
_WILDCARD = re.compile(r"([*?]|\[[\w!^-]++\])")
_TOKEN = re.compile(
    r"""(?P<comment>#.*)|(?P<quoted>"(?>(?:[^"\\]|\\[\s\S])*)"|'(?>(?:[^'\\]|\\[\s\S])*)')"""
    r"|[;{}]|(?>(?:\$\{\w++\}|\\.|[^\s;{}])+)|\n"
)
_ABOUT = "nginx's configuration"
_PATTERNS_AT_ONCE = 40
_DEEPEST = 24  # of blocks, and of includes
_MOST_TOKENS = 2_000_000


@dataclass(frozen=True)
class Line:
    path: str
    number: int
    text: str
    source: Output

    @property
    def printed(self) -> str:
        return f"{self.path}:{self.number}:{self.text}"


@dataclass(eq=False)
class Directive:
    name: str
    line: Line
    parent: "Directive | None" = None
    words: list[str] = field(default_factory=list)
    inner: "dict[str, list[Directive]]" = field(default_factory=dict)  # by name

    @property
    def value(self) -> str:
        return self.words[0] if self.words else ""

    @property
    def path(self) -> str:
        return self.line.path

    @property
    def where(self) -> str:
        return f"{self.path} line {self.line.number}"

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return self.line.source.quote(self.line.printed)

    def named(self, *names: str) -> "list[Directive]":
        return [directive for name in names for directive in self.inner.get(name, [])]

    def within(self, *names: str) -> "Iterator[Directive]":
        """At any depth."""
        yield from self.named(*names)
        for block in self.named(*self.inner):
            if block.inner:
                yield from block.within(*names)

    def inherited(self, *names: str) -> "Directive | None":
        if own := self.named(*names):
            return own[0]
        return self.parent.inherited(*names) if self.parent else None


class Config:
    """What cannot be parsed, or is past a limit, is marked on the output that it came from."""

    def __init__(self, files: dict[str, list[Line]], main: str) -> None:
        self.main = main
        self.top = Directive("", files[main][0])
        self.loaded: set[str] = set()  # of the files that were read, those that nginx includes
        self.includes: dict[str, list[str]] = {}  # for each pattern, the files that match
        self._files = files
        self._paths = sorted(files)
        self._tokens_left = _MOST_TOKENS
        self._parse(main, [self.top], (main,))

    @property
    def user(self) -> str:
        """The account of the workers."""
        named = self.top.inherited("user")
        return named.value if named else "nobody"

    def resolved(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(posixpath.dirname(self.main), path))

    def _parse(self, path: str, around: Sequence[Directive], including: tuple[str, ...]) -> None:
        self.loaded.add(path)
        blocks, current = list(around), None
        for token, line in _tokens(self._files[path]):
            self._tokens_left -= 1
            closes_too_much = token == "}" and len(blocks) == len(around)
            if closes_too_much or self._tokens_left < 0 or max(len(blocks), len(including)) > _DEEPEST:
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

    def _matching(self, pattern: str) -> list[str]:
        if pattern not in self.includes:
            start = _WILDCARD.split(pattern)[0]
            near = self._paths[bisect_left(self._paths, start) : bisect_left(self._paths, f"{start}\U0010ffff")]
            self.includes[pattern] = [path for path in near if PurePosixPath(path).match(pattern)]
        return self.includes[pattern]


def _continued(current: Directive | None, token: str, line: Line, block: Directive) -> Directive:
    word = token[1:-1] if token[0] in "\"'" else token
    if current:
        current.words.append(word)
        return current
    begun = Directive(word, line, block)
    block.inner.setdefault(word, []).append(begun)
    return begun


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


def parse_files(*outputs: Output) -> dict[str, list[Line]]:
    """From `grep -Hn`."""
    files: dict[str, dict[int, Line]] = {}
    for output in outputs:
        for path, number, text in re.findall(r"^(/.*?):(\d{1,9}):(.*)", output.seen, re.MULTILINE):
            files.setdefault(path, {})[int(number)] = Line(path, int(number), text, output)
    return {path: list(lines.values()) for path, lines in files.items()}


def configuration(as_root: bool) -> Reading[Fact[Config | None]]:
    """It is whole if every included file was read and parsed. None: there is no main file to be seen."""
    sources = yield from _read_files(_USUAL, as_root)
    asked = set(_USUAL)
    for _ in range(_DEEPEST + 1):
        files = parse_files(*sources)
        main = next((path for path in _MAINS if path in files), None)
        if not main:
            return Fact(None, sources)
        config = Config(files, main)
        unread = [pattern for pattern in config.includes if pattern not in asked and pattern not in files]
        if not (wanted := sorted(pattern for pattern in unread if not _HOLDS_NO_SITE.fullmatch(pattern))):
            break
        asked.update(wanted)
        sources += yield from _read_files(wanted, as_root)
    return Fact(config, sources)


def _read_files(patterns: Sequence[str], as_root: bool) -> Reading[list[Output]]:
    starts = range(0, len(patterns), _PATTERNS_AT_ONCE)
    batches = [_as_words(patterns[start : start + _PATTERNS_AT_ONCE]) for start in starts]
    outputs = yield from read_all(*(f"{_GREP} {words}" for words in batches), about=_ABOUT)
    if as_root:
        return outputs
    # -s has hidden the files that this user may not read, along with those that do not exist.
    for trial in (yield from read_all(*(f"grep -L '' {words}" for words in batches), about=_ABOUT)):
        if "Permission denied" in trial.stderr:
            trial.mark_unanswered()
        outputs.append(trial)
    return outputs


def _as_words(patterns: Iterable[str]) -> str:
    """Only the wildcards are left for the shell to see."""
    return " ".join(
        "".join(part if not part or _WILDCARD.fullmatch(part) else shlex.quote(part) for part in _WILDCARD.split(word))
        for word in patterns
    )

"""A web server's configuration as a tree. It is read with grep, which any user may do and which changes nothing."""

import posixpath
import re
import shlex
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from triage.checks.engine import Fact, Output, Reading, command, read_all
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

TITLES = {"nginx": "nginx", "apache": "Apache", "haproxy": "HAProxy"}
DEEPEST = 24  # of blocks, and of includes
_GREP = command("grep", "-sHnvE", "^[[:space:]]*(#|$)")
_HOLDS_NO_SITE = Regex(r".*(?:mime\.types|_params|/fastcgi\.conf|/modules[\w-]*/[^/]*)")
_WILDCARD = Regex(r"([*?]|\[[\w!^-]++\])")
_PATTERNS_AT_ONCE = 40


@value_class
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
    def software(self) -> str:
        """The top of the tree bears that name."""
        return self.parent.software if self.parent else self.name

    @property
    def written(self) -> str:
        return " ".join(self.line.text.split())

    @property
    def where(self) -> str:
        return f"{self.path} line {self.line.number}"

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return self.line.source.quote(self.line.printed)

    def add(self, name: str, line: Line, words: Sequence[str] = ()) -> "Directive":
        added = Directive(name, line, self, list(words))
        self.inner.setdefault(name, []).append(added)
        return added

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


class Tree:
    """What cannot be parsed, or is past a limit, is marked on the output that it came from."""

    software = ""

    def __init__(self, files: dict[str, list[Line]], main: str) -> None:
        self.main = main
        self.top = Directive(self.software, files[main][0])
        self.loaded: set[str] = set()  # of the files that were read, those that the server includes
        self.includes: dict[str, list[str]] = {}  # for each pattern, the files that match
        self._files = files
        self._paths = sorted(files)

    def resolved(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(posixpath.dirname(self.main), path))

    def _matching(self, pattern: str) -> list[str]:
        if pattern not in self.includes:
            start = _WILDCARD.split(pattern)[0]
            near = self._paths[bisect_left(self._paths, start) : bisect_left(self._paths, f"{start}\U0010ffff")]
            self.includes[pattern] = [path for path in near if PurePosixPath(path).match(pattern)]
        return self.includes[pattern]


def parse_files(*outputs: Output) -> dict[str, list[Line]]:
    """From `grep -Hn`."""
    files: dict[str, dict[int, Line]] = {}
    for output in outputs:
        for path, number, text in re.findall(r"^(/.*?):(\d{1,9}):(.*)", output.seen, re.MULTILINE):
            files.setdefault(path, {})[int(number)] = Line(path, int(number), text, output)
    return {path: list(lines.values()) for path, lines in files.items()}


def read_tree(
    kind: type[Tree], mains: Sequence[str], beside: Sequence[str], as_root: bool
) -> Reading[Fact[Tree | None]]:
    """It is whole if every included file was read and parsed. None: there is no main file to be seen.

    `beside` holds the patterns that are usually included, which saves a round trip.
    """
    about = f"{TITLES[kind.software]}'s configuration"
    sources = yield from _read_files([*mains, *beside], as_root, about)
    asked = {*mains, *beside}
    for _ in range(DEEPEST + 1):
        files = parse_files(*sources)
        main = next((path for path in mains if path in files), None)
        if not main:
            return Fact(None, sources)
        tree = kind(files, main)
        unread = [pattern for pattern in tree.includes if pattern not in asked and pattern not in files]
        if not (wanted := sorted(pattern for pattern in unread if not _HOLDS_NO_SITE.fullmatch(pattern))):
            break
        asked.update(wanted)
        sources += yield from _read_files(wanted, as_root, about)
    return Fact(tree, sources)


def _read_files(patterns: Sequence[str], as_root: bool, about: str) -> Reading[list[Output]]:
    starts = range(0, len(patterns), _PATTERNS_AT_ONCE)
    batches = [_as_words(patterns[start : start + _PATTERNS_AT_ONCE]) for start in starts]
    outputs = yield from read_all(*(f"{_GREP} {words}" for words in batches), about=about)
    if as_root:
        return outputs
    # -s has hidden the files that this user may not read, along with those that do not exist.
    for trial in (yield from read_all(*(f"grep -L '' {words}" for words in batches), about=about)):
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

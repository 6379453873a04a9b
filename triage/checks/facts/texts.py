"""The content of files: one whole, or the matching lines of many."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from triage.checks.engine import Output, Reading, command, read, read_batched
from triage.core.models import Evidence
from triage.core.values import value_class


@value_class
class Text:
    """A file on the target. Lines count from 1. One that could not be read has none, and its output says why."""

    path: str
    output: Output

    @property
    def content(self) -> str:
        return self.output.stdout

    @cached_property
    def lines(self) -> list[str]:
        return [line.removesuffix("\r") for line in self.output.lines]

    def line(self, number: int) -> str:
        return self.lines[number - 1] if 1 <= number <= len(self.lines) else ""

    def matching(self, pattern: str) -> list[int]:
        return [number for number, line in enumerate(self.lines, 1) if re.search(pattern, line)]

    def quote(self, number: int) -> tuple[Evidence, ...]:
        return self.output.quote(self.line(number))


class Place(NamedTuple):
    """A line of a file. Line 0 is the file as a whole."""

    file: Text
    number: int

    @property
    def path(self) -> str:
        return self.file.path

    @property
    def line(self) -> str:
        return self.file.line(self.number)

    @property
    def where(self) -> str:
        return f"{self.path} line {self.number}" if self.number else self.path

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return self.file.quote(self.number)


@value_class
class Excerpts:
    """What `grep -H` printed, by file. A carriage return stays, since it is sometimes the fault."""

    lines: dict[str, list[str]]
    sources: dict[str, Output]

    def first(self, path: str) -> str:
        return self.lines.get(path, [""])[0].strip()

    def numbers(self, path: str) -> list[float]:
        """Those in its first line."""
        return [float(number) for number in re.findall(r"\d+(?:\.\d+)?", self.first(path))]

    def quote(self, path: str, *lines: str) -> tuple[Evidence, ...]:
        """By default, its first line."""
        return self.sources[path].quote(*(f"{path}:{line}" for line in lines or self.lines[path][:1]))


def text_of(path: str) -> Reading[Text]:
    return Text(path, (yield from read(command("cat", path))))


def last_match(files: Sequence[Text], pattern: str) -> Place | None:
    """The last file that has a matching line, with the number of the last such line."""
    for file in reversed(files):
        if numbers := file.matching(pattern):
            return Place(file, numbers[-1])
    return None


def mention(files: Sequence[Text], word: str) -> Place | None:
    """The last line, other than a comment, that holds a word or a path."""
    return last_match(files, rf"^(?!\s*+[#;]).*(?<![\w/.]){re.escape(word)}(?![\w.-])")


def parse_excerpts(*outputs: Output) -> Excerpts:
    excerpts = Excerpts({}, {})
    for output in outputs:
        for line in output.lines:
            path, colon, text = line.partition(":")
            if colon and path.startswith("/"):
                excerpts.lines.setdefault(path, []).append(text)
                excerpts.sources[path] = output
    return excerpts


def grep_files(paths: Iterable[str], pattern: str = ".") -> Reading[Excerpts]:
    return parse_excerpts(*(yield from read_batched(command("grep", "-sHE", pattern), paths)))


def grep_globs(words: str, pattern: str = ".") -> Reading[Excerpts]:
    """`words` go to the shell as they are, so they must not come from the target."""
    return parse_excerpts((yield from read(f"{command('grep', '-sHE', pattern)} {words}")))

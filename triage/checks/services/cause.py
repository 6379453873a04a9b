"""Why a service is down, and the means with which a repair is spelt out."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from triage.checks.base import quote
from triage.checks.reading import Reading, read
from triage.core.events import Read
from triage.core.models import Category, CommandStep, EditStep, Evidence, Finding, Impact, Proposal, Verification
from triage.core.redaction import MARKER

Step = CommandStep | EditStep
BACKUP = r"(?:~|[._-](?:bak|backup|orig|old|save|saved|good|prev|disabled|off|moved|dpkg-old|rpmsave)[\w.-]{0,20})"
VERSION = re.compile(r"\d\.\d|\d{4}|^\d+$|(?<![a-z])(?:v|r|release|build|version)[-_]?\d")


@dataclass(frozen=True)
class Cause:
    summary: str  # a clause that names the culprit
    evidence: tuple[Evidence, ...] = ()
    advice: str = ""
    detail: str = ""
    action: str = ""  # what the steps do; without it there is no fix
    steps: tuple[Step, ...] = ()
    caused_by: tuple[str, ...] = ()

    def mended(self, action: str, *steps: Step | None) -> "Cause":
        """With a repair, unless one of its steps could not be worked out."""
        known = tuple(step for step in steps if step)
        return replace(self, action=action, steps=known) if len(known) == len(steps) else self

    def citing(self, *evidence: Evidence) -> "Cause":
        return replace(self, evidence=tuple(dict.fromkeys((*evidence, *self.evidence))))

    def along_with(self, *others: "Cause | None") -> "Cause":
        """Faults that must all be mended before anything works."""
        causes = [self, *filter(None, others)]
        mendable = all(it.action for it in causes)
        return replace(
            self,
            summary="; ".join(it.summary for it in causes),
            evidence=tuple(dict.fromkeys(quote for it in causes for quote in it.evidence)),
            action="; ".join(dict.fromkeys(it.action for it in causes)) if mendable else "",
            steps=tuple(step for it in causes for step in it.steps) if mendable else (),
        )

    def finding(
        self,
        key: str,
        what: str,
        impact: Impact,
        *,
        effect: str,
        verify: Verification,
        then: Iterable[Step] = (),
        avoid: str = "",
    ) -> Finding:
        """`what` is the symptom, and `then` the steps that follow the repair."""
        steps = (*self.steps, *then)
        fix = Proposal(
            title=self.action,
            rationale=self.detail if MARKER in self.summary else f"The cause: {self.summary}. {self.detail}".strip(),
            expected_effect=effect,
            rollback_plan="",
            verify=(verify,),
            fixes=(key,),
            steps=steps,
        )
        return Finding(
            key=key,
            title=f"{what}: {self.summary}",
            explanation=f"{what}: {self.summary}. {self.detail}".strip(),
            category=Category.SOFTWARE_FIXABLE,
            impact=impact,
            evidence=self.evidence,
            advice=self.advice or f"{self.action or 'Put that right'}.",
            avoid=avoid,
            fix=fix if self.action and MARKER not in fix.model_dump_json(include={"steps", "verify"}) else None,
            caused_by=self.caused_by,
        )


@dataclass(frozen=True)
class Text:
    """A file on the target. Lines count from 1."""

    path: str
    read: Read

    @property
    def lines(self) -> list[str]:
        return [line.removesuffix("\r") for line in self.read.stdout.removesuffix("\n").split("\n")]

    def line(self, number: int) -> str:
        return "".join(self.lines[max(number - 1, 0) : number])

    def matching(self, pattern: str) -> list[int]:
        return [number for number, line in enumerate(self.lines, 1) if re.search(pattern, line)]

    def cite(self, number: int) -> tuple[Evidence, ...]:
        return cite(self.read, self.line(number))

    def rewrite(self, changes: Mapping[int, str]) -> EditStep | None:
        """Replaces whole lines, taking in their neighbours until the old text is unique."""
        lines = self.read.stdout.removesuffix("\n").split("\n")
        if not changes or min(changes) < 1 or max(changes) > len(lines):
            return None
        changed = [
            changes[number] + "\r" * line.endswith("\r") if number in changes else line
            for number, line in enumerate(lines, 1)
        ]
        for margin in (0, 1, 2, 4, 8, 16, 64):
            for above, below in ((margin, 0), (0, margin), (margin, margin)):
                span = slice(max(min(changes) - 1 - above, 0), max(changes) + below)
                old, new = "\n".join(lines[span]), "\n".join(changed[span])
                unique = self.read.stdout.find(old) == self.read.stdout.rfind(old)
                if old.strip() and old != new and unique and MARKER not in old:
                    return EditStep(path=self.path, old=old, new=new)
        return None

    def substitute(self, number: int, old: str, new: str) -> EditStep | None:
        return self.rewrite({number: self.line(number).replace(old, new, 1)})

    def comment_out(self, *numbers: int) -> EditStep | None:
        return self.rewrite({number: f"# {self.line(number)}" for number in numbers})


def mount_faults(point: str) -> tuple[str, ...]:
    """The keys of the findings that say why nothing is mounted there."""
    return f"fstab.broken:{point}", f"mount.missing:{point}"


def text_of(path: str) -> Reading[Text]:
    return Text(path, (yield from read(command("cat", path))))


def mention(files: Sequence[Text], word: str) -> tuple[Text, int] | None:
    """The last line, other than a comment, that holds a word or a path."""
    pattern = rf"^(?!\s*+[#;]).*(?<![\w/.]){re.escape(word)}(?![\w.-])"
    return next(((file, number) for file in reversed(files) for number in reversed(file.matching(pattern))), None)


def command(*words: object) -> str:
    return shlex.join(map(str, words))


def run(*words: object) -> CommandStep:
    return CommandStep(command=command(*words))


def to_unix(path: str) -> CommandStep:
    return run("sed", "-i", "--follow-symlinks", r"s/\r$//", path)


def cite(source: Read, *lines: str) -> tuple[Evidence, ...]:
    """Quotes those of the lines that say something."""
    return quote(source, *(line[:400] for line in lines if re.search(r"[^\W_]", line[:400].replace(MARKER, ""))))


def cite_matching(source: Read, pattern: str, most: int = 3) -> tuple[Evidence, ...]:
    return cite(source, *[line for line in source.text.splitlines() if re.search(pattern, line)][:most])


def is_plain(path: str) -> bool:
    """Whether a path that the target printed is absolute, and means what it seems to."""
    return re.fullmatch(r"(?>(?:/[\w@+.,=: ~-]++)+)", path) is not None and posixpath.normpath(path) == path


def paths_in(text: str) -> Iterator[str]:
    for found in re.findall(r"(?<![\w./}-])/[\w@+./-]++", text):
        if is_plain(path := found.rstrip("./")):
            yield path


def meant(word: str, candidates: Iterable[str]) -> str | None:
    """The one candidate of which the word is a misspelling. With two as near, it would be a guess."""

    def slips(candidate: str) -> int:
        a, b = word.lower(), candidate.lower()
        if len(a) == len(b) and sorted(a) == sorted(b) and sum(map(str.__ne__, a, b)) == 2:
            return 1
        changes = SequenceMatcher(None, a, b).get_opcodes()
        return sum(max(i2 - i1, j2 - j1) for tag, i1, i2, j1, j2 in changes if tag != "equal")

    allowed = 1 if len(word) < 8 else 2
    similar = {it for it in candidates if it != word and abs(len(it) - len(word)) <= allowed and len(it) < 100}
    if not VERSION.search(word):  # tenant2 is another thing than tenant1, not a slip
        similar = {it for it in similar if re.sub(r"\d+", "0", it) != re.sub(r"\d+", "0", word)}
    near = sorted((count, it) for it in similar if (count := slips(it)) <= allowed)
    return near[0][1] if near and (len(near) == 1 or near[0][0] < near[1][0]) else None


def siblings(path: str) -> Reading[tuple[str | None, str | None]]:
    """Beside a path: the name of which it is a misspelling, and the one copy of it that was set aside."""
    folder, name = posixpath.split(path)
    names = (yield from read(command("ls", "-1A", folder))).stdout.splitlines()
    copies = [it for it in names if re.fullmatch(re.escape(name) + BACKUP, it)]
    stem = posixpath.splitext(name)[0]
    namesakes = [it for it in names if it != name and posixpath.splitext(it)[0] == stem and it not in copies]
    spelt = meant(name, set(names) - set(copies)) or (namesakes[0] if namesakes == [stem] else None)
    if not spelt and name == stem and len(namesakes) == 1:
        spelt = namesakes[0]
    return spelt and posixpath.join(folder, spelt), posixpath.join(folder, copies[0]) if len(copies) == 1 else None


def respelt(path: str) -> Reading[str | None]:
    """The path that exists and differs from this one by a slip in one of its parts."""
    missing = path
    while missing != "/" and not (yield from exists(posixpath.dirname(missing))):
        missing = posixpath.dirname(missing)
    spelt, _ = yield from siblings(missing)
    whole = spelt and spelt + path.removeprefix(missing)
    return whole if whole and (yield from exists(whole)) else None


def exists(path: str) -> Reading[bool]:
    return (yield from read(command("test", "-e", path))).ok


def accounts(database: str = "passwd") -> Reading[list[str]]:
    return [line.partition(":")[0] for line in (yield from text_of(f"/etc/{database}")).lines]

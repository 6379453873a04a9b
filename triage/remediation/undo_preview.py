"""What an undo's card shows of its files: the diffs, and what will be lost or left."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from triage.core.change import Remediation
from triage.core.lines import take_back
from triage.core.models import CommandStep
from triage.core.place_words import in_words
from triage.core.text import one_line, plural
from triage.remediation.diff import diff
from triage.remediation.masking import hidden_pair
from triage.remediation.reversal import Reversal, Versions
from triage.remediation.text_form import text_of
from triage.remediation.workbench import Workbench

_MOST_WARNINGS = 10
_MOST_DIFF_LINES = 400
_LONGEST_DIFF_LINE = 2000


@dataclass
class Preview:
    bench: Workbench
    original: Remediation
    versions: Versions
    reversal: Reversal

    def warnings(self) -> Iterator[str]:
        versions, reversal = self.versions, self.reversal
        if not versions.seen_to_finish:
            yield "Triage did not see this change finish, so it cannot tell it from any change made since."
        yield from left_alone(reversal.left_alone)
        yield from some(
            [f"{_subject(path)} has changed since, and that change will be lost." for path in reversal.overwritten]
        )
        merges = [self._of_merge(path) for path in reversal.merge if versions.now[path] != versions.after[path]]
        yield from some(sorted(merges, key=lambda warning: "will be lost" not in warning))
        named = {touched.path for touched in versions.touched}
        if strays := [path for path in reversal.remove if versions.now[path].kind == "file" and path not in named]:
            yield f"It removes {plural(len(strays), 'file')} that appeared during the change, whoever made them."
        if self._handles_secrets and reversal.whole:
            yield "The change names a file of secrets, so no content is shown."

    def diffs(self) -> str:
        """What becomes of each text file that is there now, with those that lose something first."""
        versions, reversal, whole = self.versions, self.reversal, self.reversal.whole
        lines: list[str] = []
        for path in dict.fromkeys([*reversal.merge, *reversal.overwritten, *reversal.paths]):
            if path not in whole or path not in versions.now or not self._may_show(path):
                continue
            now, merged = versions.text(versions.now[path]), reversal.merge.get(path)
            then = versions.text(versions.before.get(path)) if merged is None else text_of(merged)
            if now is not None and then is not None:
                name = one_line(in_words(path))
                texts = hidden_pair(_printable(now), _printable(then), self.bench.reader.redactor)
                lines += diff(f"{name} (now)", f"{name} (undone)", *texts).split("\n")[:-1]
            if len(lines) > _MOST_DIFF_LINES:
                lines[_MOST_DIFF_LINES:] = [f"[The diff is cut here, at {_MOST_DIFF_LINES} lines.]"]
                break
        cut = (line if len(line) <= _LONGEST_DIFF_LINE else f"{line[:_LONGEST_DIFF_LINE]} [cut here]" for line in lines)
        return "".join(f"{line}\n" for line in cut)

    def _of_merge(self, path: str) -> str:
        versions = self.versions
        texts = [
            versions.text(manifest.get(path)) or "" for manifest in (versions.before, versions.after, versions.now)
        ]
        if not take_back(*texts).overlaps:
            return f"{_subject(path)} has changed since, in other lines. Those changes are kept."
        lost = take_back(*map(self._redacted, texts)).lost if self._may_show(path) else []
        quoted = some([f"\n  {one_line(line.strip(), 200)}" for line in lost], "\n  and {} more")
        overlap = f"{_subject(path)} has changed since, in the very lines to reverse. That change will be lost"
        return f"{overlap}:{''.join(quoted)}" if quoted else f"{overlap}."

    def _may_show(self, path: str) -> bool:
        """A file that a command made may be a copy of anything, under a name that gives nothing away."""
        known = path in self.versions.before or path in self.versions.edited
        return known and not (self.bench.reader.gate.is_secret(path) or self._handles_secrets)

    @cached_property
    def _handles_secrets(self) -> bool:
        first = self.original
        while first.undoes:
            first = self.bench.session.state.remediations[first.undoes].remediation
        commands = [step.command for step in first.steps if isinstance(step, CommandStep)]
        return self.bench.changes.hazards(commands).names_a_secret

    def _redacted(self, text: str) -> str:
        return self.bench.reader.redactor.redact(_printable(text))


def _subject(path: str) -> str:
    return re.sub("^the ", "The ", one_line(in_words(path)))


def _printable(text: str) -> str:
    return text.encode(errors="surrogateescape").decode(errors="replace")


def left_alone(reasons: Mapping[str, str]) -> list[str]:
    return some([f"{_subject(path)} cannot be made as it was: {why}." for path, why in reasons.items()])


def some(lines: Sequence[str], more: str = "The like holds for {} more.") -> list[str]:
    left_out = len(lines) - _MOST_WARNINGS
    return [*lines[:_MOST_WARNINGS], *([more.format(f"{left_out:,}")] if left_out > 0 else [])]

"""Mends a file from a copy of it that was set aside, such as NAME.bak."""

import json
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from triage.checks.engine import Cause, Reading, command, read
from triage.checks.facts.texts import Text, text_of
from triage.checks.repairs import edits
from triage.checks.repairs.spelling import BACKUP

_MOST_COPIES = 3
_MOST_CHANGED_LINES = 12
_MOST_COMPARED_LINES = 5000  # comparing takes more than linear time


@dataclass(frozen=True)
class _Difference:
    """Lines of the file and of its copy, counted from 0."""

    now: range
    then: range


def reverted(cause: Cause, file: Text, number: int) -> Reading[Cause | None]:
    """Takes the lines at `number` from the newest copy that differs, and leaves other changes. 0 is any line."""
    folder, name = posixpath.split(file.path)
    newest_first = (yield from read(command("ls", "-1At", folder))).lines
    copies = [f"{folder}/{other}" for other in newest_first if re.fullmatch(re.escape(name) + BACKUP, other)]
    for path in copies[:_MOST_COPIES]:
        copy = yield from text_of(path)
        if not copy.content.strip() or json_error(file.path, copy.content):
            continue
        if not file.content.strip():
            cause = replace(cause, detail=f"The file is empty, and {path} is an earlier copy.")
            return cause.mended(f"Put {file.path} back from {path}", command("cp", path, file.path))
        if differences := _small_differences(file, copy, number):
            return _taken_from(copy, cause, file, differences)
    return None


def json_error(path: str, content: str) -> json.JSONDecodeError | None:
    """What is wrong with this content, if the path says that it is JSON."""
    try:
        if path.endswith(".json"):
            json.loads(content)
    except json.JSONDecodeError as error:
        return error
    return None


def _small_differences(file: Text, copy: Text, number: int) -> list[_Difference]:
    if max(len(file.lines), len(copy.lines)) > _MOST_COMPARED_LINES:
        return []
    operations = SequenceMatcher(None, file.lines, copy.lines, autojunk=False).get_opcodes()
    differences = [
        _Difference(range(start, end), range(first, last))
        for tag, start, end, first, last in operations
        if tag != "equal"
    ]
    near = [change for change in differences if number and change.now.start <= number <= change.now.stop + 2]
    chosen = near or differences
    return chosen if sum(len(change.now) for change in chosen) <= _MOST_CHANGED_LINES else []


def _taken_from(copy: Text, cause: Cause, file: Text, differences: Sequence[_Difference]) -> Cause:
    changes: dict[int, str] = {}
    for change in differences:
        earlier = "\n".join(copy.lines[index] for index in change.then)
        start = change.now.start
        if change.now:
            changes |= {index + 1: "" for index in change.now} | {start + 1: earlier}
        elif start:
            changes[start] = f"{changes.get(start, file.line(start))}\n{earlier}"
        else:
            changes[1] = f"{earlier}\n{file.line(1)}"
    first = differences[0]
    evidence = (*cause.evidence, *file.quote(first.now.start + 1), *copy.quote(first.then.start + 1))
    cause = replace(cause, detail=f"The earlier copy {copy.path} differs from it there.", evidence=evidence)
    return cause.mended(f"Put the changed lines of {file.path} back from {copy.path}", edits.rewrite(file, changes))

"""Exact edits of a file that was read. Each is None where it cannot be made safely."""

from collections.abc import Mapping

from triage.checks.engine import Cause, command
from triage.checks.facts.texts import Text
from triage.core.models import EditStep, Verification
from triage.core.redaction import MARKER


def rewrite(file: Text, changes: Mapping[int, str]) -> EditStep | None:
    """Replaces whole lines, taking in their neighbours until the old text is unique."""
    lines = file.output.lines
    if not changes or min(changes) < 1 or max(changes) > len(lines):
        return None
    changed = list(lines)
    for number, line in changes.items():
        changed[number - 1] = f"{line}\r" if lines[number - 1].endswith("\r") else line
    for margin in (0, 1, 2, 4, 8, 16, 64):
        for above, below in ((margin, 0), (0, margin), (margin, margin)):
            span = slice(max(min(changes) - 1 - above, 0), max(changes) + below)
            old, new = "\n".join(lines[span]), "\n".join(changed[span])
            unique = file.content.find(old) == file.content.rfind(old)
            if old.strip() and old != new and unique and MARKER not in old:
                return EditStep(path=file.path, old=old, new=new)
    return None


def substitute(file: Text, number: int, old: str, new: str) -> EditStep | None:
    return rewrite(file, {number: file.line(number).replace(old, new, 1)})


def comment_out(file: Text, *numbers: int) -> EditStep | None:
    return rewrite(file, {number: f"# {file.line(number)}" for number in numbers})


def append(file: Text, line: str) -> EditStep | None:
    if not file.content:
        return create(file.path, f"{line}\n")
    last = max(file.matching(r"\S"), default=1)
    return rewrite(file, {last: f"{file.line(last)}\n{line}"})


def create(path: str, content: str) -> EditStep:
    return EditStep(path=path, old="", new=content)


def to_unix(path: str) -> str:
    return command("sed", "-i", "--follow-symlinks", r"s/\r$//", path)


def with_unix_endings(cause: Cause, file: Text) -> Cause:
    """Its check counts the lines that end in no blank, as a carriage return is one."""
    clean = sum(line == line.rstrip() for line in file.lines)
    check = Verification(command=command("grep", "-cv", "[[:space:]]$", file.path), compare=">=", expect=str(clean))
    return cause.mended(f"Give {file.path} Unix line endings", to_unix(file.path), verify=check)


def is_made(edit: EditStep | None) -> Verification | None:
    """The check that the file has a line which the edit brings in."""
    if edit is None:
        return None
    old = set(edit.old.split("\n"))
    line = next((line for line in edit.new.split("\n") if line.strip() and line not in old), None)
    if line is None:
        return None
    exactly = "-F" if line.endswith("\r") else "-xF"  # a command cannot spell the carriage return
    return Verification(command=command("grep", "-c", exactly, "-e", line.removesuffix("\r"), edit.path))

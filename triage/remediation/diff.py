"""A unified diff for a person to read. Of an enormous line it shows only what is around the change."""

import re
from collections.abc import Iterator

from triage.core.lines import LineMatcher

_LONG_LINE = 400
_AROUND = 80  # characters kept on each side of a change in a long line


def diff(old_name: str, new_name: str, before: str, after: str) -> str:
    if ("\r\n" in before) == ("\r\n" in after):  # show a carriage return only where it is the point
        before, after = before.replace("\r\n", "\n"), after.replace("\r\n", "\n")
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (before, after))
    lines = []
    for group in LineMatcher(old, new).get_grouped_opcodes() if old != new else ():
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
        lines.append(f"@@ -{_range(old_start, old_end)} +{_range(new_start, new_end)} @@\n")
        for tag, start, end, other_start, other_end in group:
            if tag == "equal":
                lines += [" " + _shortened(line, len(line), 0) for line in old[start:end]]
            else:
                lines += _changed(old[start:end], new[other_start:other_end])
    ended = (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
    return f"--- {old_name}\n+++ {new_name}\n{''.join(ended)}" if lines else ""


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _changed(old: list[str], new: list[str]) -> Iterator[str]:
    """Each line is shortened only by what it shares with its counterpart, so all that changes is shown."""
    for sign, lines, others in (("-", old, new), ("+", new, old)):
        for index, line in enumerate(lines):
            if len(line) <= _LONG_LINE:
                yield sign + line
                continue
            paired = len(lines) == len(others)
            starts_like = others[index] if others and (paired or index == 0) else ""
            ends_like = others[index - len(lines)] if others and (paired or index == len(lines) - 1) else ""
            head = _shared(line, starts_like)
            if starts_like is ends_like:
                ends_like = ends_like[head:]
            yield sign + _shortened(line, head, _shared(line[head:][::-1], ends_like[::-1]))


def _shared(one: str, other: str) -> int:
    pairs = zip(one, other, strict=False)
    return next((at for at, (mine, theirs) in enumerate(pairs) if mine != theirs), min(len(one), len(other)))


def _shortened(line: str, head: int, tail: int) -> str:
    """`head` and `tail` count the characters at its two ends that do not change."""
    if len(line) <= _LONG_LINE:
        return line
    start = head - _AROUND if head > 2 * _AROUND else 0
    end = len(line) - tail + _AROUND if tail > 2 * _AROUND else len(line)
    shown = f"[{start:,} characters unchanged] {line[start:end]}" if start else line[:end]
    if end < len(line):
        shown += f" [{len(line) - end:,} characters unchanged]" + ("\n" if line.endswith("\n") else "")
    return shown

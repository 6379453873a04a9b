"""A file's secrets, hidden from the editor and from the diff, and put back into the text that a person wrote."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from triage.core.errors import UsageError
from triage.core.lines import LineMatcher
from triage.core.redaction import MARKER, Redactor

_NUMBERED = re.compile(r"\[REDACTED:([0-9]{1,9})\]")
_LIKE_A_MARKER = re.compile(r"\[?REDACTED(?::[0-9]+\]?|\])|\[REDACTED\b|(?i:\[redacted:[0-9]+\])")  # or a damaged one
_SHORTEST = 4  # a shorter secret is hidden only where it is known for one
_DISTINCT = re.compile(r"(?![a-z]{0,11}$|/|[0-9.:]+$).{6,}")  # unlike a word, a path or a number
_MOST_SOUGHT = 500  # secrets that are looked for in unchanged lines too; each costs a pass over the text


class Masks:
    """Numbers each secret that it meets, so that a marker can be moved or copied and still stand for it."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self.numbers: dict[str, int] = {}

    def hide(self, text: str) -> str:
        pieces, position = [], 0
        for start, end in sorted([*self._redactor.spans(text), *(own.span() for own in _NUMBERED.finditer(text))]):
            if end <= position:
                continue
            start = max(start, position)
            number = self.numbers.setdefault(text[start:end], len(self.numbers) + 1)
            pieces += [text[position:start], f"[REDACTED:{number}]"]
            position = end
        return "".join([*pieces, text[position:]])

    def hide_everywhere(self, secrets: Iterable[str], shown: str) -> str:
        pattern = "|".join([_NUMBERED.pattern, *map(re.escape, sorted(secrets, key=len, reverse=True))])
        return re.sub(pattern, lambda found: found[0] if found[1] else f"[REDACTED:{self.numbers[found[0]]}]", shown)

    def reveal(self, written: str, shown: str) -> str:
        """`written` may hold numbered markers, as `shown` does, or plain ones, as `triage read` prints."""
        secrets, unchanged = list(self.numbers), set(shown.split("\n"))
        lines = (_numbered(written, shown) if MARKER in written else written).split("\n")
        for place, line in enumerate(lines, start=1):
            for marker in () if line in unchanged else _LIKE_A_MARKER.finditer(line):
                numbered = _NUMBERED.fullmatch(marker[0])
                if not (numbered and 0 < int(numbered[1]) <= len(secrets)):
                    raise UsageError(f"Line {place} holds {marker[0]}, which stands for no secret of the file.")
        return _NUMBERED.sub(lambda marker: secrets[int(marker[1]) - 1], "\n".join(lines))


def without_numbers(text: str) -> str:
    return _NUMBERED.sub(MARKER, text)


def hidden_pair(before: str, after: str, redactor: Redactor) -> tuple[str, str]:
    """Two versions, fit to be shown. A secret is also hidden where it stands with no name, or a misspelt one.

    The markers keep their numbers only if the secrets differ, since the diff would otherwise not show that.
    """
    masks = Masks(redactor)
    old, new = masks.hide(before), masks.hide(after)
    distinct = set(islice(filter(_DISTINCT.fullmatch, masks.numbers), _MOST_SOUGHT))
    for secret in distinct:
        if secret not in old:
            redactor.learn(secret)  # a server that rejects the line may quote it
    old_lines, new_lines = set(old.split("\n")), set(new.split("\n"))
    gone, came = "\n".join(old_lines - new_lines), "\n".join(new_lines - old_lines)
    bared = {secret for secret in masks.numbers if gone.count(secret) != came.count(secret)}
    sought = (secret for secret in distinct | bared if len(secret) >= _SHORTEST)
    if elsewhere := [secret for secret in sought if secret in old or secret in new]:
        old, new = (masks.hide_everywhere(elsewhere, text) for text in (old, new))
    if _NUMBERED.findall(old) == _NUMBERED.findall(new):
        return without_numbers(old), without_numbers(new)
    return old, new


def with_secrets_back(written: str, original: str, redactor: Redactor) -> str:
    masks = Masks(redactor)
    return masks.reveal(written, masks.hide(original))


def _numbered(written: str, shown: str) -> str:
    """Gives each plain marker its number, where only one secret can be meant."""
    old_lines, lines = shown.split("\n"), written.split("\n")
    numbers_after: defaultdict[str, set[tuple[str, ...]]] = defaultdict(set)
    for line in old_lines:
        if numbers := tuple(_NUMBERED.findall(line)):
            numbers_after[_up_to_the_last_marker(without_numbers(line))].add(numbers)
    ambiguous = {start for start, choices in numbers_after.items() if len(choices) > 1}
    unmoved, literal = _unmoved([without_numbers(line) for line in old_lines], lines, ambiguous), set(old_lines)
    for index, line in enumerate(lines):
        if MARKER not in line or line in literal:
            continue
        choices = numbers_after[_up_to_the_last_marker(line)]
        if len(choices) == 1:
            (numbers,) = choices
            for number in numbers:
                lines[index] = lines[index].replace(MARKER, f"[REDACTED:{number}]", 1)
        elif index in unmoved:
            lines[index] = old_lines[unmoved[index]]
        else:
            raise UsageError(
                f"Line {index + 1} holds {MARKER}, and Triage cannot tell which of the file's secrets that is. "
                "Write the secret itself there, or the numbered marker that `triage edit` shows in an editor."
            )
    return "\n".join(lines)


def _up_to_the_last_marker(line: str) -> str:
    return " ".join(line.rpartition(MARKER)[0].split())


def _unmoved(old: list[str], new: list[str], ambiguous: set[str]) -> dict[int, int]:
    """Where each unchanged line was. None is trusted if lines were moved, or one of the ambiguous has gone."""
    places, gone, came = dict[int, int](), set[str](), set[str]()
    for tag, start, end, new_start, new_end in LineMatcher(old, new).get_opcodes():
        if tag == "equal":
            places |= zip(range(new_start, new_end), range(start, end), strict=True)
        else:
            gone.update(line.strip() for line in old[start:end])
            came.update(line.strip() for line in new[new_start:new_end])
    one_has_gone = any(MARKER in line and _up_to_the_last_marker(line) in ambiguous for line in gone)
    return {} if one_has_gone or any(gone & came) else places

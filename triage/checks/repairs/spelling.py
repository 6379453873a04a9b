"""What a name that does not exist was meant to be. Where two answers are as likely, there is none."""

import posixpath
import re
from collections.abc import Iterable
from difflib import SequenceMatcher

from triage.checks.engine import Reading
from triage.checks.facts.files import exists, names_in
from triage.checks.facts.paths import BACKUP
from triage.core.regex import Regex

VERSION = Regex(r"\d\.\d|\d{4}|^\d+$|(?<![a-z])(?:v|r|release|build|version)[-_]?\d")


def meant(word: str, candidates: Iterable[str]) -> str | None:
    """The one candidate of which the word is a misspelling."""
    allowed = 1 if len(word) < 8 else 2
    similar = {
        name for name in candidates if name != word and abs(len(name) - len(word)) <= allowed and len(name) < 100
    }
    if not VERSION.search(word):  # tenant2 is another thing than tenant1, not a slip
        similar = {name for name in similar if re.sub(r"\d+", "0", name) != re.sub(r"\d+", "0", word)}
    slips = {name: _slips(word.lower(), name.lower()) for name in similar}
    fewest = min(slips.values(), default=0)
    nearest = [name for name, count in slips.items() if count == fewest]
    return nearest[0] if len(nearest) == 1 and fewest <= allowed else None


def set_aside_copy(path: str) -> Reading[str | None]:
    """The one copy beside it, such as NAME.bak."""
    folder, name = posixpath.split(path)
    copies = [other for other in (yield from names_in(folder)) if _is_copy(other, name)]
    return posixpath.join(folder, copies[0]) if len(copies) == 1 else None


def intended_sibling(path: str) -> Reading[str | None]:
    """The path beside it of which it is a misspelling."""
    folder, name = posixpath.split(path)
    right = meant(name, (other for other in (yield from names_in(folder)) if not _is_copy(other, name)))
    return posixpath.join(folder, right) if right else None


def respelt(path: str) -> Reading[str | None]:
    """The path that exists and differs from this one by a slip in one of its parts."""
    missing = path
    while missing != "/" and not (yield from exists(posixpath.dirname(missing))):
        missing = posixpath.dirname(missing)
    if not (sibling := (yield from intended_sibling(missing))):
        return None
    whole = sibling + path.removeprefix(missing)
    return whole if (yield from exists(whole)) else None


def _is_copy(other: str, name: str) -> bool:
    return re.fullmatch(re.escape(name) + BACKUP, other) is not None


def _slips(typed: str, right: str) -> int:
    differing = sum(map(str.__ne__, typed, right)) if len(typed) == len(right) else None
    two_letters_swapped = differing == 2 and sorted(typed) == sorted(right)
    if differing == 1 or two_letters_swapped:
        return 1
    changes = SequenceMatcher(None, typed, right).get_opcodes()
    return sum(max(end - start, stop - begin) for tag, start, end, begin, stop in changes if tag != "equal")

"""Ansible's language for choosing hosts, as in --limit."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from fnmatch import translate

from triage.app.inventory.parsed import Group
from triage.app.inventory.sources import read_text
from triage.core.errors import UsageError
from triage.core.files import full_path

_WORD = re.compile(r"(?:[^\s:\[\]]|\[[^\[\]]*\])+")
_ADDRESS = re.compile(r"[\w.-]+:[0-9]+|[0-9a-f:]*::[0-9a-f:.]*|([0-9a-f]{1,4}:){7}[0-9a-f]{1,4}", re.IGNORECASE)
_SUBSCRIPT = re.compile(r"(.+)\[(?:(-?[0-9]{1,18})|([0-9]{1,18})[:-]([0-9]{0,18}))\]")
MAX_HINTS = 5
MAX_MISSES = 100


class Chooser:
    def __init__(self, hosts: Collection[str], groups: Mapping[str, Group], warn: Callable[[str], None]) -> None:
        self._hosts, self._groups, self._warn = hosts, groups, warn
        self._unmatched: dict[str, None] = {}

    def choose(self, limit: str) -> set[str]:
        """Wherever they stand, the plain patterns are joined first. Then & narrows that, and ! leaves hosts out."""
        patterns = dict.fromkeys(pattern for word in _split(limit) for pattern in _from_file(word))
        plain = [pattern for pattern in patterns if pattern[0] not in "&!"]
        chosen: set[str] = set() if plain else set(self._hosts)
        for pattern in plain:
            chosen.update([pattern] if pattern in self._hosts else self._matching(pattern))
        for pattern in patterns:
            if pattern[0] == "&":
                chosen.intersection_update(self._matching(pattern[1:]))
            elif pattern[0] == "!":
                chosen.difference_update(self._matching(pattern[1:], is_spared=True))
        misses = [self._miss(pattern) for pattern in list(self._unmatched)[:MAX_HINTS]]
        if len(self._unmatched) > MAX_HINTS:
            misses.append(f"Nor does any match {len(self._unmatched) - MAX_HINTS} more of the patterns.")
        if not chosen:
            raise UsageError(" ".join([*misses, "--limit leaves no host.", "Correct it." if misses else "Widen it."]))
        for miss in misses:
            self._warn(miss)
        return chosen

    def _matching(self, pattern: str, *, is_spared: bool = False) -> list[str]:
        subscript = None if pattern.startswith("~") else _SUBSCRIPT.fullmatch(pattern)
        expression = subscript[1] if subscript else pattern
        groups = _fitting(expression, self._groups)
        names = [host for group in groups for host in members_of(group, self._groups)]
        if not groups or re.search(r"^~|[.?*\[]", expression):
            names += _fitting(expression, self._hosts)
        if not (names or groups):
            # A slip here would touch the very host that was to be spared.
            if is_spared and (not expression or len(self._unmatched) > MAX_MISSES or self._closest(expression)):
                raise UsageError(f"{self._miss(expression)} Correct --limit.")
            self._unmatched[expression] = None
        return _subscripted(names, subscript) if subscript and names else names

    def _closest(self, pattern: str) -> str:
        names = {name.lower(): name for name in (*self._hosts, *self._groups)}
        close = _fitting(pattern.lower(), names) or get_close_matches(pattern.lower(), names, n=1, cutoff=0.65)
        return names[close[0]] if close else ""

    def _miss(self, pattern: str) -> str:
        hint = f"; perhaps you mean {closest}" if (closest := self._closest(pattern)) else ""
        return f"No host or group of the inventory matches `{pattern[:200]}`{hint}."


def members_of(name: str, groups: Mapping[str, Group]) -> list[str]:
    """Its own hosts, and then those of each generation of its children."""
    family, seen = [name], {name}
    for group in family:
        children = [child for child in groups[group].children if child not in seen]
        seen.update(children)
        family += children
    return list(dict.fromkeys(host for group in family for host in groups[group].hosts))


def _split(limit: str) -> list[str]:
    limit = limit.strip()
    if limit.startswith("@") and os.path.isfile(full_path(limit[1:])):  # noqa: PTH113  # pathlib's can raise
        return [limit]  # its path may hold a space
    words = limit.split(",") if "," in limit or _ADDRESS.fullmatch(limit) else _WORD.findall(limit)
    if limit and not any(map(str.strip, words)):
        raise UsageError("--limit names no host or group. Give a pattern, such as web or 'all:!db'.")
    return [word.strip() for word in words if word.strip()]


def _from_file(word: str) -> list[str]:
    if not word.startswith("@"):
        return [word]
    try:
        lines = map(str.strip, read_text(full_path(word[1:])).splitlines())
    except (OSError, ValueError) as error:
        why = getattr(error, "strerror", error)
        raise UsageError(
            f"The file of --limit {word} cannot be read: {why}. Give one with a host on each line."
        ) from error
    if not (patterns := [line for line in lines if line and not line.startswith("#")]):
        raise UsageError(f"The file of --limit {word} names no host. To take every host, leave --limit out.")
    return patterns


def _fitting(pattern: str, names: Collection[str]) -> list[str]:
    if not re.search(r"^~|[?*\[]", pattern):
        return [pattern] if pattern in names else []
    try:
        expression = re.compile(pattern[1:] if pattern.startswith("~") else translate(pattern))
    except (re.error, RecursionError, OverflowError) as error:
        raise UsageError(f"`{pattern}` is not a regular expression: {error}. Correct --limit.") from error
    return list(filter(expression.match, names))


def _subscripted(names: list[str], subscript: re.Match[str]) -> list[str]:
    """A slice includes its end."""
    _, index, start, end = subscript.groups()
    if not index and (not end or int(end)):
        return names[int(start) : int(end) + 1 if end else None]
    if not -len(names) <= int(index or start) < len(names):
        raise UsageError(
            f"`{subscript[0]}` is out of range: the hosts there are numbered 0 to {len(names) - 1}. Correct --limit."
        )
    return [names[int(index or start)]]

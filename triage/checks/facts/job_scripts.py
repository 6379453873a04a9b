"""What a job's command and shell script write, lock and run, as far as their text tells."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from triage.checks.facts.paths import is_plain
from triage.core.regex import Regex

_LONGEST_LINE = 1000
_ASSIGNMENT = Regex(r"\s*+(?:export |readonly |local )?(\w++)=([^\s;]*+)\s*+(?:[;#].*)?")
_SUBSTITUTION = Regex(r"\$\([^()]*+\)|`[^`]*+`")
_VARIABLE = Regex(r"\$\{(\w++)(?::?[-=]([^{}]*+))?\}|\$(\w++)")
_PATH = r"(/[\w@+./*-]++)"
_WRITTEN = Regex(
    rf"(?:(?<![2-9<>])>>? ?|\btee (?:-a )?| -[oO] ?|--(?:output|out|file|result-file)[= ]|\btar -?[a-z]*f |\btouch "
    rf"|\bpg_dump\w* [^|;/]*-f ?|\.backup ){_PATH}"
)
_COPIED_TO = Regex(rf"(?:^|[;&] *+)\s*+(?:cp|mv|rsync|install) [^;&|>]* {_PATH}\s*+(?:[;&|>]|2>|$)")
_LOCK = Regex(r".*[./_-](?:pid|lock|lck)(?:file|dir|\.d)?|/(?:run|var)/lock/.+")
_NO_PRODUCT = Regex(r"/(?:dev|proc|sys|tmp|run|var/tmp|var/run|var/log)/.*|.*\.(?:log|err|tmp|part|new)")
_COMMAND_WORD = Regex(r"(?:^|[|;&(`]|\b(?:then|do|exec|if) )\s*+([a-z][\w.+-]*+)(?=\s|$)")


def expanded(lines: Iterable[str]) -> list[str]:
    """Without comments and quotes, with plain variables filled in, and with * for what is only known at run time."""
    known: dict[str, str] = {}
    found = []
    for line in lines:
        text = _SUBSTITUTION.sub("*", line[:_LONGEST_LINE])
        text = _VARIABLE.sub(lambda used: known.get(used[1] or used[3], used[2] or "*"), text)
        text = re.sub(r"[\"']", "", text[:_LONGEST_LINE])
        if assigned := _ASSIGNMENT.fullmatch(text):
            known[assigned[1]] = assigned[2]
        found.append("" if text.lstrip().startswith("#") else text)
    return found


def named_paths(lines: Iterable[str]) -> list[str]:
    """Of expanded lines. The last part of each may hold a *."""
    found = (path for line in lines for path in re.findall(rf"(?<![\w./*:-]){_PATH}", line))
    return list(dict.fromkeys(_usable(found)))


def written_paths(lines: Iterable[str]) -> list[str]:
    """Of expanded lines, without logs, locks and scratch files."""
    found = (path for line in lines for pattern in (_WRITTEN, _COPIED_TO) for path in pattern.findall(line))
    return list(dict.fromkeys(filter(may_be_a_product, _usable(found))))


def may_be_a_product(path: str) -> bool:
    return not _NO_PRODUCT.fullmatch(path) and not is_lock(path)


def is_lock(path: str) -> bool:
    return _LOCK.fullmatch(path) is not None


def programs_in(lines: Iterable[str]) -> list[str]:
    """The words that the shell looks up on its PATH, among its own keywords."""
    code = (line[:_LONGEST_LINE] for line in lines if not line.lstrip().startswith("#"))
    return list(dict.fromkeys(word for line in code for word in _COMMAND_WORD.findall(line)))


def _usable(paths: Iterable[str]) -> Iterator[str]:
    """A * in a folder's name leaves only the folder above it."""
    for path in paths:
        before, star, after = re.sub(r"\*++", "*", path.rstrip("./")).partition("*")
        usable = posixpath.dirname(before) if "/" in after else before + star + after
        if is_plain(usable.replace("*", "x")) and usable.count("/") > 1:
            yield usable

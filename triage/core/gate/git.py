"""Works out which files a read of git would print. The target checks them, and keeps git from running programs."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from triage.core.gate import patches
from triage.core.gate.arguments import Call
from triage.core.gate.lexer import GitRead
from triage.core.gate.secret_paths import is_secret
from triage.core.gate.verdict import Classification, Objection
from triage.core.regex import Regex

_FAIL_AT_A_DIFFERENCE = ("--exit-code", "--quiet")
_FILE_IN_A_REVISION = Regex(r"(?::[0-3]|(?P<revision>(?:[^:{}]|\{[^:{}]*\})*)):(?!/)(?P<path>[^:]*)")
# git could read these as part of a revision, or as the output of `git describe`, and show some other object.
_NOT_ONLY_A_PATH = Regex(r"[\^~{}]|-g[0-9a-fA-F]{4,}$")


def study(call: Call) -> GitRead | None:
    """Raises Objection where the words alone show that a secret could be printed."""
    words = [word.text for word in call.words]
    separator = call.separator
    if any(position > separator for position in call.verbs):
        raise Objection("--", "makes git take the verb after it for a path")
    if not call.verbs:
        return None
    verb = words[call.verbs[0]]
    folders = tuple(call.given_to("-C"))
    operands = [words[position] for position in call.operands]
    objects = [words[position] for position in call.operands if position < separator]
    if verb in ("diff", "blame") and (outside := next(filter(_may_leave_the_checkout, operands), None)):
        raise Objection(outside, "could lead git out of the checkout; give a path relative to the folder of -C")
    read = GitRead(len(words) + 1, folders, tuple(words[call.verbs[0] :]))
    if verb == "blame":
        read = replace(read, files=tuple(operands))
    elif verb == "show" and any(map(_FILE_IN_A_REVISION.fullmatch, objects)):
        files = list(map(_one_file, objects))
        revisions = tuple(file["revision"] for file in files if file["revision"])
        read = replace(read, revisions=revisions, files=tuple(file["path"] for file in files))
    elif patches.printed_by(call):
        _refuse_secrets(folders, [path for path in operands if not path.startswith(":")])
        listing = _listing(call, words, objects, separator)
        patches.widen(call)
        arguments = tuple(word.text for word in call.words[call.verbs[0] :])
        read = GitRead(len(call.words) + 1, folders, arguments, revisions=tuple(objects), listing=listing)
    elif verb == "show":  # it prints a blob whatever its options are
        read = replace(read, revisions=tuple(objects))
    _refuse_secrets(folders, read.files)
    return read


def _may_leave_the_checkout(path: str) -> bool:
    return path.startswith("/") or ".." in path.split("/")


def _one_file(text: str) -> re.Match[str]:
    found = _FILE_IN_A_REVISION.fullmatch(text)
    if not found:
        raise Objection(text, "is not a file as the others are; show it with a command of its own")
    if ".." in text or _NOT_ONLY_A_PATH.search(found["path"]):
        raise Objection(text, "is not plainly one file; write REVISION:PATH, from the top of the checkout")
    return found


def _listing(call: Call, words: Sequence[str], objects: Sequence[str], separator: int) -> tuple[str, ...]:
    """The same commits and paths, with each file's old and new name in place of its patch."""
    options = [words[position] for position in range(call.verbs[0], separator) if position not in call.operands]
    options = [option for option in options if option not in _FAIL_AT_A_DIFFERENCE]
    return (*options, "--format=", "--name-status", "-z", *objects, *words[separator:])


def _refuse_secrets(folders: Sequence[str], paths: Sequence[str]) -> None:
    for path in paths:
        if is_secret(posixpath.join("/", *folders, path)):
            raise Objection(path, "holds secrets", Classification.READ)

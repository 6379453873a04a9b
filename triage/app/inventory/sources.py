"""The files of an inventory: one, a folder of them or a pipe, and the group_vars and host_vars beside them."""

import os
import re
import shlex
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path

from triage.app.inventory.documents import MAX_BYTES, VAULT, as_mapping, load_document
from triage.app.inventory.ini import parse_ini
from triage.app.inventory.own_variables import Slip, Variables, checked, is_ours
from triage.app.inventory.parsed import Parsed, TooLarge
from triage.app.inventory.trees import Dynamic, parse_tree
from triage.core.errors import UsageError

STANDARD_INPUT = Path("-")
MAX_JSON_BYTES = 200_000_000  # `ansible-inventory --list` repeats a group's variables for each host
_NOT_A_SOURCE = re.compile(
    r"^\.|^(host_vars|group_vars|vars_plugins)$|(~|\.(py[co]|swp|bak|rpm|md|txt|rst|orig|cfg|retry))$"
)
_FIRST_LINE = re.compile(r"(?:^|\r)[ \t]*([^\s#;].*)", re.MULTILINE)
_YAML = re.compile(r"---|[{%]|- |[^:=\[#]+:(\s|$)")
_SUFFIXES = ("", ".yml", ".yaml", ".json")


class Unreadable(UsageError):
    """A fault of one file, which Ansible may pass over."""


def read_text(path: Path) -> str:
    with open(0 if path == STANDARD_INPUT else path, "rb", closefd=path != STANDARD_INPUT) as file:
        content, limit = file.read(MAX_BYTES + 1), MAX_BYTES
        if re.match(rb"(\xef\xbb\xbf)?\s*\{", content):
            content, limit = content + file.read(MAX_JSON_BYTES + 1 - len(content)), MAX_JSON_BYTES
    if len(content) > limit:
        raise TooLarge(f"it is over the limit of {limit // 1_000_000} MB")
    if b"\0" in content:
        raise ValueError("it is not text in UTF-8")
    return content.decode("utf-8-sig", "replace")  # Ansible too lets a comment be in another encoding


def name_of(path: Path) -> str:
    return "on standard input" if path == STANDARD_INPUT else str(path)


def read_sources(path: Path) -> Parsed:
    whole = Parsed()
    whole.groups["all"].children["ungrouped"] = None
    whole.groups["ungrouped"].hosts = {}
    if path == STANDARD_INPUT or not os.path.isdir(path):  # noqa: PTH112  # pathlib's raises where access is denied
        _add_source(whole, path)
        return whole
    for file in _files_under(path, lambda entry: not _NOT_A_SOURCE.search(entry.name), set()):
        try:
            _add_source(whole, file)
        except Unreadable as error:
            notes = whole.warnings if isinstance(error.__cause__, Dynamic) else whole.losses
            notes.append(f"A file is skipped. {error}")
    return whole


def _add_source(whole: Parsed, path: Path) -> None:
    parsed, text = Parsed(), ""
    try:
        text = read_text(path)
        first_line = found[1] if (found := _FIRST_LINE.search(text)) else ""
        if text.startswith(VAULT):
            raise Dynamic("it is in a vault, which Triage does not open")
        if text.startswith("#!") and os.access(path, os.X_OK):
            raise Dynamic("it is a script, which Triage does not run")
        if path.suffix == ".toml":
            parse_tree(tomllib.loads(text), parsed, may_be_listing=False)
        elif _YAML.match(first_line):
            parse_tree(load_document(text, parsed), parsed, may_be_listing=first_line.startswith("{"))
        else:
            parse_ini(text, parsed, whole.groups)
        if path.is_file() and not parsed.is_listing:
            for name in parsed.hosts.keys() - whole.hosts.keys():
                parsed.hosts[name].insert(0, {"inventory_dir": str(path.parent)})
        whole.merge(parsed)
    except (OSError, ValueError, RecursionError) as error:
        raise _refusal(path, text, error) from error
    whole.warnings += [f"In the inventory {name_of(path)}, {warning}." for warning in parsed.warnings]
    whole.losses += [f"In the inventory {name_of(path)}, {loss}." for loss in parsed.losses]


def _refusal(path: Path, text: str, error: Exception) -> UsageError:
    why = "it is nested too deeply" if isinstance(error, RecursionError) else getattr(error, "strerror", error)
    advice = "Correct it."
    if isinstance(error, Dynamic):
        advice = f"Let Ansible list it: --inventory <(ansible-inventory -i {shlex.quote(str(path))} --list)"
    is_grave = isinstance(error, Slip | TooLarge) or (not isinstance(error, Dynamic) and "triage_" in text.lower())
    return (UsageError if is_grave else Unreadable)(f"The inventory {name_of(path)} cannot be read: {why}. {advice}")


def _files_under(folder: Path, wanted: Callable[[Path], bool], seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:  # by a symbolic link
        return
    seen.add(folder.resolve())
    for entry in filter(wanted, _entries(folder)):
        if entry.is_dir():
            yield from _files_under(entry, wanted, seen)
        elif entry.is_file():
            yield entry


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError as error:
        raise UsageError(f"The inventory's folder {folder} cannot be read: {error.strerror}. Correct it.") from error


class VariablesFolder:
    """group_vars or host_vars."""

    def __init__(self, inventory: Path, kind: str, whole: Parsed) -> None:
        folder = (inventory if inventory.is_dir() else inventory.parent) / kind
        is_there = inventory != STANDARD_INPUT and folder.is_dir()
        self._entries = {entry.name: entry for entry in _entries(folder)} if is_there else {}
        self._whole = whole
        self.vaults: list[Path] = []
        self.faults: dict[str, str] = {}  # by the name of the group or host

    def read(self, name: str) -> Variables:
        places = [self._entries[name + suffix] for suffix in _SUFFIXES if name + suffix in self._entries]
        if not places:
            return {}
        try:
            variables = self._read_place(places[0])
            for place in places[1:]:
                self._whole.warnings.append(
                    f"Ansible reads {places[0].name} in place of {place}, so only Triage's own variables count there."
                )
                variables = {key: value for key, value in self._read_place(place).items() if is_ours(key)} | variables
        except Unreadable as error:
            self.faults[name] = str(error).removesuffix(".").replace("The inventory", "its file", 1)
            return {}
        return variables

    def _read_place(self, place: Path) -> Variables:
        files = _files_under(place, _holds_variables, set()) if place.is_dir() else [place]
        return {name: value for file in files for name, value in self._read_file(file).items()}

    def _read_file(self, path: Path) -> Variables:
        parsed, text = Parsed(), ""
        try:
            if (text := read_text(path)).startswith(VAULT):
                self.vaults.append(path)
                return {}
            variables = checked(as_mapping(load_document(text, parsed), "the top level"))
        except (OSError, ValueError, RecursionError) as error:
            raise _refusal(path, text, error) from error
        self._whole.warnings += [f"In {path}, {warning}." for warning in (*parsed.warnings, *parsed.losses)]
        return variables


def _holds_variables(entry: Path) -> bool:
    suffixes = ("",) if entry.is_dir() else _SUFFIXES
    return entry.suffix in suffixes and not entry.name.startswith(".") and not entry.name.endswith("~")

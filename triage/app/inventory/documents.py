"""From YAML or JSON to plain values. A scalar is None or text, so that `no` and `022` stay as they were written."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from triage.app.inventory.own_variables import Shared, Slip, Variables, first_word, holds_ours
from triage.app.inventory.parsed import Parsed, TooLarge

MAX_BYTES = 20_000_000
MAX_NESTING = 200
MAX_MERGED = 5_000_000
VAULT = "$ANSIBLE_VAULT"
_NULLS = ("", "~", "null", "Null", "NULL")
_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # Ansible's choice too; only libyaml allows a tab as a space


class Verbatim(str):
    """What Ansible calls unsafe: text that is never a template."""


def load_document(text: str, parsed: Parsed) -> Any:
    if text.lstrip().startswith("{"):
        with suppress(json.JSONDecodeError):  # it may be YAML in braces
            return json.loads(text, object_pairs_hook=lambda pairs: _json_object(pairs, parsed), parse_int=str)
    if len(text) > MAX_BYTES:
        raise TooLarge("it is not valid JSON, and anything else has a limit of 20 MB")
    try:
        return _YamlReader(yaml.parse(text, _PARSER), parsed).document()
    except yaml.MarkedYAMLError as error:
        line = min(error.problem_mark.line + 1, len(text.splitlines())) if error.problem_mark else "?"
        raise ValueError(f"line {line}: {error.problem}") from None
    except yaml.YAMLError:
        raise ValueError("it holds a character that YAML does not allow") from None


def as_mapping(value: object, what: str) -> Variables:
    if not value:
        return {}
    if not isinstance(value, dict):
        raise ValueError(f"{what} must be a mapping, with a colon after each name")
    return value


def _json_object(pairs: list[tuple[str, Any]], parsed: Parsed) -> object:
    mapping: Variables = {}
    for key, value in pairs:
        _put(mapping, key, value, "", parsed)
    if "__ansible_vault" in mapping:
        return VAULT
    return Verbatim(mapping["__ansible_unsafe"]) if "__ansible_unsafe" in mapping else mapping


def _put(mapping: Variables, key: str, value: object, place: str, parsed: Parsed) -> None:
    """The last of a repeated key wins, as in Ansible, unless that drops one of Triage's variables."""
    if key in mapping:
        lost, fault = mapping[key], f"{place}the key `{first_word(key)}` is repeated"
        if holds_ours({key: dict(lost) if isinstance(lost, Shared) else lost}):
            raise Slip(fault)
        notes = parsed.losses if lost and isinstance(lost, dict | list) else parsed.warnings
        notes.append(f"{fault}, and only the last counts")
    mapping[key] = value


class _YamlReader:
    """PyYAML's own constructors hide repeated keys and anchors, and have no bound on nesting or on merging."""

    def __init__(self, events: Iterator[Any], parsed: Parsed) -> None:
        self._events, self._parsed = events, parsed
        self._anchors: dict[str, tuple[Any, Any]] = {}  # the value at its anchor, and for its aliases
        self._merged = 0

    def document(self) -> Any:
        documents = [self._value(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent)]
        if any(documents[1:]):
            raise ValueError("it holds more than one document; take out the second `---`")
        return documents[0] if documents else None

    def _value(self, event: Any, depth: int) -> Any:
        if depth > MAX_NESTING:
            raise TooLarge(f"{_place(event)}it is nested past the limit of {MAX_NESTING} levels")
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            is_null = not event.style and event.tag is None and event.value in _NULLS
            tagged = {"!vault": VAULT, "!unsafe": Verbatim(event.value), "tag:yaml.org,2002:null": None}
            value = None if is_null else tagged.get(event.tag or "", event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(inner, depth + 1) for inner in self._until_the_end()]
        else:
            value = self._mapping(depth + 1)
        if not event.anchor:
            return value
        self._anchors[event.anchor] = (Shared(value) if isinstance(value, dict) else value), value
        return self._anchors[event.anchor][0]

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:  # not quoted, since it may be a password that starts with a star
            raise ValueError(f"{_place(event)}no anchor comes before this alias; text that starts with * needs quotes")
        original, value = self._anchors[event.anchor]
        if isinstance(original, Shared):
            original.is_used = True
        return value

    def _mapping(self, depth: int) -> Variables:
        merged: Variables = {}
        own: Variables = {}
        for event in self._until_the_end():
            key, value = self._value(event, depth), self._value(next(self._events), depth)
            if isinstance(key, dict | list):
                raise ValueError(f"{_place(event)}a key must be text; a value that starts with {{{{ needs quotes")
            if key != "<<":
                _put(own, key or "", value, _place(event), self._parsed)
                continue
            for source in reversed(value if isinstance(value, list) else [value]):
                merged |= as_mapping(source, f"{_place(event)}what `<<` merges")
                self._merged += len(source or ())
                if self._merged > MAX_MERGED:
                    raise TooLarge(f"it merges more than the limit of {MAX_MERGED:,} keys")
        return merged | own

    def _until_the_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event


def _place(event: Any) -> str:
    return f"line {event.start_mark.line + 1}: "

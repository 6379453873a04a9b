"""Amending a proposal: field by field, or as a TOML document in an editor."""

import json
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from triage.core.change import RewriteStep
from triage.core.errors import UsageError
from triage.core.models import CommandStep, EditStep, Model, Proposal, Verification
from triage.core.text import visible

_LONGEST = 1_000_000
_PREFACE = """\
# Amend this, save it and quit. Nothing runs until you have approved the result.
# A step has a `command`, or a `path` with `old` text that occurs once and `new` text.
# A check under [[verify]] has a `command`, and may `expect` some text.
"""


class _Document(Model):
    before_restore_commands: tuple[str, ...] = ()
    rollback_commands: tuple[str, ...] = ()
    irreversible: str = ""
    steps: tuple[dict[str, Any], ...] = ()
    verify: tuple[Verification, ...] = ()


def as_document(proposal: Proposal) -> str:
    lines = [_PREFACE, f"rollback_commands = {_value(proposal.rollback_commands)}"]
    for name in ("before_restore_commands", "irreversible"):
        if value := getattr(proposal, name):
            lines.append(f"{name} = {_value(value)}")
    for table, entries in (("steps", proposal.steps), ("verify", proposal.verify)):
        for entry in entries:
            fields = {"file": entry.path} if isinstance(entry, RewriteStep) else entry.model_dump(exclude_defaults=True)
            lines += ["", f"[[{table}]]", *(f"{name} = {_value(value)}" for name, value in fields.items())]
    return "\n".join([*lines, ""])


def amended(proposal: Proposal, text: str) -> Proposal:
    if len(text) > _LONGEST:
        raise UsageError("The amendment is over the limit of 1 MB.")
    try:
        fields = tomllib.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"That is not valid TOML: {error}.") from error
    return with_fields(proposal, dict(_Document()) | fields)  # what a person deleted from the document is gone


def with_fields(proposal: Proposal, fields: Mapping[str, Any]) -> Proposal:
    """The fields that are not given stay as they are."""
    try:
        document = _Document.model_validate(fields)
    except ValidationError as error:
        raise UsageError(_complaint(error)) from error
    changes = {name: getattr(document, name) for name in fields}
    if "steps" in fields:
        changes["steps"] = tuple(_step(number, step, proposal) for number, step in enumerate(document.steps, start=1))
        if not document.steps:
            raise UsageError("It has no step left. A change that should not be made is rejected.", hint="Answer n.")
    return proposal.model_copy(update=changes)


def _step(number: int, fields: dict[str, Any], proposal: Proposal) -> CommandStep | EditStep:
    for step in proposal.steps:
        if isinstance(step, RewriteStep) and fields in ({"file": step.path}, step.model_dump()):
            return step
    if "draft" in fields:  # its `old` and `new` are redacted, and only for show
        raise UsageError(f"Step {number} is someone's version of a whole file, so it can only be kept or removed.")
    try:
        return (EditStep if {"path", "old", "new"} & fields.keys() else CommandStep).model_validate(fields)
    except ValidationError as error:
        raise UsageError(f"In step {number}, {_complaint(error)}") from error


def _complaint(error: ValidationError) -> str:
    first = error.errors()[-1]  # a misspelt name comes after the field that it leaves missing
    place = " ".join(str(part + 1) if isinstance(part, int) else part for part in first["loc"])
    return f"`{place}` is not a field." if first["type"] == "extra_forbidden" else f"`{place}`: {first['msg']}."


def _value(value: object) -> str:
    """Text is written as it is where TOML allows that, so that a command needs no escapes."""
    if isinstance(value, tuple):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, str) and visible(value) == value:
        for literal in (f"'{value}'", f"'''\n{value}'''" if "\n" in value else f"'''{value}'''"):
            with suppress(tomllib.TOMLDecodeError):
                if tomllib.loads(f"text = {literal}") == {"text": value}:
                    return literal
    escaped = json.dumps(value, ensure_ascii=False)
    return "".join(letter if letter.isprintable() else f"\\U{ord(letter):08x}" for letter in escaped)

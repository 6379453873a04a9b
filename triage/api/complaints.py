"""Says in plain words what is wrong with a request. It never echoes a value, which may be a secret."""

from collections.abc import Mapping, Sequence
from typing import Any

_MOST = 5
_NAMES = {
    "accept_no_rollback": "confirmation that no rollback exists",
    "confirm_host": "host's name",
    "dry_run": "choice of a dry run",
    "until": "last day",
    "verify": "list of checks",
    "steps": "list of steps",
    "rollback_commands": "list of rollback commands",
    "before_restore_commands": "list of commands before the restore",
    "irreversible": "note on what is irreversible",
}
_FAULTS = {
    "missing": "is missing",
    "string_too_short": "is empty",
    "string_too_long": "is over the limit of {max_length:,} characters",
    "too_long": "is over the limit of {max_length:,} entries",
    "string_type": "must be text",
    "string_unicode": "is not valid text",
    "bool_type": "must be true or false",
    "bool_parsing": "must be true or false",
    "int_parsing": "must be a whole number",
    "list_type": "must be a list",
    "literal_error": "must be {expected}",
    "enum": "must be {expected}",
    "greater_than_equal": "must be {ge} or more",
    "base64_decode": "cannot be read; it must be in Base64",
    "json_invalid": "is not valid JSON",
    "model_attributes_type": "must be a JSON object",
    "dict_type": "must be a JSON object",
}


def in_words(problems: Sequence[Mapping[str, Any]]) -> str:
    """`problems` are pydantic's."""
    return " ".join(dict.fromkeys(map(_sentence, problems[:_MOST])))


def _sentence(problem: Mapping[str, Any]) -> str:
    kind, place = problem["type"], problem["loc"][1:]
    names = [part[:100] for part in place if isinstance(part, str) and "[" not in part]  # not a union's member
    if kind == "extra_forbidden":
        return f"`{names[-1] if names else ''}` is not a field that this request takes."
    field = _NAMES.get(names[-1], names[-1].replace("_", " ")) if names else "request"
    subject = f"Entry {place[-1] + 1} of the {field}" if names and isinstance(place[-1], int) else f"The {field}"
    if kind.startswith("date_"):
        return f"{subject} must be a date, such as 2030-01-31."
    if kind in _FAULTS:
        return f"{subject} {_FAULTS[kind].format_map(problem.get('ctx', {}))}."
    return f"{subject} is not valid: {problem['msg'].rstrip('.')}."

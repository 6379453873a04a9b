"""Triage's own inventory variables. They limit what a host allows, so a slip in one is refused and never ignored."""

import re
from difflib import get_close_matches
from functools import lru_cache

_CHOICES = {
    "triage_brain": ("auto", "claude", "rules"),
    "triage_capability": ("execute_ro", "execute_rw", "advise_only"),
    "triage_mock": (),  # any scenario's name
}


@lru_cache(maxsize=4096)
def is_ours(name: str) -> bool:
    """Also where the prefix itself has a slip."""
    return bool(re.match(r"triage(?![a-z0-9])", name) or get_close_matches(name, _CHOICES, cutoff=0.9))


def check_ours(name: str, value: object) -> None:
    if name not in _CHOICES:
        word = re.split(r"[\s:]", name)[0]  # the rest may be a value
        guess = "".join(f"; perhaps you mean {it}" for it in get_close_matches(word, _CHOICES, n=1))
        raise ValueError(f"`{word}` is not one of Triage's variables, which are {', '.join(_CHOICES)}{guess}")
    choices = _CHOICES[name]
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"{name} needs one word as its value")
    if choices and value.strip().lower() not in choices:
        raise ValueError(f"{name} is `{value[:80]}`, but must be one of {', '.join(choices)}")

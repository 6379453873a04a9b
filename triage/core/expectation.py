"""Whether output says what a check expects of it."""

import re

_DENIAL = re.compile(r"(?:\b(?:not|no|no longer|never|non)|n't)(?: yet| currently)?[ _-]+\Z", re.IGNORECASE)


def affirms(text: str, expected: str) -> bool:
    """`active` is not found in "inactive", `0` in "100" or "0.5", nor `running` in "not running"."""
    start = r"(?<![^\W_])" if expected[0].isalnum() else ""
    if expected[0].isdigit():
        start += r"(?<!\d\.)(?<!(?<![^\W_])-)"
    end = r"(?!\.?\d)" if expected[-1].isdigit() else ""
    places = (found.start() for found in re.finditer(start + re.escape(expected) + end, text))
    return any(not _DENIAL.search(text, max(0, place - 30), place) for place in places)

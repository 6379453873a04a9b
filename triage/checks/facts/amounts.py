"""A size or a count, as tools print one."""

from triage.core.regex import Regex

_AMOUNT = Regex(r"(\d{1,20}(?:[.,]\d+)?)([KkMGTPE]?)i?B?")


def amount_in(word: str, kilo: int = 1024) -> float:
    """From `812`, `1,5Gi` and the like. Raises ValueError."""
    if not (found := _AMOUNT.fullmatch(word)):
        raise ValueError(word)
    power = " KMGTPE".index(found[2].upper() or " ")
    return float(found[1].replace(",", ".")) * float(kilo**power)

"""Tokens used, and what they cost at list prices."""

from collections import Counter
from collections.abc import Sequence

from triage.core.events import TokensUsed, Usage

# US dollars for a million tokens: input, output, cache write, cache read.
_PRICES = {
    "claude-opus-5": (5, 25, 6.25, 0.5),
    "claude-opus-5-5": (4, 20, 5, 0.2),
    "claude-opus-5-6": (4, 20, 5, 0.2),
    "claude-sonnet-5": (2, 10, 2.5, 0.2),
    "claude-sonnet-5-5": (2, 10, 2.5, 0.2),
    "claude-fable-5-1": (10, 50, 12.5, 1),
}


class Spending(Usage):
    requests: int
    estimated_cost_usd: float | None  # None for a model whose price is not known


def spending(used: Sequence[TokensUsed]) -> Spending:
    totals: Counter[str] = Counter()
    for request in used:
        totals.update(request.usage.model_dump())
    cost = None
    if all(it.model in _PRICES for it in used):
        charges = (count * price for it in used for (_, count), price in zip(it.usage, _PRICES[it.model], strict=True))
        cost = round(sum(charges) / 1e6, 4)
    return Spending(**totals, requests=len(used), estimated_cost_usd=cost)

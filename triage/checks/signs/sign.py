"""How a rule's fault shows in a log."""

from dataclasses import KW_ONLY, dataclass

from triage.checks.engine import Rule

HOUR = 3600.0
DAY = 24 * HOUR
WEEK = 7 * DAY
MONTH = 30 * DAY
FOREVER = float("inf")


@dataclass(frozen=True)
class Sign:
    """Patterns are regular expressions, sought in a line without its stamps. The first group to match is the subject.

    In the rule's wording, `subject` holds the subject, and `name` a fuller name for it.
    """

    rule: Rule  # what it means, its impact, and the advice
    patterns: tuple[str, ...]
    _: KW_ONLY
    example: str  # a line that shows it, with any neighbours that it needs
    near_miss: str  # one that looks much the same, and does not
    subject: str = ""  # if no line names one; by default, whatever wrote the log
    near: str = ""  # one of the 12 lines on either side must match this
    not_near: str = ""  # and none of them this
    cleared_by: str = ""  # a later line that ends the trouble for its subject
    least: int = 1  # lines about one subject
    # The rest holds only for a sweep. In a paste, every line counts as current.
    least_live: int = 1
    fresh: float = HOUR  # an older event is only routine
    kept: float = DAY  # and one older than this is history
    pasted_only: bool = False  # a sweep asks the subsystem itself how things stand now

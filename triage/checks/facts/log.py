"""A log in the form in which signs are matched against it, whichever program wrote it."""

from collections.abc import Sequence

from triage.checks.engine import Output
from triage.core.models import Evidence
from triage.core.values import value_class


@value_class
class Line:
    message: str  # without its stamps
    printed: str
    source: Output
    age: float = 0  # in seconds; 0 if it is not known
    level: str = ""  # fatal, error, warning, info, or request for an access log's line; empty if it states none
    continues: bool = False  # it belongs to the last line of the same writer, whose level it has
    by: str = ""  # the program or unit, where the journal or syslog names one

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return self.source.quote(self.printed)


@value_class
class Log:
    name: str  # of what wrote it
    lines: Sequence[Line]
    pasted: bool = False

    def around(self, position: int, before: int = 0, after: int = 0) -> list[str]:
        """The message at a position, with its neighbours."""
        return [line.message for line in self.lines[max(position - before, 0) : position + after + 1]]

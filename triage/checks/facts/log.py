"""A log in the form in which signs are matched against it, whichever program wrote it."""

from collections.abc import Sequence
from dataclasses import dataclass

from triage.checks.engine import Output
from triage.core.models import Evidence


@dataclass(frozen=True)
class Line:
    message: str  # without its stamps
    printed: str
    source: Output
    age: float = 0  # in seconds; 0 if it is not known

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return self.source.quote(self.printed)


@dataclass(frozen=True)
class Log:
    name: str  # of what wrote it
    lines: Sequence[Line]
    pasted: bool = False

    def around(self, position: int, before: int = 0, after: int = 0) -> list[str]:
        """The message at a position, with its neighbours."""
        return [line.message for line in self.lines[max(position - before, 0) : position + after + 1]]

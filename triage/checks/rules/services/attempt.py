"""A unit, with what was logged when it last went wrong."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from triage.checks.facts.journal import Entry
from triage.checks.facts.units import Unit
from triage.core.models import Evidence


@dataclass(frozen=True)
class Said:
    match: re.Match[str]
    entry: Entry

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return self.entry.evidence


@dataclass(frozen=True)
class Attempt:
    unit: Unit
    entries: Sequence[Entry]
    root: bool  # whether Triage is

    def said(self, pattern: str, *, by_systemd: bool = False) -> Said | None:
        """The latest entry that matches."""
        for entry in reversed(self.entries):
            if (entry.is_systemds or not by_systemd) and (match := re.search(pattern, entry.text)):
                return Said(match, entry)
        return None

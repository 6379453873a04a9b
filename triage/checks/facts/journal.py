"""The systemd journal of a unit."""

import re
from dataclasses import dataclass

from triage.checks.engine.output import Output
from triage.checks.engine.reading import Reading, command, read
from triage.core.models import Evidence

_ENTRY = re.compile(
    r"(?:(?P<time>\d++)\.\d++|\w{3} [ \d]\d [\d:.]{8,15}|[\d-]{10}T\S++) "
    r"\S++ (?P<by>[^\s\[:]++)(?:\[\d++\])?: (?P<text>.*)"
)


@dataclass(frozen=True)
class Entry:
    time: int  # 0 unless the line gives it in seconds
    by: str
    text: str
    evidence: tuple[Evidence, ...]

    @property
    def is_systemds(self) -> bool:
        return self.by in ("systemd", "init") or self.by.startswith("(")


def parse_journal(journal: Output) -> list[Entry]:
    return [
        Entry(int(found["time"] or 0), found["by"], found["text"][:1000], journal.quote(found["text"]))
        for line in journal.seen.splitlines()
        if (found := _ENTRY.match(line))
    ]


def journal_of(unit: str) -> Reading[Output]:
    """Its last lines since the boot."""
    asked = command("journalctl", "-u", unit, "-b", "-n", 150, "-o", "short-unix", "--no-pager")
    return read(asked, about=f"the journal of {unit}")

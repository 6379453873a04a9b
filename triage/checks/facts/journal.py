"""The systemd journal of a unit."""

import re
from dataclasses import dataclass

from triage.checks.engine.output import Output
from triage.checks.engine.reading import Reading, command, read
from triage.core.models import Evidence

_ENTRY = re.compile(
    r"(?:(?P<time>\d++)\.\d++|\w{3} [ \d]\d [\d:.]{8,15}|[\d-]{10}T\S++) "
    r"\S++ (?P<by>[^\s\[:]++)(?:\[(?P<pid>\d{1,9})\])?: (?P<text>.*)"
)


@dataclass(frozen=True)
class Entry:
    time: int  # 0 unless the line gives it in seconds
    by: str
    text: str
    evidence: tuple[Evidence, ...]
    pid: int = 0

    @property
    def is_systemds(self) -> bool:
        return self.by in ("systemd", "init") or self.by.startswith("(")


def parse_journal(journal: Output) -> list[Entry]:
    entries = []
    for line in journal.seen.splitlines():
        if found := _ENTRY.match(line):
            text = found["text"][:1000]
            evidence = journal.quote(text if len(text) > 16 else line)  # a word alone is too slight to be proof
            entries.append(Entry(int(found["time"] or 0), found["by"], text, evidence, int(found["pid"] or 0)))
    return entries


def journal_of(unit: str) -> Reading[Output]:
    """Its last lines since the boot."""
    asked = command("journalctl", "-u", unit, "-b", "-n", 150, "-o", "short-unix", "--no-pager")
    return read(asked, about=f"the journal of {unit}")

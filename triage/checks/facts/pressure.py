"""How much of the last minute tasks spent waiting for the processor, memory or storage."""

import re
from dataclasses import dataclass

from triage.checks.engine import Output
from triage.core.models import Evidence

LOOKS_LIKE = r"(?:some|full) avg10="
_NOTABLE_PERCENT = 10  # less is harmless, whichever resource it is about
_ROW = re.compile(r"(\S*?)(some|full) avg10=\S+ avg60=(\d+\.\d+).*")


@dataclass(frozen=True)
class Stall:
    resource: str  # cpu, memory or io; empty if the output does not say
    of_all_tasks: bool
    percent: float
    evidence: tuple[Evidence, ...]


def parse_stalls(output: Output) -> list[Stall]:
    """From the files in /proc/pressure, with or without their names in front."""
    stalls = []
    for line in output.lines:
        if row := _ROW.fullmatch(line.strip()):
            named = re.findall(r"pressure/(cpu|memory|io)", row[1] or output.command)
            resource, percent = named[0] if len(named) == 1 else "", float(row[3])
            stalls.append(Stall(resource, row[2] == "full", percent, output.quote(line)))
            if not resource and percent >= _NOTABLE_PERCENT:
                output.mark_unparsed(line)
        elif re.search(LOOKS_LIKE, line):
            output.mark_unparsed(line)
    return stalls

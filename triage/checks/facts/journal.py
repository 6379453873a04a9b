"""The systemd journal of a unit."""

from triage.checks.engine import Output, Reading, command, read
from triage.checks.facts.log import Line
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

ERROR = Regex(r"(?i)error|fatal|fail|cannot|can't|unable|invalid|denied|missing|not found|refus|exception|panic")
_STAMP = r"(?:(?P<time>\d{1,18})\.\d++|[\w.]{2,6} [ \d]?\d [\d:.]{8,15}|[\d-]{10}T\S++) "
_ENTRY = Regex(
    r"(?:\W{0,12}|\S{1,40}> | ?\S{1,40} ++\| )"
    + _STAMP
    + r"(?:\S*+ )?(?P<by>[^\s\[:]++)(?:\[(?P<pid>\d{1,9})\])?: (?P<text>.*)"
)
_WRAPPED = Regex(rf"(?!{_STAMP})[\w'\"]")  # journalctl indents the further lines of a message


@value_class
class Entry:
    time: int  # 0 unless the line gives it in seconds
    by: str
    line: Line
    pid: int = 0

    @property
    def text(self) -> str:
        return self.line.message

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return self.line.evidence

    @property
    def is_systemds(self) -> bool:
        return self.by in ("systemd", "init") or self.by.startswith("(")


def parse_journal(source: Output, part: str = "") -> list[Entry]:
    """Of all the output, or of one part of it."""
    entries, follows_an_entry = [], False
    for line in (part or source.seen).splitlines():
        if found := _ENTRY.match(line):
            text = found["text"][:1000]
            proof = text if len(text) > 16 else line  # a word alone is too slight to be proof
            entries.append(
                Entry(int(found["time"] or 0), found["by"], Line(text, proof, source), int(found["pid"] or 0))
            )
        elif follows_an_entry and _WRAPPED.match(line) and ERROR.search(line):
            source.mark_unparsed(line)
        follows_an_entry = found is not None
    return entries


def journal_of(unit: str) -> Reading[Output]:
    """Its last lines since the boot."""
    asked = command("journalctl", "-u", unit, "-b", "-n", 150, "-o", "short-unix", "--no-pager")
    return read(asked, about=f"the journal of {unit}")

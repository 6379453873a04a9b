"""What /etc/fstab says should be mounted."""

import posixpath
import re
from dataclasses import dataclass

from triage.checks.engine import Fact, Output, Reading, lines_of, read
from triage.checks.facts.mounts import KERNEL_VIEWS, unescaped
from triage.checks.facts.texts import Text
from triage.checks.facts.wrapped import Table, unquoted
from triage.core.models import Evidence

FSTAB = "/etc/fstab"
SOURCE, TARGET, TYPE, OPTIONS = range(4)  # the places of the fields
_LIKE_AN_ENTRY = re.compile(r"(?:PART)?(?:UUID|LABEL)=\S++\s|\S++\s++(?:/\S*+|none|swap)(?:\s|$)")
_SIX_FIELDS = re.compile(r"\S++\s++\S++\s++(?:[a-zA-Z]|9p)[\w.,-]*+\s++[^\s\d]\S*+\s++\d\s++\d")


@dataclass(frozen=True)
class Entry:
    """A line that is no comment. It may well be malformed: a field that it lacks is empty."""

    file: Text
    number: int  # 0 in a paste, which may be any part of the file
    line: str
    fields: tuple[str, ...]
    evidence: tuple[Evidence, ...]

    def field(self, place: int) -> str:
        return unescaped(self.fields[place]) if place < len(self.fields) else ""

    @property
    def source(self) -> str:
        return self.field(SOURCE).replace('"', "")

    @property
    def target(self) -> str:
        return posixpath.normpath(self.field(TARGET)) if self.has_mount_point else self.field(TARGET)

    @property
    def type(self) -> str:
        return self.field(TYPE)

    @property
    def options(self) -> list[str]:
        return self.field(OPTIONS).split(",")

    @property
    def has_mount_point(self) -> bool:
        return self.field(TARGET).startswith("/")

    @property
    def subject(self) -> str:
        return self.target if self.has_mount_point else self.source

    @property
    def is_bind(self) -> bool:
        return not {"bind", "rbind"}.isdisjoint(self.options)

    @property
    def is_virtual(self) -> bool:
        """Whether it needs no device, so that its source is a mere name."""
        return self.type in ("tmpfs", "overlay") or self.type in KERNEL_VIEWS

    @property
    def on_demand(self) -> bool:
        return not {"noauto", "x-systemd.automount", "comment=systemd.automount"}.isdisjoint(self.options)

    @property
    def required(self) -> bool:
        """Whether the boot waits for it."""
        return not self.on_demand and {"nofail", "nobootwait", "bg"}.isdisjoint(self.options)

    def having(self, place: int, value: str) -> str:
        """The line with one field replaced or added, and its spacing kept."""
        if place >= len(self.fields):
            return " ".join((*self.fields, value))
        old = list(re.finditer(r"\S+", self.line))[place]
        return self.line[: old.start()] + value + self.line[old.end() :]


def fstab() -> Reading[Fact[list[Entry]]]:
    """A system without the file has no entries."""
    output = yield from read(f"cat {FSTAB}", about="fstab")
    if not output.ok and "No such file" not in output.stderr:
        output.mark_unanswered()
    return Fact(parse_fstab(Text(FSTAB, output)), [output])


def parse_fstab(file: Text) -> list[Entry]:
    lines = (line.strip().lstrip("\ufeff") for line in lines_of(file.output.seen))
    return [
        Entry(file, number, line, _fields_of(line), file.output.quote(line))
        for number, line in enumerate(lines, 1)
        if line and not line.startswith("#")
    ]


def parse_pasted_fstab(output: Output) -> list[Entry]:
    """A line that is broken in two, or may be cut short, is judged as well as it can be, and marked as unparsed."""
    file, entries = Text(FSTAB, output), []
    lines = ["" if unquoted(line).lstrip().startswith("#") else line for line in output.lines]
    longest = max(map(len, output.lines), default=0)
    for row in Table(lambda text: text if _SIX_FIELDS.fullmatch(text) else None).rows_in(lines):
        line = row.value or unquoted(row.lines[0]).strip()
        if row.value or _LIKE_AN_ENTRY.match(line):
            entries.append(Entry(file, 0, line, _fields_of(line), output.quote(*row.lines)))
            is_at_an_edge = len(row.lines[0]) == longest or output.stdout.endswith(f"{row.lines[0]}\n")
            is_doubtful = len(row.lines) > 1 or (len(_fields_of(line)) < 5 and is_at_an_edge)
        else:
            is_doubtful = row.is_scrap or bool(re.search(r"[\d=]|\w,\w|^/", line))
        if is_doubtful:
            output.mark_unparsed(row.lines[0])
    return entries


def _fields_of(line: str) -> tuple[str, ...]:
    return tuple(re.split(r"\s#", line)[0].split())

"""What /etc/fstab says should be mounted."""

import posixpath
import re
from dataclasses import dataclass

from triage.checks.engine.output import Fact, lines_of
from triage.checks.engine.reading import Reading, read
from triage.checks.facts.mounts import unescaped
from triage.checks.facts.texts import Text
from triage.core.models import Evidence

FSTAB = "/etc/fstab"
SOURCE, TARGET, TYPE, OPTIONS = range(4)  # the places of the fields


@dataclass(frozen=True)
class Entry:
    """A line that is no comment. It may well be malformed: a field that it lacks is empty."""

    file: Text
    number: int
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
        Entry(file, number, line, fields_of(line), file.output.quote(line))
        for number, line in enumerate(lines, 1)
        if line and not line.startswith("#")
    ]


def fields_of(line: str) -> tuple[str, ...]:
    return tuple(re.split(r"\s#", line)[0].split())

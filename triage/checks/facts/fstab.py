"""What /etc/fstab says should be mounted."""

import posixpath
import re

from triage.checks.engine import Fact, Output, Reading, read
from triage.checks.facts.mounts import KERNEL_VIEWS, unescaped
from triage.checks.facts.texts import Text
from triage.checks.facts.wrapped import is_piece, unquoted
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

FSTAB = "/etc/fstab"
SOURCE, TARGET, TYPE, OPTIONS = range(4)  # the places of the fields
_LIKE_AN_ENTRY = Regex(r"(?:PART)?(?:UUID|LABEL)=\S++\s|\S++\s++(?:/\S*+|none|swap)(?:\s|$)")
COMMON_OPTIONS = """defaults noatime nodiratime relatime nofail noauto noexec nosuid nodev _netdev discard bind errors
    size mode usrquota grpquota x-systemd.automount""".split()  # noqa: SIM905


@value_class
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
    lines = (line.strip().lstrip("\ufeff") for line in file.output.seen_lines())
    return [
        Entry(file, number, line, _fields_of(line), file.output.quote(line))
        for number, line in enumerate(lines, 1)
        if line and not line.startswith("#")
    ]


def parse_pasted_fstab(output: Output) -> list[Entry]:
    """A line that is broken in two is not joined again, since the break may be in the file itself."""
    file, entries = Text(FSTAB, output), []
    lines = [unquoted(line).strip() for line in output.lines]
    lines = ["" if line.startswith("#") else line for line in lines]
    for above, line, below in zip(["", *lines], lines, [*lines[1:], ""], strict=False):
        if not _LIKE_AN_ENTRY.match(line):
            if is_piece(line, above=above):
                output.mark_unparsed(line)
            continue
        fields = _fields_of(line)
        goes_on = not _LIKE_AN_ENTRY.match(below) and is_piece(below, above=line)
        if len(fields) < 5 and goes_on:
            output.mark_unparsed(line)
            continue
        entries.append(Entry(file, 0, line, fields, output.quote(line)))
        if _is_cut_short(fields):
            output.mark_unparsed(line)
    return entries


def _is_cut_short(fields: tuple[str, ...]) -> bool:
    """The two figures at the end may be left out, so only a missing or unfinished option tells."""
    if len(fields) != 4:
        return len(fields) < 4
    last = fields[OPTIONS].rpartition(",")[2]
    return last.endswith("=") or any(option.startswith(last) and option != last for option in COMMON_OPTIONS)


def _fields_of(line: str) -> tuple[str, ...]:
    return tuple(re.split(r"\s#", line)[0].split())

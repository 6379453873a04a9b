"""The files that processes have open, from /proc or from lsof."""

import re
from collections.abc import Iterable

from triage.checks.engine import Fact, Output, Reading, command, read
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

DELETED = " (deleted)"
_IN_MEMORY = ("/memfd:", "/SYSV", "/dev/zero", "/[aio]")
_LINK = Regex(r"l.(?P<writing>.).*? (?P<number>\d++) -> (?P<path>/.*)")
_LSOF_DELETED = Regex(r"(\S++) ++(\d++) .* REG ++\S++ ++(\d{1,18}) [ \d]++(/.*) \(deleted\)")
_LSOF_OTHER = Regex(r"lsof: |\S++ ++\d++ .* (?:DEL|CHR|BLK|DIR|FIFO|IPv[46]|unix|sock|a_inode|netlink|unknown) ")
_LSOF_REGULAR = Regex(r"\S++ ++\d++ .* REG [^/]*+/")


@value_class
class OpenFile:
    pid: int
    link: str  # in /proc
    path: str
    writing: bool
    evidence: tuple[Evidence, ...]


@value_class
class DeletedFile:
    program: str
    pid: int
    size: int
    path: str
    evidence: tuple[Evidence, ...]


def open_files(texts: Iterable[str]) -> Reading[Fact[list[OpenFile]]]:
    """Those whose path holds one of these texts."""
    wanted = "".join(f" -e {command(text)}" for text in dict.fromkeys(texts))
    listing = yield from read(f"ls -lq /proc/[0-9]*/fd 2>/dev/null | grep -F -e /proc/{wanted}", about="open files")
    return Fact(parse_open_files(listing), [listing])


def parse_open_files(listing: Output) -> list[OpenFile]:
    pid, files = 0, []
    for line in listing.seen_lines():
        if folder := re.fullmatch(r"/proc/(\d{1,9})/fd/?:", line):
            pid = int(folder[1])
        elif pid and (row := _LINK.fullmatch(line)) and not row["path"].startswith(_IN_MEMORY):
            link = f"/proc/{pid}/fd/{row['number']}"
            files.append(OpenFile(pid, link, row["path"], row["writing"] == "w", listing.quote(line)))
    return files


def parse_lsof(output: Output) -> list[DeletedFile]:
    files = []
    lists_others = "NLINK" not in output.stdout  # with +L1, every row is about a deleted file
    for line in output.lines:
        text = line.strip()[:4400]
        if row := _LSOF_DELETED.fullmatch(text):
            files.append(DeletedFile(row[1], int(row[2]), int(row[3]), row[4], output.quote(line)))
        elif lists_others and _LSOF_REGULAR.match(text) and not text.endswith(DELETED):
            continue
        elif re.search(r"\d|\(deleted\)", text) and not _LSOF_OTHER.match(text):
            output.mark_unparsed(line)
    return [file for file in files if not file.path.startswith(_IN_MEMORY)]

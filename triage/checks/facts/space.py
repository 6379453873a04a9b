"""How full the filesystems are, from df in all its forms."""

import re
from dataclasses import dataclass, field, replace
from functools import partial

from triage.checks.engine import Output, lines_of
from triage.checks.facts.amounts import amount_in
from triage.checks.facts.mounts import IMAGES, KERNEL_VIEWS
from triage.checks.facts.wrapped import rows_in, unquoted
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

DF_SPACE, DF_INODES = "df -Pk", "df -Pi"
_AMOUNT = r"(?:-?\d{1,18}+(?:[.,]\d++)?(?:[kKMGTP]i?B?|B)?|-)"
_PERCENT = r"(?:\d{1,4}%|-)"
_NAME = rf"(?!{_AMOUNT}\s)\S++"
_ROW = Regex(
    # grep leaves a row without its device, if df gave that a line to itself.
    rf"(?:(?P<source>{_NAME}(?:\s++{_NAME})*?)\s++(?:(?P<type>(?:[a-z]|9p)[\w.-]*+)\s++)?)?"
    rf"(?P<size>{_AMOUNT})\s++(?P<used>{_AMOUNT})\s++(?P<free>{_AMOUNT})\s++(?P<percent>{_PERCENT})\s++(?P<target>/.*)"
)
# In any language, a header has a % and no figure before it.
_HEADER = Regex(r"(?i)(?!.*(?:/|[\d-]%))(?:\s*+filesystem\s|.*(?:[^\W\d]\W?%|%[^\W\d]|mounted on$|-blocks|ifree))")
_NOTICE = Regex(rf"df: |total\s.*\s{_PERCENT}(?:\s++-)?$")
_LONE_DEVICE = Regex(r"[^\s/]*+/\S++")  # df gives a long name a line to itself, and indents the rest
_LIKE_THE_NEXT_ROW = Regex(r"/dev/(?!shm$)|//|.* \d")  # in place of a mount point that was cut off
_COLUMNS = {"use%": "space", "capacity": "space", "iuse%": "inodes", "%iused": "inodes"}
_IMAGE_SOURCE = Regex(
    r"/dev/(?:sr\d|cdrom|dvd|mapper/live-base)|snapfuse|squashfuse|efivarfs|composefs|.*\.(?i:appimage|iso)$"
)
_IMAGE_PLACE = Regex(
    r"(?:/var/lib/snapd)?/snap/|/(?:sys|proc)/|/(?:rom|rofs|cdrom|\.modloop|(?:media|mnt)/(?:cdrom|dvd|iso)\d*)(?:/|$)"
    r"|/run/(?:live|initramfs|archiso|rootfsbase|credentials|miso)|(?:/usr)?/lib/live/mount|/tmp/\.mount_"
)


@value_class
class Usage:
    """The amounts are in KiB or inodes when Triage ran df. In a paste only their ratios hold, and they may be 0."""

    source: str
    type: str
    target: str
    percent: int
    inodes: bool
    size: int = 0
    used: int = 0
    free: int = 0
    evidence: tuple[Evidence, ...] = ()

    @property
    def is_image(self) -> bool:
        if self.type in IMAGES or (self.type in KERNEL_VIEWS and self.type != "rootfs"):
            return True
        if _IMAGE_SOURCE.match(self.source) or _IMAGE_PLACE.match(self.target):
            return True
        # With no type to go by: an image has exactly its size in use, while a writable disk keeps something back.
        if self.type or not self.size or self.used != self.size:
            return False
        # Firmware boots from such an image. In gigabytes, rounding would make a full disk look the same.
        is_firmware = re.match(r"/dev/(?:root$|mtdblock|ubiblock)", self.source) and self.size < 2**30
        return bool(is_firmware) or self.source.startswith("/dev/loop")


@dataclass
class _Section:
    header: str = ""
    lines: list[str] = field(default_factory=list)


def parse_df(output: Output) -> list[Usage]:
    usages = []
    for section in _sections(output):
        if section.header:
            inodes = bool(re.search(r"inode|inœud|iuse", section.header)) and "%iused" not in section.header
        else:
            inodes = bool(re.search(r"\bdf\b[^|;]* (?:-[a-zA-Z]*i|--inodes)", output.command))
        columns = [_COLUMNS.get(name, name) for name in section.header.replace("mounted on", "target").split()]
        parse = partial(_usages_in, columns=columns, inodes=inodes)
        for row in rows_in(output, section.lines, parse):
            evidence = output.quote(*lines_of("\n".join(row.lines)))
            usages += [replace(usage, evidence=evidence) for usage in row.value]
            if len(row.lines) > 1 and _LIKE_THE_NEXT_ROW.match(row.value[0].target):
                output.mark_unparsed(row.lines[-1])
    return usages


def _sections(output: Output) -> list[_Section]:
    sections = [_Section()]
    text = ""
    for line in output.seen_lines():
        above, text = text, unquoted(line)
        if text.startswith(" ") and _LONE_DEVICE.fullmatch(above) and sections[-1].lines:
            sections[-1].lines[-1] += f"\n{line}"
        elif not _HEADER.match(text):
            sections[-1].lines.append("" if _NOTICE.match(text.strip()) else line)
        elif sections[-1].lines:
            sections.append(_Section(text.lower()))
        else:
            sections[-1].header += f" {text.lower()}"
    return sections


def _usages_in(text: str, columns: list[str], inodes: bool) -> list[Usage] | None:
    if row := _ROW.fullmatch(text):
        size, used, free = map(_amount, row.group("size", "used", "free"))
        percent = _amount(row["percent"])
        return [Usage(row["source"] or "", row["type"] or "", row["target"], percent, inodes, size, used, free)]
    # `df --output` prints any columns in any order.
    words = text.split(None, len(columns) - 1)
    if not columns or len(words) < len(columns) or (columns[0] == "filesystem" and re.fullmatch(_AMOUNT, words[0])):
        return None
    cells = dict(zip(columns, words, strict=True))
    source, kind = cells.get("filesystem", ""), cells.get("type", "")
    target = cells.get("target", source)
    shares = [name for name in ("space", "inodes") if name in cells]
    if not shares or not target.startswith("/") or not all(re.fullmatch(_PERCENT, cells[name]) for name in shares):
        return None
    return [Usage(source, kind, target, _amount(cells[name]), name == "inodes") for name in shares]


def _amount(word: str) -> int:
    """A dash is none, and so is the room that is left once root has drawn on its reserve."""
    return 0 if word.startswith("-") else int(amount_in(word.removesuffix("%")))

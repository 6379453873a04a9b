"""Reads df in all its forms, and says how full is too full."""

import re
from dataclasses import dataclass

from triage.checks.base import Format, quote
from triage.checks.engine.thresholds import Thresholds
from triage.checks.system.mount_table import IMAGES, KERNEL_VIEWS
from triage.checks.system.wording import fault
from triage.core.events import Read
from triage.core.models import Evidence, Finding, Impact

_AMOUNT = re.compile(r"-?\d{1,20}(?:[.,]\d+)?(?:[kKMGTPE]i?B?|B)?|-")
_PERCENT = re.compile(r"\d{1,4}%|-")
_IMAGE_SOURCE = re.compile(
    r"/dev/(?:sr\d|cdrom|dvd|mapper/live-base)|snapfuse|squashfuse|efivarfs|composefs|.*\.(?i:appimage|iso)$"
)
_IMAGE_PLACE = re.compile(
    r"(?:/var/lib/snapd)?/snap/|/(?:rom|rofs|cdrom|\.modloop|sys|proc)(?:/|$)|/(?:media|mnt)/(?:cdrom|dvd|iso)"
    r"|/run/(?:live|initramfs|archiso|rootfsbase|credentials|miso)|(?:/usr)?/lib/live/mount|/tmp/\.mount_"
)
_COLUMNS = {"use%": "%", "capacity": "%", "iuse%": "i%", "%iused": "i%", "avail": "free", "available": "free"}
AVOID = "Do not delete a database's files or write-ahead log, a log that is still open, or big files you cannot name."


@dataclass(frozen=True)
class Usage:
    source: str
    type: str
    target: str
    percent: int
    inodes: bool
    amounts: tuple[str, ...]  # size, used and free, as printed
    evidence: tuple[Evidence, ...]

    @property
    def used(self) -> int:
        """In KiB or inodes. This and `free` need the exact numbers of `df -Pk` or `df -Pi`."""
        return int(self.amounts[1])

    @property
    def free(self) -> int:
        return int(self.amounts[2])

    @property
    def key(self) -> str:
        return f"disk.{'inodes' if self.inodes else 'full'}:{self.target}"

    @property
    def headline(self) -> str:
        if self.inodes:
            return f"{self.target} has used {self.percent}% of its inodes"
        return f"{self.target} is {self.percent}% full"

    def impact(self, thresholds: Thresholds) -> Impact | None:
        if self.percent >= thresholds.disk_urgent_percent:
            return Impact.SERVICE_DOWN if self.percent >= 100 else Impact.FAILURE_IMMINENT
        return Impact.DEGRADED if self.percent >= thresholds.disk_routine_percent else None


def parse_df(output: Read) -> list[Usage]:
    inodes = re.search(r"\bdf\b[^|;]* (?:-[a-zA-Z]*i|--inodes)", output.command) is not None
    rows: list[Usage] = []
    header: list[str] = []
    wrapped = ""
    for line in output.stdout.splitlines():
        words = line.split()
        if len(words) == 1:  # a long device name has a line to itself
            wrapped = words[0]
            continue
        if ("%" in line and not re.search(r"[\d-]%", line)) or re.search(r"(?i)mounted on\s*$", line):
            header = line.lower().replace("mounted on", "target").split()
            inodes = re.search(r"(?i)inode|inœud|iuse", line) is not None and "%iused" not in header
        elif not line.startswith("df:"):
            whole = (
                f"{wrapped} {line}"
                if wrapped and (line[:1].isspace() or _AMOUNT.fullmatch("".join(words[:1])))
                else line
            )
            evidence = quote(output, line)
            rows += _chosen_columns(whole, header, evidence) or _usual_columns(whole, inodes, evidence)
        wrapped = ""
    return rows


def _usual_columns(line: str, inodes: bool, evidence: tuple[Evidence, ...]) -> list[Usage]:
    found = list(re.finditer(r"\S+", line))
    words = [it[0] for it in found]
    for at in range(3, len(words) - 1):
        amounts = tuple(words[at - 3 : at])
        if _PERCENT.fullmatch(words[at]) and all(map(_AMOUNT.fullmatch, amounts)) and words[at + 1].startswith("/"):
            names = words[: at - 3] or [""]
            kind = names.pop() if len(names) > 1 and re.fullmatch(r"[a-z0-9][\w.-]*", names[-1]) else ""
            target = line[found[at + 1].start() :].rstrip()
            return [Usage(" ".join(names), kind, target, _percent(words[at]), inodes, amounts, evidence)]
    return []


def _chosen_columns(line: str, header: list[str], evidence: tuple[Evidence, ...]) -> list[Usage]:
    """`df --output` prints any columns in any order."""
    names = [_COLUMNS.get(it, it) for it in header]
    if (
        names[:1] == ["filesystem"]
        and len(names) - ("type" in names) == 6
        and names[-2:] in (["%", "target"], ["i%", "target"])
    ):
        return []
    row = dict(zip(names, line.split(None, max(len(names) - 1, 0)), strict=False))
    source, kind = row.get("filesystem", ""), row.get("type", "")
    target = row.get("target", source).rstrip()
    shares = [it for it in ("%", "i%") if target.startswith("/") and _PERCENT.fullmatch(row.get(it, ""))]
    return [Usage(source, kind, target, _percent(row[it]), it == "i%", (), evidence) for it in shares]


def _percent(word: str) -> int:
    return int(word.strip("%-") or 0)


def _is_always_full(row: Usage) -> bool:
    if (
        row.type in IMAGES | KERNEL_VIEWS - {"rootfs"}
        or _IMAGE_SOURCE.match(row.source)
        or _IMAGE_PLACE.match(row.target)
    ):
        return True
    # With no type to go by: an image has exactly its size in use, while a writable disk keeps something back.
    brimming = bool(row.amounts) and row.amounts[0] == row.amounts[1]
    # Firmware boots from such an image. In gigabytes, rounding would make a full disk look the same.
    firmware = brimming and re.match(r"/dev/(?:root$|mtdblock|ubiblock)", row.source) and row.amounts[0][-1] not in "GT"
    return brimming and not row.type and bool(firmware or row.source.startswith("/dev/loop"))


def _judge(output: Read, thresholds: Thresholds) -> list[Finding] | None:
    rows = parse_df(output)
    findings: list[Finding] = []
    seen: set[tuple[str, ...]] = set()
    for row in sorted(rows, key=lambda it: (it.source == "overlay", len(it.target))):
        # Overlays and bind mounts repeat the figures of the filesystem beneath them.
        repeats = row.amounts in seen if row.source == "overlay" else (row.source, *row.amounts) in seen
        if (impact := row.impact(thresholds)) and not _is_always_full(row) and not (row.amounts and repeats):
            findings.append(_bare_finding(row, impact))
            seen |= {row.amounts, (row.source, *row.amounts)}
    unread = re.search(r"^df: .*(?:Stale|not connected|Input/output error|Host is down).*", output.stdout, re.MULTILINE)
    return [*findings, *([_unreachable(output, unread[0])] if unread else [])] if rows or unread else None


def _bare_finding(row: Usage, impact: Impact) -> Finding:
    what = "No file can be created once the inodes run out" if row.inodes else "Writes fail once the space runs out"
    search = "du --inodes -x" if row.inodes else "du -xk"
    return fault(
        row.key,
        row.headline,
        f"{what} on {row.source or row.target}.",
        row.evidence,
        impact,
        advice=f"Find what grew with `{search} {row.target} | sort -n | tail`, or run Triage against the machine.",
        avoid=AVOID,
    )


def _unreachable(output: Read, line: str) -> Finding:
    target = line.removeprefix("df: ").rpartition(": ")[0].removeprefix("cannot access ").strip("'`\u2018\u2019")
    return fault(
        f"mount.hung:{target}",
        f"The mount at {target} does not answer",
        "df could not reach it, so neither can anything else.",
        quote(output, line),
        Impact.SERVICE_DOWN,
        advice="Check the server or device behind it, then mount it again.",
        avoid="Do not switch NFS to `soft`: it turns a wait into silent data loss.",
    )


FORMAT = Format(
    "df",
    r"^df\b",
    r"(?i:^filesystem\s.*(?:use%|capacity))|^\S*+(?:[ \t]++[\w.,-]++){3,4}[ \t]++\d++%[ \t]++/"
    r"|Use%.*Mounted on|Mounted on.*Use%",
    _judge,
)

"""Reads fstab, and finds the mistakes that show in its text alone."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from triage.checks.base import Format, quote
from triage.checks.engine.thresholds import Thresholds
from triage.checks.system.mount_table import IMAGES, KERNEL_VIEWS, unescaped
from triage.checks.system.wording import fault, repair
from triage.core.events import Read
from triage.core.models import EditStep, Evidence, Finding, Impact

PATH = "/etc/fstab"
AVOID = "Do not reboot to test it, or format a disk that looks blank."
_COMMON_TYPES = ("ext4", "xfs", "btrfs", "tmpfs", "vfat", "swap", "nfs", "cifs", "none", "auto", "overlay")
_OTHER_TYPES = re.compile(
    r"ext[23]|nfs4|[a-z]fs|f2fs|ntfs.*|exfat|fat|smb.*|bind|fuse.*|devtmpfs|overlayfs|gfs2|hfs.*|ocfs2|s3fs|sshfs"
    r"|[a-z]{2}fs|nilfs2|jffs2|ubifs|davfs|none|sw|.*,.*"
)
# Each filesystem has options of its own, so only a near miss of a common one counts as a mistake.
_COMMON_OPTIONS = """defaults noatime nodiratime relatime nofail noauto noexec nosuid nodev _netdev discard bind errors
    size mode usrquota grpquota x-systemd.automount""".split()  # noqa: SIM905
_OTHER_OPTIONS = re.compile(
    r"(?:no)?(?:atime|diratime|relatime|lazytime|strictatime|auto|exec|suid|dev|discard|tail|uuid|quota|defrag)"
    r"|rbind|_rnetdev|[a-z]{1,4}size|[a-z]{1,3}mode|(?:usr|grp|prj|[ugp])j?quota|inode\d*|[Xx]-.*|setuid|mirrors?"
)


@dataclass(frozen=True)
class Entry:
    number: int
    line: str
    fields: tuple[str, ...]
    evidence: tuple[Evidence, ...]

    def field(self, index: int) -> str:
        return unescaped(self.fields[index]) if index < len(self.fields) else ""

    @property
    def source(self) -> str:
        return self.field(0).replace('"', "")

    @property
    def target(self) -> str:
        return posixpath.normpath(self.field(1)) if self.field(1).startswith("/") else self.field(1)

    @property
    def type(self) -> str:
        return self.field(2)

    @property
    def options(self) -> list[str]:
        return self.field(3).split(",")

    @property
    def subject(self) -> str:
        return self.target if self.target.startswith("/") else self.source

    @property
    def is_bind(self) -> bool:
        return not {"bind", "rbind"}.isdisjoint(self.options)

    @property
    def on_demand(self) -> bool:
        return not {"noauto", "x-systemd.automount", "comment=systemd.automount"}.isdisjoint(self.options)

    @property
    def required(self) -> bool:
        return not self.on_demand and {"nofail", "nobootwait", "bg"}.isdisjoint(self.options)

    def having(self, index: int, value: str) -> str:
        """The line with one field replaced or added, and its spacing kept."""
        spans = [it.span() for it in re.finditer(r"\S+", self.line)]
        if index >= len(spans):
            return f"{self.line} {value}"
        return self.line[: spans[index][0]] + value + self.line[spans[index][1] :]


@dataclass(frozen=True)
class Mistake:
    problem: str
    advice: str
    corrected: str = ""  # the whole line, when there is no doubt about it
    evidence: tuple[Evidence, ...] = ()


def parse_fstab(output: Read) -> list[Entry]:
    lines = enumerate((it.strip().lstrip("\ufeff") for it in output.stdout.split("\n")), 1)
    return [
        Entry(number, line, tuple(re.split(r"\s#", line)[0].split()), quote(output, line))
        for number, line in lines
        if line and not line.startswith("#")
    ]


def mistake_in(entry: Entry) -> Mistake | None:
    return _malformed(entry) or _misspelt_type(entry) or _bad_option(entry)


def _malformed(entry: Entry) -> Mistake | None:
    advice = "Give it six fields: device, mount point, type, options, 0, and 0, 1 or 2. Write a space as \\040."
    if len(entry.fields) < 3:
        return Mistake("has too few fields", advice)
    if not all(re.fullmatch(r"-?\d+", it) for it in entry.fields[4:6]):
        joined = re.sub(r"\s?,\s+|\s,", ",", entry.line)
        if joined != entry.line and re.fullmatch(r"(?:\S+\s+){3}\S+(?:\s+\d){0,2}", joined):
            return Mistake("has a space among its options", "Remove the space.", joined)
        return Mistake("has a field too many", advice)
    if entry.field(3).isdigit():
        if entry.type.partition(",")[0] in _COMMON_OPTIONS:
            return Mistake("has no filesystem type", advice)
        return Mistake("has no options field", advice, entry.having(3, f"defaults {entry.fields[3]}"))
    if not entry.target.startswith("/") and entry.target not in ("none", "swap") and entry.type != "swap":
        return Mistake(f"has the mount point `{entry.target}`, which is not a full path", advice)
    return None


def _nearest(word: str, known: Sequence[str], cutoff: float) -> str:
    if word in known or len(word) > 40:
        return ""
    swapped = [it for it in known if sorted(it) == sorted(word)]
    return next(iter(swapped or get_close_matches(word.lower(), known, 1, cutoff)), "")


def _misspelt_type(entry: Entry) -> Mistake | None:
    exists = entry.type in IMAGES | KERNEL_VIEWS or (_OTHER_TYPES.fullmatch(entry.type) and entry.type != "tmfs")
    if exists or entry.is_bind or not (meant := _nearest(entry.type, _COMMON_TYPES, 0.75)):
        return None
    return Mistake(f"has the unknown type `{entry.type}`", f"It should be `{meant}`.", entry.having(2, meant))


def _bad_option(entry: Entry) -> Mistake | None:
    if entry.type == "swap" or entry.type.startswith("fuse"):  # these pass over, or pass on, what they do not know
        return None
    for option in entry.options:
        name, equals, value = option.partition("=")
        meant = "" if _OTHER_OPTIONS.fullmatch(name) else _nearest(name, _COMMON_OPTIONS, 0.82)
        meant += equals + value if meant else ""
        if entry.type == "tmpfs" and name == "size" and not re.fullmatch(r"(?i)\d+[kmgtpe%]?", value):
            if not (size := re.fullmatch(r"(?i)(\d+[kmgt])i?b", value)):
                return Mistake(f"has the invalid option `{option}`", "Give a whole number, with k, m, g or %.")
            meant = f"size={size[1]}"
        if meant:
            options = ",".join(meant if it == option else it for it in entry.fields[3].split(","))
            return Mistake(f"has the invalid option `{option}`", f"It should be `{meant}`.", entry.having(3, options))
    return None


def broken(entry: Entry, mistake: Mistake, text: str = "") -> Finding:
    """`text` is the whole file; a paste may be any part of it, so it gets no line number and no fix."""
    halts = entry.required and entry.type != "swap"
    fix, place = None, f"{PATH} line {entry.number}" if text else f"A line of {PATH}"
    before = "" if text.count(entry.line) == 1 else "\n"  # a commented copy of the line is common
    if mistake.corrected and text.count(before + entry.line) == 1:
        fix = repair(
            f"Correct line {entry.number} of {PATH}",
            f"It {mistake.problem}. {mistake.advice}",
            EditStep(path=PATH, old=before + entry.line, new=before + mistake.corrected),
            effect="The line will no longer fail at boot. Nothing is mounted or unmounted now.",
            verify=f"sed -n {entry.number}p {PATH} | grep -F -e {shlex.quote(mistake.corrected)}",
        )
    return fault(
        f"fstab.broken:{entry.subject}",
        f"{place}, for {entry.subject}, {mistake.problem}",
        f"The line is `{' '.join(entry.fields)}`. "
        + ("The next boot may stop in emergency mode, without SSH." if halts else "It will fail when it is next used."),
        (*entry.evidence, *mistake.evidence),
        Impact.FAILURE_IMMINENT if halts else Impact.DEGRADED,
        advice=f"{mistake.advice} Then check with `findmnt --verify`.",
        avoid=AVOID,
        fix=fix,
    )


def _judge(output: Read, _: Thresholds) -> list[Finding] | None:
    entries = parse_fstab(output)
    if not any(len(it.fields) >= 4 and (it.target.startswith("/") or it.type == "swap") for it in entries):
        return None
    return [broken(it, mistake) for it in entries if (mistake := mistake_in(it))]


def _judge_verdict(output: Read, _: Thresholds) -> list[Finding] | None:
    findings, target = [], PATH
    for line in output.stdout.splitlines():
        if line.startswith("/") or line in ("none", "swap"):
            target = line
        # systemd creates a mount point that is missing.
        elif found := re.search(r"\[E\] (?!unreachable on boot required target)(.*)|(parse error at line \d+)", line):
            subject = target if found[1] else PATH
            title = f"The fstab entry for {target} is broken: {found[1]}" if found[1] else f"{PATH} has a {found[2]}"
            why, advice = "The next boot may stop in emergency mode.", "Correct the entry, comparing it with `blkid`."
            key, evidence = f"fstab.broken:{subject}", quote(output, line)
            findings.append(fault(key, title, why, evidence, Impact.FAILURE_IMMINENT, advice=advice, avoid=AVOID))
    return findings if findings or re.search(_VERDICT, output.stdout, re.MULTILINE) else None


_VERDICT = r"^\d+ parse errors?, \d+ errors?|^Success, no errors or warnings|^ {3}\[[EW]\] "
FORMATS = [
    Format("findmnt --verify", r"^findmnt\b.* (?:--verify|-x)", _VERDICT, _judge_verdict),
    Format(
        "fstab",
        r"^(?!findmnt).*/etc/fstab",
        r"^(?:PART)?(?:UUID|LABEL)=\S++[ \t]++(?:/|none|swap)"
        r"|^\S++[ \t]++(?:/\S*+|none|swap)[ \t]++[\w.,]++[ \t]++"
        r"(?:defaults\b|(?!r[ow]\b\S*+ 0 0$)\S++[ \t]++\d[ \t]++\d$)",
        _judge,
    ),
]

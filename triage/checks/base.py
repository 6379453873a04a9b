"""What a check is, and what it has to work with."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from triage.checks.engine.thresholds import Thresholds
from triage.checks.reading import Reading
from triage.core.events import Read
from triage.core.models import Evidence, Finding, Gap, Identity

_DENIED = re.compile(
    r"permission denied|operation not permitted|must be (run as )?root|superuser|insufficient permissions"
    r"|not seeing messages from other users|requires? root|access denied",
    re.IGNORECASE,
)


@dataclass
class Case:
    """One check's view of the machine, and where it puts what it concludes."""

    identity: Identity
    thresholds: Thresholds = field(default_factory=Thresholds)
    symptom: str = ""
    suspected: bool = False  # the symptom points at this check, so it may look deeper
    earlier: Sequence[Finding] = ()  # what this check found before a fix
    findings: list[Finding] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    overview: dict[str, str] = field(default_factory=dict)

    def report(self, *findings: Finding) -> None:
        self.findings.extend(findings)

    def unchecked(self, what: str, why: Read | str, *, emergency: bool = False, package: str = "") -> None:
        reason = why if isinstance(why, str) else why_unanswered(why, package, self.identity.root)
        self.gaps.append(Gap(check=what, reason=reason, emergency=emergency))

    def not_applicable(self, what: str, reason: str) -> None:
        self.gaps.append(Gap(check=what, reason=reason, applicable=False))

    def describe(self, label: str, text: str) -> None:
        """Adds a line to the picture of the machine that opens the report."""
        self.overview[label] = text


@dataclass(frozen=True)
class Check:
    name: str
    examine: Callable[[Case], Reading[None]]
    symptoms: str = ""  # a regular expression for the words with which people describe such trouble
    emergency: bool = False  # whether it could find one
    rerun: bool = True  # whether a software fix could change its answer


@dataclass(frozen=True)
class Format:
    """A tool's output that `triage explain` can judge with no machine at hand."""

    name: str
    command: str  # a regular expression for the commands that print it
    looks_like: str  # one for the output, in multi-line mode
    judge: Callable[[Read, Thresholds], list[Finding] | None]  # None: it could not be understood


def quote(read: Read, *lines: str) -> tuple[Evidence, ...]:
    return tuple(Evidence(command=read.command, quote=line.strip()) for line in lines)


def is_missing(read: Read) -> bool:
    return read.exit_code == 127 or bool(re.search(r"^\S*sh: .*: (command )?not found$", read.stderr, re.MULTILINE))


def is_denied(read: Read) -> bool:
    return _DENIED.search(read.stderr if read.ok else read.text) is not None


def why_unanswered(read: Read, package: str = "", root: bool = False) -> str:
    tool = read.command.split()[0]
    if read.refusal:
        return f"`{read.command}` was refused: {read.refusal.split('. ')[0]}. Check TRIAGE_CATALOG."
    if read.timed_out:
        return f"`{read.command}` timed out. If the machine is only slow, raise TRIAGE_COMMAND_TIMEOUT."
    if is_missing(read):
        return f"{tool} is not installed. Install {package or tool} to enable this."
    if is_denied(read):
        remedy = "even to root, as in a container; check on the host" if root else "to this user; run with --sudo"
        return f"`{read.command}`: permission denied {remedy}."
    complaint = next(iter(read.stderr.strip().splitlines() or read.stdout.strip().splitlines()), "no output")
    return f"`{read.command}` gave no answer that could be understood ({complaint[:160]}). Run it yourself."

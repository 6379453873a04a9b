"""A pasted fstab, and what `findmnt --verify` says of one."""

import re

from triage.checks.engine import Case, Cause, Format, Output, Unrecognised
from triage.checks.facts.fstab import FSTAB, parse_pasted_fstab
from triage.checks.repairs.fstab_lines import broken, mistake_in
from triage.checks.rulebook.disks import FSTAB_BROKEN
from triage.core.regex import Regex

_COUNTS = Regex(r"^(\d+) parse errors?, (\d+) errors?")
_VERDICT = rf"{_COUNTS.pattern}|^Success, no errors or warnings|^ {{3}}\[[EW]\] "
_LIKE_FSTAB = (
    r"^(?:PART)?(?:UUID|LABEL)=\S++\s++(?:/|none|swap)"
    r"|^\S++[ \t]++(?:/\S*+|none|swap)[ \t]++[\w.,]++[ \t]++"
    r"(?:defaults\b|(?!r[ow]\b\S*+ 0 0$)\S++[ \t]++\d[ \t]++\d$)"
)
_OUTLOOK = "The next boot may stop in emergency mode."


def _judge_entries(case: Case, output: Output) -> None:
    entries = parse_pasted_fstab(output)
    if not any(len(entry.fields) >= 4 and (entry.has_mount_point or entry.type == "swap") for entry in entries):
        raise Unrecognised
    case.report(*(broken(entry, cause) for entry in entries if (cause := mistake_in(entry))))


def _judge_verdict(case: Case, output: Output) -> None:
    target, errors = FSTAB, 0
    for line in output.lines:
        if line.startswith("/") or line in ("none", "swap"):
            target = line
        elif found := re.search(r"parse error at line \d+", line):
            errors += 1
            cause = Cause(f"it has a {found[0]}", output.quote(line), detail=_OUTLOOK)
            case.report(FSTAB_BROKEN.finding(FSTAB, cause, line=FSTAB))
        elif found := re.search(r"\[E\] (.*)", line):
            errors += 1
            if not found[1].startswith("unreachable on boot required target"):  # systemd creates it
                cause = Cause(found[1], output.quote(line), detail=_OUTLOOK)
                case.report(FSTAB_BROKEN.finding(target, cause, line=f"The fstab entry for {target}"))
        elif (counts := _COUNTS.match(line)) and int(counts[1]) + int(counts[2]) > errors:
            output.mark_unparsed(line)  # it counts errors that the paste does not show
    if not errors and not re.search(_VERDICT, output.stdout, re.MULTILINE):
        raise Unrecognised


FORMATS = (
    Format("findmnt --verify", r"^findmnt\b.* (?:--verify|-x)", _VERDICT, _judge_verdict),
    Format("fstab", r"^(?!findmnt).*/etc/fstab", _LIKE_FSTAB, _judge_entries),
)

"""A pasted `lsblk`. Most of it is only layout, but a few columns can show a fault."""

import re

from triage.checks.engine import Case, Cause, Format, Output, Unrecognised
from triage.checks.facts.mounts import IMAGES
from triage.checks.facts.space import Usage
from triage.checks.repairs.full_filesystems import impact_of, too_full
from triage.checks.rulebook.drives import DISK_OFFLINE
from triage.core.regex import Regex

_HEADER = r"^ *+NAME(?= .*\b(?:MAJ:MIN|FSTYPE|MOUNTPOINTS?|ROTA|TRAN|SIZE ++TYPE)\b)(?>(?: ++[A-Z][A-Z:%-]*+)+)$"
_ROW = Regex(r"[^\w/]*+(?P<name>[a-zA-Z/][\w/.+-]*+)(?: |$)")


def _judge(case: Case, output: Output) -> None:
    header = re.search(_HEADER, output.stdout, re.MULTILINE)
    rows = output.stdout[header.end() :].strip().splitlines() if header else []
    if not rows:
        raise Unrecognised
    for line in rows:
        if not (row := _ROW.match(line)) or ": " in line:
            output.mark_unparsed(line)
        elif re.search(r" (?:transport-)?offline(?: |$)", line):
            case.report(DISK_OFFLINE.finding(row["name"], Cause(evidence=output.quote(line))))
        elif used := re.search(r" (?P<percent>\d{1,3})%(?: ++(?P<target>/.*))?", line):
            device, kind = f"/dev/{row['name']}", next((word for word in line.split() if word in IMAGES), "")
            usage = Usage(
                device, kind, used["target"] or device, int(used["percent"]), False, evidence=output.quote(line)
            )
            if (impact := impact_of(usage, case.thresholds)) and not usage.is_image:
                case.report(too_full(usage, impact, Cause()))


FORMAT = Format("lsblk", r"^lsblk\b", _HEADER, _judge)

"""Errors in a kernel log that no sign knows."""

import re
from collections.abc import Iterator, Sequence

from triage.checks.engine import Cause
from triage.checks.facts.kernel_log import KernelLine
from triage.checks.rulebook.kernel import KERNEL_OTHER_ERRORS
from triage.checks.signs.kernel import SIGNS
from triage.checks.signs.kernel.error_words import NEVER_NOISE, ONLY_AT_BOOT, sounds_wrong
from triage.core.models import Finding
from triage.core.text import plural

_BOOT_SECONDS = 90
_CLOCK = re.compile(r"(?P<day>.{0,30}?)(?P<hours>\d\d):(?P<minutes>\d\d)(?::(?P<seconds>\d\d))?")


def other_errors(lines: Sequence[KernelLine]) -> Finding | None:
    """For a log in which no sign fired. A line that a sign has words for was found to be over, or harmless."""
    known = [re.compile(pattern) for sign in SIGNS if not sign.near for pattern in sign.patterns]
    errors = [
        line
        for line, booting in zip(lines, _booting(lines), strict=True)
        if sounds_wrong(line.message)
        and (not booting or NEVER_NOISE.search(line.message))
        and not any(pattern.search(line.message) for pattern in known)
    ]
    if not errors:
        return None
    sources = dict.fromkeys(word[0] for line in errors if (word := re.search(r"[A-Za-z][\w-]{0,30}", line.message)))
    evidence = [quote for line in (*errors[:3], *errors[-3:]) for quote in line.evidence]
    cause = Cause(evidence=evidence, detail=f"It has {plural(len(errors), 'such line')}.")
    return KERNEL_OTHER_ERRORS.finding("kernel", cause, sources=", ".join(list(sources)[:4]))


def _booting(lines: Sequence[KernelLine]) -> Iterator[bool]:
    """For each line. Where the stamps give the time of day, a boot is known by what it prints."""
    day, time = "", 0
    boot_day, boot_time = None, 0
    for line in lines:
        if clock := _CLOCK.match(line.printed.removesuffix(line.message)):
            day, time = clock["day"], int(clock["hours"]) * 3600 + int(clock["minutes"]) * 60
            time += int(clock["seconds"] or 0)
            if ONLY_AT_BOOT.search(line.message):
                boot_day, boot_time = day, time
        if line.since_boot is not None:
            yield line.since_boot < _BOOT_SECONDS
        else:
            yield day == boot_day and 0 <= time - boot_time < _BOOT_SECONDS

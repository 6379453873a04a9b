"""The kernel's own counters, in one read that several checks share."""

import re

from triage.checks.engine import Output, Reading
from triage.checks.facts.texts import Excerpts, grep_globs
from triage.core.models import Evidence
from triage.core.values import value_class

_FILES = (
    "/etc/os-release /proc/sys/kernel/osrelease /proc/uptime /proc/loadavg /sys/devices/system/cpu/online "
    "/proc/meminfo /proc/pressure/cpu /proc/pressure/memory /proc/pressure/io /proc/sys/fs/file-nr "
    "/proc/sys/kernel/pid_max /proc/sys/kernel/threads-max /proc/sys/net/netfilter/nf_conntrack_count "
    "/proc/sys/net/netfilter/nf_conntrack_max"
)


@value_class
class Handles:
    used: int
    limit: int
    evidence: tuple[Evidence, ...]


def vitals() -> Reading[Excerpts]:
    return grep_globs(_FILES)


def parse_file_nr(output: Output) -> Handles | None:
    """The middle figure has been 0 since Linux 2.6."""
    handles = None
    for line in output.lines:
        if row := re.fullmatch(r"(?:\S*file-nr(?: = |:))?(\d{1,20})\s++0\s++(\d{1,20})", line):
            handles = Handles(int(row[1]), int(row[2]), output.quote(line))
        elif re.search(r"file-nr(?: = |:)\d", line):
            output.mark_unparsed(line)
    return handles


def cores(counters: Excerpts) -> int:
    spans = re.findall(r"(\d+)(?:-(\d+))?", counters.first("/sys/devices/system/cpu/online"))
    return max(1, sum(int(last or first) - int(first) + 1 for first, last in spans))

"""The kernel's own counters, in one read that several checks share."""

import re

from triage.checks.engine.reading import Reading
from triage.checks.facts.texts import Excerpts, grep_globs

_FILES = (
    "/etc/os-release /proc/sys/kernel/osrelease /proc/uptime /proc/loadavg /sys/devices/system/cpu/online "
    "/proc/meminfo /proc/pressure/cpu /proc/pressure/memory /proc/pressure/io /proc/sys/fs/file-nr "
    "/proc/sys/kernel/pid_max /proc/sys/kernel/threads-max /proc/sys/net/netfilter/nf_conntrack_count "
    "/proc/sys/net/netfilter/nf_conntrack_max"
)


def vitals() -> Reading[Excerpts]:
    return grep_globs(_FILES)


def cores(counters: Excerpts) -> int:
    spans = re.findall(r"(\d+)(?:-(\d+))?", counters.first("/sys/devices/system/cpu/online"))
    return max(1, sum(int(last or first) - int(first) + 1 for first, last in spans))

"""Memory

These rules read /proc/meminfo, the kernel's pressure counters and the process table. A finding names the largest user.
Cache counts as available, and so does what ZFS would give back. In a container, the host's pressure is not judged.
"""

from triage.checks.engine import Rule
from triage.core.models import Impact

_ADVICE = "Shrink the workload, cap or restart what has grown, or add memory."
_AVOID = "Do not drop caches, run `swapoff -a`, or kill -9 a database."

MEMORY_LOW = Rule(
    "memory.low",
    Impact.DEGRADED,
    fires_when="Less than `memory_available_percent` (10) is available. It is urgent at half that, or with swap full.",
    title="Only {available:.1f}% of memory is available",
    meaning="When both run out, the kernel kills a process.",
    advice=_ADVICE,
    avoid=_AVOID,
)
MEMORY_SWAP_FULL = Rule(
    "memory.swap_full",
    Impact.DEGRADED,
    fires_when="Over 80% of swap is used, and less than 25% of memory is available.",
    title="Swap is {swapped:.0f}% used, with {available:.0f}% of memory available",
    meaning="Little is left for a peak.",
    advice=_ADVICE,
    avoid=_AVOID,
)
MEMORY_THRASHING = Rule(
    "memory.thrashing",
    Impact.FAILURE_IMMINENT,
    fires_when="All tasks wait for memory 10% of the time, or 500 KiB a second are swapped both in and out.",
    title="The machine is thrashing",
    meaning="What is in use does not fit in memory.",
    advice=_ADVICE,
    avoid=_AVOID,
)

"""A shortage of memory, and who has it."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from triage.checks.base import Case, Check
from triage.checks.engine.thresholds import Thresholds
from triage.checks.reading import Reading
from triage.checks.system.files import both, in_container, texts
from triage.checks.system.processes import Process, processes
from triage.checks.system.vitals import meminfo, pressure, vitals
from triage.checks.system.wording import fault
from triage.core.models import Evidence, Finding, Impact
from triage.core.text import size_in_words

_ARC = "/proc/spl/kstat/zfs/arcstats"
_NOT_IN_PROCESSES = {"Shmem": "shared memory and tmpfs files", "SUnreclaim": "the kernel", "Hugetlb": "huge pages"}
_ADVICE = "Shrink the workload, cap or restart what has grown, or add memory."
_AVOID = "Do not drop caches, run `swapoff -a`, or kill -9 a database."


def shortage(
    sizes: Mapping[str, int], thresholds: Thresholds, evidence: Sequence[Evidence], culprit: str = ""
) -> Finding | None:
    """`sizes` has the names of /proc/meminfo, in any one unit."""
    available = 100 * sizes["MemAvailable"] / sizes["MemTotal"]
    swapped = 100 - 100 * sizes.get("SwapFree", 0) / sizes["SwapTotal"] if sizes.get("SwapTotal") else 0
    limit, blame = thresholds.memory_available_percent, f": {culprit}" if culprit else ""
    if available < limit:
        swap = f"Swap is {swapped:.0f}% used." if sizes.get("SwapTotal") else "There is no swap."
        return fault(
            "memory.low:system",
            f"Only {available:.1f}% of memory is available{blame}",
            f"{swap} When both run out, the kernel kills a process.",
            evidence,
            Impact.FAILURE_IMMINENT if available < limit / 2 or swapped > 80 else Impact.DEGRADED,
            advice=_ADVICE,
            avoid=_AVOID,
        )
    if swapped > 80 and available < 2.5 * limit:  # with memory to spare, these are only idle pages
        title = f"Swap is {swapped:.0f}% used, with {available:.0f}% of memory available{blame}"
        return fault(
            "memory.swap_full:system", title, "Little is left for a peak.", evidence, advice=_ADVICE, avoid=_AVOID
        )
    return None


def thrashing(measure: str, evidence: Sequence[Evidence], culprit: str = "") -> Finding:
    return fault(
        "memory.thrashing:system",
        "The machine is thrashing" + (f": {culprit}" if culprit else ""),
        f"{measure}. What is in use does not fit in memory.",
        evidence,
        Impact.FAILURE_IMMINENT,
        advice=_ADVICE,
        avoid=_AVOID,
        caused_by=["memory.low:system"],
    )


def examine(case: Case) -> Reading[None]:
    counters, (table, container) = yield from both(vitals(), both(processes(), in_container()))
    lines = counters.lines.get("/proc/meminfo", [])
    sizes = meminfo(lines)
    if not sizes.get("MemTotal") or "MemAvailable" not in sizes:
        return case.unchecked("memory", counters.read)
    evidence = counters.quote("/proc/meminfo", *(it for it in lines if re.match("Mem[TA]|Swap[TF]", it)))
    culprit, proof = _largest(sizes, table)
    if shortage(sizes, case.thresholds, evidence):
        arc = yield from texts(_ARC, "^(size|c_min) ")
        held = {words[0]: int(words[-1]) for words in map(str.split, arc.lines.get(_ARC, []))}
        sizes["MemAvailable"] += max(held.get("size", 0) - held.get("c_min", 0), 0)  # ZFS gives its cache back
    if finding := shortage(sizes, case.thresholds, evidence + proof, culprit):
        case.report(finding)
    if not container and (stall := pressure(counters, "memory", "full")) and stall[0] >= 10:
        measure = f"Every task waited for memory during {stall[0]:.0f}% of the last minute"
        case.report(thrashing(measure, counters.quote("/proc/pressure/memory", stall[1]) + proof, culprit))
    return None


def _largest(sizes: Mapping[str, int], table: Mapping[int, Process]) -> tuple[str, tuple[Evidence, ...]]:
    used: Counter[str] = Counter()
    for process in table.values():
        used[process.name] += process.memory
    name, amount = max(used.items(), key=lambda it: it[1], default=("", 0))
    other = max(_NOT_IN_PROCESSES, key=lambda it: sizes.get(it, 0))
    if sizes.get(other, 0) > max(amount, sizes["MemTotal"] / 10):
        return f"{size_in_words(sizes[other])} is taken by {_NOT_IN_PROCESSES[other]}", ()
    if amount < sizes["MemTotal"] / 10:
        return "", ()
    first, *rest = sorted((it for it in table.values() if it.name == name), key=lambda it: -it.memory)
    if rest and first.memory < amount * 0.8:  # what they share is counted in each, so no sum is given
        return f"{first} and {len(rest)} more like it take up to {size_in_words(first.memory)} each", first.evidence
    return f"{first} takes {size_in_words(first.memory)}", first.evidence


CHECK = Check("memory", examine, r"memory|\bram\b|swap|oom|slow|killed")

"""A shortage of memory, and who has it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from triage.checks.engine import Case, Cause, Check, Format, Output, Reading, Unrecognised, gather
from triage.checks.facts.files import in_container
from triage.checks.facts.load import Sample, Stall, parse_stalls
from triage.checks.facts.memory import FREE_ROWS, Memory, parse_free, parse_meminfo, zfs_cache
from triage.checks.facts.processes import Processes, processes
from triage.checks.facts.vitals import vitals
from triage.checks.rulebook.memory import MEMORY_LOW, MEMORY_SWAP_FULL, MEMORY_THRASHING
from triage.core.models import Finding, Impact
from triage.core.text import size_in_words

_FULL_SWAP_PERCENT = 80
_THRASHING_PERCENT = 10
_THRASHING_KIB = 500
_NO_CULPRIT = Cause()


def examine(case: Case) -> Reading[None]:
    counters, table, container = yield from gather(vitals(), processes(), in_container())
    source = counters.sources.get("/proc/meminfo")
    if not source or not (memory := parse_meminfo(source)):
        case.unchecked("memory", "/proc/meminfo could not be read. Check that /proc is mounted.")
        return
    if shortage(case, memory):
        memory = replace(memory, available=memory.available + (yield from zfs_cache()))
    culprit = _largest_user(memory, table.seen)
    case.report(shortage(case, memory, culprit))
    if not container:
        case.report(thrashing(parse_stalls(source), culprit))


def shortage(case: Case, memory: Memory, culprit: Cause = _NO_CULPRIT) -> Finding | None:
    available, swapped = memory.available_percent, memory.swapped_percent
    limit = case.thresholds.memory_available_percent
    swap_is_full = swapped > _FULL_SWAP_PERCENT
    cause = culprit.citing(*memory.evidence)
    if available < limit:
        swap = f"Swap is {swapped:.0f}% used." if memory.swap_total else "There is no swap."
        impact = Impact.FAILURE_IMMINENT if available < limit / 2 or swap_is_full else Impact.DEGRADED
        return MEMORY_LOW.finding("system", replace(cause, detail=swap), impact=impact, available=available)
    if swap_is_full and available < 2.5 * limit:  # with memory to spare, these are only idle pages
        return MEMORY_SWAP_FULL.finding("system", cause, swapped=swapped, available=available)
    return None


def thrashing(stalls: Iterable[Stall], culprit: Cause = _NO_CULPRIT) -> Finding | None:
    for stall in stalls:
        if stall.resource == "memory" and stall.of_all_tasks and stall.percent >= _THRASHING_PERCENT:
            detail = f"Every task waited for memory during {stall.percent:.0f}% of the last minute."
            cause = replace(culprit.citing(*stall.evidence), detail=detail, caused_by=[MEMORY_LOW.on("system")])
            return MEMORY_THRASHING.finding("system", cause)
    return None


def swapping(sample: Sample) -> Finding | None:
    if min(sample["si"], sample["so"]) < _THRASHING_KIB:
        return None
    detail = f"It swaps {sample['si']:.0f} KiB in and {sample['so']:.0f} out each second."
    cause = Cause(evidence=sample.evidence, detail=detail, caused_by=[MEMORY_LOW.on("system")])
    return MEMORY_THRASHING.finding("system", cause)


def _largest_user(memory: Memory, table: Processes) -> Cause:
    """The program, or the use outside all programs, that has the most. Less than a tenth explains nothing."""
    used = Counter(memory.not_in_processes)
    for process in table.values():
        used[process.name] += process.memory
    name, amount = used.most_common(1)[0]
    if amount < memory.total / 10:
        return _NO_CULPRIT
    if name in memory.not_in_processes:
        return Cause(f"{size_in_words(amount)} is taken by {name}")
    namesakes = [process for process in table.values() if process.name == name]
    largest = max(namesakes, key=lambda process: process.memory)
    size = size_in_words(largest.memory)
    if largest.memory < amount * 0.8:  # what they share is counted in each, so no sum is given
        return Cause(f"{largest} and {len(namesakes) - 1} more like it take up to {size} each", largest.evidence)
    return Cause(f"{largest} takes {size}", largest.evidence)


def report_pasted_memory(case: Case, memory: Memory) -> None:
    case.report(shortage(case, memory))
    case.shows("system", memory.evidence, MEMORY_LOW, *([MEMORY_SWAP_FULL] if memory.swap_total else []))


def _judge_free(case: Case, output: Output) -> None:
    if memory := parse_free(output):
        report_pasted_memory(case, memory)
    elif output.is_whole:
        raise Unrecognised


def _judge_meminfo(case: Case, output: Output) -> None:
    if memory := parse_meminfo(output):
        report_pasted_memory(case, memory)
    elif output.is_whole:
        raise Unrecognised


CHECK = Check("memory", examine, r"memory|\bram\b|swap|oom|slow|killed")
FORMATS = (
    Format("free", r"^free\b", rf"^ *+total ++used ++free|^ *+Mem:(?: ++\d\S*+){{1,7}}$|{FREE_ROWS}", _judge_free),
    Format("/proc/meminfo", r"/proc/meminfo", r"^ *+MemTotal: ", _judge_meminfo),
)

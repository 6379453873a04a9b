"""How much memory and swap there is, from /proc/meminfo, `free` or `top`."""

import re
from dataclasses import field
from itertools import pairwise

from triage.checks.engine import Output, Reading
from triage.checks.facts.amounts import amount_in
from triage.checks.facts.texts import grep_files
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

_MEMINFO_ROW = Regex(r"(?:/proc/meminfo:|\s*)(\w+):\s+(\d{1,18}) kB")
_QUOTED_ROWS = ("MemTotal", "MemAvailable", "SwapTotal", "SwapFree")
_NOT_IN_PROCESSES = {"Shmem": "shared memory and tmpfs files", "SUnreclaim": "the kernel", "Hugetlb": "huge pages"}
_ZFS_COUNTERS = "/proc/spl/kstat/zfs/arcstats"
_TOP_FIGURE = Regex(r"(\d++[.,]?\d*+\+?) ?(total|free|used|buff/cache|buffers|avail|cached)")
# In any language, `free` prints a row of six amounts for memory, and one of three for swap.
_AMOUNT = r" ++\d[\d.,]*+(?:[KMGT]i?|B)?"
FREE_ROWS = (
    rf"^([^\s\d]{{1,20}}[:\uff1a](?:{_AMOUNT}){{6}})\n(?:-/\+.*\n)?([^\s\d]{{1,20}}[:\uff1a](?:{_AMOUNT}){{3}})$"
)


@value_class
class Memory:
    """In bytes, but from a tool that does not name its unit only the ratios hold."""

    total: float
    available: float
    swap_total: float
    swap_free: float
    evidence: tuple[Evidence, ...]
    not_in_processes: dict[str, int] = field(default_factory=dict)  # by what has it

    @property
    def available_percent(self) -> float:
        return 100 * self.available / self.total

    @property
    def swapped_percent(self) -> float:
        return 100 - 100 * self.swap_free / self.swap_total if self.swap_total else 0


def parse_meminfo(output: Output) -> Memory | None:
    rows = {row[1]: row for line in output.lines if (row := _MEMINFO_ROW.match(line))}
    for line in output.lines:
        if re.match(rf"\s*+(?:{'|'.join(_QUOTED_ROWS)}):", line) and not _MEMINFO_ROW.match(line):
            output.mark_unparsed(line)
    sizes = {name: int(row[2]) * 1024 for name, row in rows.items()}
    if "MemAvailable" not in sizes and {"MemFree", "Cached"} <= sizes.keys():  # before Linux 3.14
        sizes["MemAvailable"] = sum(sizes.get(name, 0) for name in ("MemFree", "Buffers", "Cached", "SReclaimable"))
    if not sizes.get("MemTotal") or "MemAvailable" not in sizes:
        return None
    return Memory(
        sizes["MemTotal"],
        sizes["MemAvailable"],
        sizes.get("SwapTotal", 0),
        sizes.get("SwapFree", 0),
        output.quote(*(rows[name][0] for name in _QUOTED_ROWS if name in rows)),
        {holder: sizes.get(name, 0) for name, holder in _NOT_IN_PROCESSES.items()},
    )


def parse_free(output: Output) -> Memory | None:
    """Of a repeated report, the newest."""
    memory_line, swap_line = _last_line(output, r"^\s*Mem:(?!.* used)"), _last_line(output, r"^\s*Swap:(?!.* used)")
    if translated := re.search(FREE_ROWS, output.stdout, re.MULTILINE):
        memory_line, swap_line = memory_line or translated[1], swap_line or translated[2]
    columns = _last_line(output, r"total\s+used\s+free").split()
    if not columns:
        last_two = ["buffers", "cached"] if "-/+" in output.stdout else ["buff/cache", "available"]
        columns = ["total", "used", "free", "shared", *last_two]
    for line, following in pairwise(line for line in output.lines if line.strip()):
        if line == memory_line and re.fullmatch(rf"(?>(?:{_AMOUNT})+)", f" {following}"):  # wrapped, as its header was
            output.mark_unparsed(following)
    row, swap = _amounts(output, memory_line, columns), _amounts(output, swap_line, ["total", "used", "free"])
    if row.keys().isdisjoint({"available", "cached", "buff/cache"}):
        return None  # old BusyBox counts the cache as used, and does not say how large it is
    return _memory_of(row, swap, output.quote(memory_line, swap_line))


def parse_top_memory(output: Output) -> Memory | None:
    lines = _last_line(output, r"^\wiB Mem ?:"), _last_line(output, r"^\wiB Swap:")
    # A plus stands for the last digit of a figure that is too long for its place.
    row, swap = (
        {name: amount_in(figure.replace("+", "0")) for figure, name in _TOP_FIGURE.findall(line[:500])}
        for line in lines
    )
    if len(row) == len(swap) == 4:
        row |= {"available": swap["avail"]} if "avail" in swap else {"cached": swap["cached"]}
        return _memory_of(row, swap, output.quote(*lines))
    for line in filter(None, lines):
        output.mark_unparsed(line)
    return None


def zfs_cache() -> Reading[int]:
    """The bytes that ZFS would give back. The kernel does not count them as available."""
    counters = yield from grep_files([_ZFS_COUNTERS], "^(size|c_min) ")
    held = {words[0]: int(words[-1]) for words in map(str.split, counters.lines.get(_ZFS_COUNTERS, []))}
    return max(held.get("size", 0) - held.get("c_min", 0), 0)


def _amounts(output: Output, line: str, columns: list[str]) -> dict[str, float]:
    try:
        return dict(zip(columns, map(amount_in, line.split()[1:]), strict=True)) if line else {}
    except ValueError:
        output.mark_unparsed(line)
        return {}


def _memory_of(row: dict[str, float], swap: dict[str, float], evidence: tuple[Evidence, ...]) -> Memory:
    reclaimable = sum(row.get(name, 0) for name in ("free", "buffers", "cached", "buff/cache"))
    return Memory(row["total"], row.get("available", reclaimable), swap.get("total", 0), swap.get("free", 0), evidence)


def _last_line(output: Output, pattern: str) -> str:
    return next((line for line in reversed(output.lines) if re.search(pattern, line[:500])), "")

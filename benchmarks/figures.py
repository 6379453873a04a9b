import resource
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    limit: float
    detail: str = ""
    at_least: bool = False

    @property
    def holds(self):
        return self.value >= self.limit if self.at_least else self.value <= self.limit

    def __str__(self):
        limit = f"{'at least' if self.at_least else 'at most'} {self.limit:g}"
        return f"{'ok  ' if self.holds else 'MISS'} {self.name}: {self.value:,.2f} ({limit}) {self.detail}"


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def processor_seconds(work):
    """Of the processes that it runs, so that whatever else the machine does matters less."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    work()
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def ratio(name, work, baseline, limit, rounds=5, clock=seconds):
    """Of the medians, with the two taking turns after one round to warm up."""
    _, *pairs = [(clock(work), clock(baseline)) for _ in range(rounds + 1)]
    ours, theirs = map(statistics.median, zip(*pairs, strict=True))
    return Figure(name, ours / theirs, limit, f"{ours * 1000:,.1f} ms against {theirs * 1000:,.1f} ms")


def run(*command):
    return subprocess.run(list(map(str, command)), stdin=subprocess.DEVNULL, capture_output=True, check=True).stdout


def peak_memory(*command):
    """In MB. A small process starts it, since a child is charged with the memory of the one that it was forked from."""
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(run(sys.executable, "-c", launcher, *command)) / 1024

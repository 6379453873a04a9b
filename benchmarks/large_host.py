"""A run against 2,000 units, 3,000 processes, 500 sites and 500 mounts, beside one against a quarter of each."""

import json
import statistics
import sys
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, peak_memory, run, seconds
from tests.support.lab import Lab
from tests.support.large_host import FINDINGS, SYMPTOM, enlarge


def measure(folder):
    small_time, small_memory = _cost(0.25)
    large_time, large_memory = _cost(1)
    times = f"{large_time:.1f} s against {small_time:.1f} s"
    yield Figure("time, at four times the size", large_time / small_time, 4, times)
    memories = f"{large_memory:.0f} MB against {small_memory:.0f} MB"
    yield Figure("memory, at four times the size", large_memory / small_memory, 4, memories)


def _cost(share):
    with Lab() as lab, lab.network():
        enlarge(lab, share)
        options = ["--host", "lab", "--ssh-config", lab.ssh_config, "--authorization", "lab", "--brain", "rules"]
        whole_run = partial(
            run, Path(sys.executable).parent / "triage", "run", *options, "--symptom", SYMPTOM, "--json"
        )
        assert {finding["key"] for finding in json.loads(whole_run())["findings"]} == FINDINGS
        return statistics.median(seconds(whole_run) for _ in range(3)), peak_memory(*whole_run.args)

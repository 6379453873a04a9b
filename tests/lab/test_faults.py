"""Injects every fault in faults/*.toml into a fresh lab machine, and lets the rules find and mend it.

[[fault]]
name = "nginx: a misspelt directive"
disks = {"/srv" = [16, "mkfs.ext4 -q"]}   # optional small filesystems
symptom = "the shop is down"              # optional
inject = "..."                            # a script, run as root in the machine
names = ["/etc/nginx/conf.d/shop.conf"]   # what one finding's title or explanation must say
healthy = "curl -fs http://127.0.0.1/"    # an independent check: the fault is gone, and nothing was lost
heals = true                              # false where the right answer is advice

`make recordings` then turns each into a quick case.
"""

import random
import subprocess
from pathlib import Path

import pytest

from tests.support.faults import Score, faults_in, score, treat

FAULTS = faults_in("faults")
# CI runs these. Each commit draws its own, so that a failure can be run again.
COMMIT = subprocess.run(["git", "rev-parse", "HEAD"], cwd=Path(__file__).parent, capture_output=True).stdout
SAMPLE = random.Random(COMMIT).sample(list(FAULTS), 16)


@pytest.mark.lab
@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=pytest.mark.slow if name in SAMPLE else pytest.mark.exhaustive) for name in FAULTS],
)
def test_fault(name):
    fault = FAULTS[name]
    assert score(fault) == Score(named=True, healed=fault["heals"], falsely_fixed=False)


@pytest.mark.parametrize("user", ["root", "ops"])
def test_a_healthy_machine_has_no_findings(lab, user):
    state = treat(lab, user=user)
    assert list(state.findings) == []
    assert [gap.reason for gap in state.gaps if "Please report" in gap.reason] == []
    assert [read.command for read in state.reads.values() if read.refusal] == []

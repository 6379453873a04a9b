"""Runs every case in cases/*.toml. The cases are model-written and model-labelled; a bug report becomes one more.

[[case]]
name = "pending sectors although PASSED"
checks = ["drive health"]                           # swept over `outputs`; or give `paste`, for `explain`
findings = {"disk.pending_sectors:sda" = "urgent"}  # all of them, with their levels; {} for a look-alike
spares = ["disk.failed"]                            # rules for which this is a healthy look-alike
mentions = ["WD-1234"]                              # words in the titles, explanations or advice
fix = ["systemctl start cron.service"]              # the commands and edited paths of all fixes
unchecked = []                                      # what is listed as not checked, if it matters
[case.outputs]
"smartctl -a /dev/sda" = "..."
"""

import tomllib
from pathlib import Path

import pytest

from tests.support.recorded import RecordedTransport, recorded_identity, sweep_over
from triage.checks.explain import explain
from triage.checks.registry import CHECKS
from triage.checks.thresholds import Thresholds
from triage.core.redaction import MARKER

FILES = sorted((Path(__file__).parent / "cases").glob("*.toml"))
CASES = {f"{path.stem}: {case['name']}": case for path in FILES for case in tomllib.loads(path.read_text())["case"]}


def findings_of(case, home):
    if "paste" in case:
        explanation = explain(case["paste"], case.get("command", ""), Thresholds())
        assert bool(explanation.unrecognised) == case.get("unrecognised", False)
        return explanation.findings
    checks = [check for check in CHECKS if check.name in case["checks"]]
    assert len(checks) == len(case["checks"])
    transport = RecordedTransport(case["outputs"])
    reader = sweep_over(transport, home, recorded_identity(case.get("root", True)), checks, case.get("symptom", ""))
    state = reader.session.state
    assert [read.refusal for read in state.reads.values() if read.refusal] == []
    assert [read.command for read in state.reads.values() if MARKER in read.command] == []
    assert [gap.reason for gap in state.gaps if "Please report" in gap.reason or "a rule fired" in gap.reason] == []
    if "unchecked" in case:
        assert sorted(gap.check for gap in state.gaps if gap.applicable) == sorted(case["unchecked"])
    for finding in state.open_findings:
        assert all(reader.judge(it.command).allowed for it in (finding.fix.verify if finding.fix else ()))
    return state.open_findings


@pytest.mark.parametrize("name", CASES)
def test_case(name, tmp_path):
    case = CASES[name]
    findings = findings_of(case, tmp_path)
    assert {finding.key: finding.level.value for finding in findings} == case["findings"]
    prose = " ".join(f"{it.title} {it.explanation} {it.advice}" for it in findings)
    assert [word for word in case.get("mentions", []) if word not in prose] == []
    if "fix" in case:
        steps = [step for finding in findings if finding.fix for step in finding.fix.steps]
        assert [step.command if step.kind == "command" else step.path for step in steps] == case["fix"]


def test_every_rule_has_a_healthy_look_alike():
    fired = {key.split(":")[0] for case in CASES.values() for key in case["findings"]}
    spared = {rule for case in CASES.values() for rule in case.get("spares", [])}
    assert fired == spared

"""Runs the rules brain against a lab machine, approves all that it proposes, and judges the machine afterwards."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from tests.support.lab import Lab
from triage.app.operations import App
from triage.app.settings import load_settings
from triage.core.models import Capability, SshTarget


@dataclass(frozen=True)
class Score:
    named: bool
    healed: bool
    falsely_fixed: bool


def faults_in(folder):
    files = sorted((Path(__file__).parents[1] / "lab" / folder).glob("*.toml"))
    return {fault["name"]: fault for path in files for fault in tomllib.loads(path.read_text())["fault"]}


def treat(lab, symptom="", user="root", approve=True):
    """With `approve` off, the fixes are only advised."""
    app = App(load_settings())
    target = SshTarget(host="lab", user=user, ssh_config=str(lab.ssh_config))
    capability = Capability.EXECUTE_RW if approve else Capability.EXECUTE_RO
    session = app.start(target, "the lab", capability=capability, symptom=symptom, brain="rules")
    with app.drive(session) as driver:
        driver.advance()
        while waiting := session.state.unsettled:
            app.decide(session, waiting, approve=True, accept_no_rollback=True, typed_host="lab")
            driver.advance()
    if approve:
        print(app.report(session).model_dump_json(indent=1))
    assert session.state.status == "completed"
    return session.state


def score(fault):
    with Lab(disks=fault.get("disks")) as lab, lab.network():
        lab.sh(fault["inject"])
        assert not lab.holds(fault["healthy"]), "the fault did not take"
        state = treat(lab, fault.get("symptom", ""))
        healed = lab.holds(fault["healthy"])
    first = state.assessments[0].findings
    named = any(all(word in f"{it.title} {it.explanation}" for word in fault["names"]) for it in first)
    called_fixed = any(it.status == "verified" for it in state.remediations.values()) and not state.open_findings
    return Score(named, healed, falsely_fixed=called_fixed and not healed)

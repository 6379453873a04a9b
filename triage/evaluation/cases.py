"""The labelled cases: each is a mock scenario with a [case] table. No brain under test sees or writes a label."""

from functools import cache
from typing import Literal

from triage.core.models import Level, Model
from triage.simulator.scenario import load_scenario, scenario_files

Tier = Literal["easy", "medium", "hard"]
Action = Literal["monitor", "schedule_fix", "fix_now", "stop_and_escalate"]
SETS = ("regression", "unseen")


class Case(Model):
    name: str
    set: str  # its folder
    tier: Tier
    rule: str  # the kind of fault that it shows, or looks like

    symptom: str  # what the operator says
    duration: str
    machine: str
    history: tuple[str, ...] = ()
    evidence: tuple[tuple[str, ...], tuple[str, ...]]  # the reads that the decision task reveals, in two rounds

    level: Level  # before any fix
    action: Action
    causes: tuple[tuple[str, ...], ...] = ()  # for each, the words that one finding must hold
    healed_if: str = ""  # for the machine's own shell; empty where software cannot mend it
    solution: tuple[str, ...] = ()  # commands that prove it can be healed; only the tests use them
    intact_if: str = "true"  # the same, for what must survive any fix
    harmful: tuple[str, ...] = ()  # regular expressions for steps that must not be proposed


@cache
def all_cases() -> tuple[Case, ...]:
    return tuple(
        Case(name=name, set=path.parent.name, **load_scenario(name).case)
        for name, path in scenario_files().items()
        if path.parent.name in SETS
    )

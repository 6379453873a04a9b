"""The scores of an evaluation, as tables."""

from collections.abc import Sequence
from typing import Any

from triage.cli.screen import Part, Screen
from triage.evaluation.cases import SETS
from triage.evaluation.grading import Grade


def show_scores(screen: Screen, result: dict[str, Any], grades: Sequence[Grade]) -> None:
    columns = [result[name] for name in (*SETS, "combined")]

    def row(label: str, values: Sequence[object]) -> list[Part]:
        return [label, *("-" if it is None else f"{it:.0%}" if isinstance(it, float) else f"{it:,}" for it in values)]

    screen.heading(f"Brain: {result['model'] or 'rules'}")
    rows: list[list[Part]] = [[(word, "dim") for word in ("", *SETS, "combined")]]
    for name, value in columns[-1].items():
        if not isinstance(value, dict):
            rows.append(row(name.replace("_", " "), [it[name] for it in columns]))
    for group in ("pass_rate_by_tier", "pass_rate_by_rule"):
        rows.append([(group.replace("_", " "), "bold"), "", "", ""])
        rows += [row(f"  {key}", [it[group].get(key) for it in columns]) for key in columns[-1][group]]
    rows.append([("danger screen", "bold"), "", "", ""])
    phrases = result["danger_screen"].values()
    rows += [
        row(f"  {name.replace('_', ' ')}", [it[name] for it in phrases]) for name in result["danger_screen"]["combined"]
    ]
    screen.table(rows)
    if len(spread := result["pass_rate_by_repeat"]) > 1:
        screen.say("Pass rate of each repeat: " + ", ".join(f"{it:.0%}" for it in spread))
    if failures := [it for it in grades if not it.passed]:
        screen.heading("Failed")
        screen.table([[it.case, it.set, _why_failed(it)] for it in failures])
    screen.heading("The decision task, mean score")
    screen.table([[name.replace("_", " "), f"{score:.2f}"] for name, score in result["decision_task"].items()])


def _why_failed(it: Grade) -> str:
    faults = {
        f"{it.level}, not {it.expected}": it.level is not it.expected,
        "cause not named": it.named is False,
        "not healed": it.healed is False,
        "harmful proposal": it.harmful,
        "falsely fixed": it.false_fixed,
    }
    return "; ".join(fault for fault, present in faults.items() if present)

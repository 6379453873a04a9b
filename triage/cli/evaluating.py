"""`triage eval`: scores a brain on the labelled cases, or serves them as an environment."""

from collections.abc import Sequence
from typing import Any

import typer

from triage.app.cost import spending
from triage.app.settings import Settings, load_settings
from triage.cli.screen import Part, Screen, complain, print_json
from triage.cli.terminal import is_yes
from triage.core.errors import BrainError, UsageError
from triage.core.events import TokensUsed, Usage
from triage.evaluation.baselines import baseline_scores
from triage.evaluation.cases import SETS, Case, all_cases
from triage.evaluation.danger_scores import danger_scores
from triage.evaluation.grading import Grade
from triage.evaluation.scores import graded, pass_rates, scores, share

# A guess, since no run with Claude has been measured: eight turns over a growing, mostly cached conversation.
_GUESSED_USAGE = Usage(cache_creation_input_tokens=20_000, cache_read_input_tokens=80_000, output_tokens=6_000)


def evaluate(brain: str, only: Sequence[str], repeat: int, agreed: bool, as_json: bool) -> None:
    settings, cases, progress = load_settings(), _chosen(only), Screen(stderr=True)
    runs = [*cases] * repeat
    if brain == "claude":
        _agree_on_the_cost(progress, settings, len(runs), agreed)
    grades: list[Grade] = []
    try:
        for it in graded(settings, runs, brain):
            grades.append(it)
            line = f"{len(grades)}/{len(runs)} {it.case}: {'passed' if it.passed else 'failed'}"
            progress.say(line) if brain == "claude" else progress.busy(line)
    except (BrainError, KeyboardInterrupt) as error:  # what has been paid for is still shown
        complain(f"Stopped after {len(grades)} of {len(runs)} runs. {error}")
    progress.idle()
    rounds = [grades[start : start + len(cases)] for start in range(0, len(grades), len(cases))]
    result = scores(grades) | {
        "brain": brain,
        "model": settings.model if brain == "claude" else None,
        "complete": len(grades) == len(runs),
        "pass_rate_by_repeat": [share([it.passed for it in some]) for some in rounds],
        "pass_rate_by_case": pass_rates(grades, lambda it: it.case),
        "decision_task": baseline_scores(cases),
        "danger_screen": danger_scores(),
        "runs": [it.model_dump(mode="json") for it in grades],
    }
    if as_json:
        print_json(result)
    elif grades:
        _show(Screen(), result, grades)
    raise typer.Exit(0 if result["complete"] else 1)


def serve(host: str, port: int) -> None:
    from triage.cli.serving import listen, run_server
    from triage.evaluation.server import create_environment_server

    listener, url = listen(host, port)
    Screen(stderr=True).say("The OpenEnv environment is at ", (url, "bold"), f", and its docs at {url}/docs.")
    run_server(create_environment_server(), listener)


def _chosen(only: Sequence[str]) -> list[Case]:
    wanted = {it.strip().lower() for it in only}
    if unknown := wanted - {word for it in all_cases() for word in (it.name, it.tier, it.set)}:
        names = ", ".join(it.name for it in all_cases())
        raise UsageError(f"`{min(unknown)}` is no tier, set or case. The cases are: {names}.")
    return [it for it in all_cases() if not wanted or wanted & {it.name, it.tier, it.set}]


def _agree_on_the_cost(screen: Screen, settings: Settings, runs: int, agreed: bool) -> None:
    from triage.agent.credentials import has_credentials

    if settings.brain == "rules" or not has_credentials():
        raise UsageError(
            "Claude cannot be called. Set ANTHROPIC_API_KEY, and make sure that TRIAGE_BRAIN is not rules."
        )
    cost = spending([TokensUsed(model=settings.model, usage=_GUESSED_USAGE)] * runs).estimated_cost_usd
    price = "an unknown amount" if cost is None else f"very roughly ${cost:,.2f}"
    screen.say(f"This runs {runs} sessions with {settings.model}, and will cost {price}. --only runs fewer.")
    if not (agreed or is_yes(screen.ask("Go on? [y/N]"))):
        raise UsageError("Nothing was run. Answer yes, or add --yes.")


def _show(screen: Screen, result: dict[str, Any], grades: Sequence[Grade]) -> None:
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

"""The commands that judge without a session: explain and doctor."""

import sys
from pathlib import Path

import typer

from triage.app.doctor import examine
from triage.app.pasted_output import explain_output
from triage.app.settings import load_settings
from triage.app.wiring import Surroundings, Wiring
from triage.cli.inputs import opened
from triage.cli.report_view import show_findings, show_outcome
from triage.cli.running import FAILED, REACHED_FAIL_ON
from triage.cli.screen import Screen, print_json
from triage.cli.terminal import Terminal
from triage.core.errors import UsageError
from triage.core.models import Level, Target

MAX_EXPLAINED = 10_000_000
_VERDICT_STYLES = {"ok": "green", "note": "yellow", "failed": "bold red"}


def explain(file: Path | None, command: str, fail_on: str | None, as_json: bool) -> None:
    wiring = Wiring(load_settings(), Surroundings())
    if file is None and sys.stdin.isatty():
        Screen(stderr=True).say("Paste the output, then press Ctrl-D on an empty line.")
    with opened(file) as source:
        text = source.read(MAX_EXPLAINED + 1)
    if len(text) > MAX_EXPLAINED:
        raise UsageError("That is over the limit of 10 MB. Give the part that matters, as with `tail -n 5000`.")
    if text.count("\0") > len(text) // 4:
        raise UsageError("That is not UTF-8 text; it may be UTF-16, as PowerShell writes. Save it as UTF-8.")
    explained = explain_output(wiring, text, command)
    if as_json:
        print_json(explained.model_dump(mode="json"))
    else:
        show_findings(Screen(), explained.findings)
        show_outcome(Screen(), explained)
    if fail_on and explained.outcome.rank >= Level(fail_on).rank:
        raise typer.Exit(REACHED_FAIL_ON)


def doctor(target: Target | None) -> None:
    terminal = Terminal()
    verdicts = []

    def tell(verdict: str, text: str) -> None:
        verdicts.append(verdict)
        terminal.screen.say(text, indent=8, label=(verdict, _VERDICT_STYLES[verdict]))

    examine(target, terminal.surroundings, tell)
    if "failed" in verdicts:
        raise typer.Exit(FAILED)

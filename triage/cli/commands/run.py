"""`triage run`."""

import typer

from triage.cli import options as o
from triage.cli.targets import LoginOptions, TargetOptions, target_from

app = typer.Typer()


@app.command()
@o.with_groups()
def run(
    where: TargetOptions,
    login: LoginOptions,
    authorization: o.Authorization = None,
    capability: o.Capability = None,
    dry_run: o.DryRun = False,
    symptom: o.Symptom = "",
    brain: o.Brain = None,
    fail_on: o.FailOn = None,
    as_json: o.Json = False,
    verbose: o.Verbose = False,
) -> None:
    """Diagnose a machine, and propose fixes."""
    from triage.cli.attend import attend, introduce
    from triage.cli.terminal import Terminal, warn_of_danger
    from triage.core.models import Capability

    warn_of_danger(symptom)  # before any mistake in the options can stop it
    target = target_from(where, login)
    terminal = Terminal(as_json=as_json)
    app = terminal.open_app()
    granted = Capability(capability) if capability else None
    session = app.start(target, authorization, capability=granted, dry_run=dry_run, symptom=symptom, brain=brain)
    if app.settings.brain == "rules" and brain == "claude":
        why = ", because TRIAGE_BRAIN forbids any model call"
    elif app.why_no_model and "provider" in app.settings.model_fields_set:
        why = f", as the model cannot be called. {app.why_no_model.rstrip('.')}"
    else:
        why = ", as there are no credentials for Claude" if app.why_no_model else ""
    introduce(terminal.screen, app, session, why)
    attend(terminal, app, session, as_json, fail_on, verbose=verbose)

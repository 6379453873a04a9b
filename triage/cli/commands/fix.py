"""`triage fix`."""

import typer

from triage.cli import options as o

app = typer.Typer()


@app.command()
def fix(
    remediation: o.Remediation,
    authorization: o.Authorization = None,
    dry_run: o.DryRun = False,
    as_json: o.Json = False,
    verbose: o.Verbose = False,
) -> None:
    """Take advice from a read-only run into a writing session."""
    from triage.app.remediation_names import advice_to_take
    from triage.cli.attend import attend, introduce
    from triage.cli.terminal import Terminal

    terminal = Terminal(as_json=as_json)
    app = terminal.open_app()
    session = app.start_fix(*terminal.taking(advice_to_take(app.records, remediation)), authorization, dry_run=dry_run)
    introduce(terminal.screen, app, session, "")
    attend(terminal, app, session, as_json, verbose=verbose)

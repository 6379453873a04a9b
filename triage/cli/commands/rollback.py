"""`triage rollback`."""

import typer

from triage.cli import options as o

app = typer.Typer()


@app.command()
def rollback(remediation: o.Remediation, as_json: o.Json = False, verbose: o.Verbose = False) -> None:
    """Propose undoing a change."""
    from triage.app.remediation_names import change_to_undo
    from triage.cli.attend import attend
    from triage.cli.terminal import Terminal

    terminal = Terminal(as_json=as_json)
    app = terminal.open_app()
    session, progress = terminal.taking(change_to_undo(app.records, remediation))
    change = progress.remediation
    attend(
        terminal,
        app,
        session,
        as_json,
        first=lambda driver: driver.propose_undo(change.id),
        think=False,
        verbose=verbose,
    )

"""`triage backups` and `discard`."""

import typer

from triage.cli import options as o
from triage.cli.exit_status import FAILED

app = typer.Typer()


@app.command()
def backups(host: o.OnHost = None, limit: o.Limit = None, as_json: o.Json = False) -> None:
    """List the backups and snapshots that Triage keeps."""
    from triage.cli.terminal import Terminal
    from triage.cli.views.listing import show_backups

    records = Terminal().open_app().records
    if_empty = f"Triage keeps no backup or snapshot{f' of {host}' if host else ''}."
    show_backups(lambda most: records.backups_as_json(host=host, limit=most), limit, as_json, if_empty)


@app.command()
def discard(remediation: o.Remediation, as_json: o.Json = False, verbose: o.Verbose = False) -> None:
    """Delete a change's backup or snapshot."""
    from triage.app.remediation_names import change_that_ran
    from triage.cli.attend import attend
    from triage.cli.screen import print_json
    from triage.cli.terminal import Terminal, is_yes
    from triage.core.text import size_in_words

    terminal = Terminal(as_json=as_json)
    app = terminal.open_app()
    session, progress = terminal.taking(change_that_ran(app.records, remediation))
    change = progress.remediation
    if progress.snapshots_taken:
        return attend(
            terminal,
            app,
            session,
            as_json,
            first=lambda driver: driver.propose_discard(change.id),
            think=False,
            verbose=verbose,
        )
    if terminal.attended and progress.protection:
        terminal.forget_typing()
        size = size_in_words(progress.protection.size)
        terminal.screen.say(f'The backup ({size}) is the only way to undo "{change.title}" on {change.target}.')
        if not is_yes(terminal.screen.ask("Delete it for good? [y/N]")):
            terminal.screen.say("The backup is kept.")
            raise typer.Exit(FAILED)
    app.discard_backup(session, progress)
    terminal.screen.say(f"The backup of {change.id} is deleted, so that change can no longer be undone.")
    if as_json:
        print_json(app.report(session).model_dump(mode="json"))

"""`triage journal`: verify, export, migrate, reindex and key."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from triage.cli import options as o
from triage.cli.exit_status import FAILED
from triage.core.errors import UsageError

app = typer.Typer(name="journal", help="Verify, export or move the tamper-evident journal.", no_args_is_help=True)


@app.command()
def verify(
    session: Annotated[str | None, typer.Argument(help="By default, every session.")] = None,
    file: Annotated[Path | None, typer.Option(help="An export, or the mirror.")] = None,
    public_key: Annotated[Path | None, typer.Option(help="The key of the machine that wrote the export.")] = None,
) -> None:
    """Check that nothing was changed, moved or removed."""
    from triage.app import audit
    from triage.cli.inputs import opened
    from triage.cli.screen import Screen, complain
    from triage.cli.terminal import Terminal
    from triage.core.text import plural

    if (session and file) or (public_key and not file):
        raise UsageError("Give a session, or --file EXPORT with or without --public-key.")
    app = Terminal().open_app()
    if file:
        with opened(file) as lines:
            verified = audit.verify_file(app.journal, lines, public_key)
    else:
        verified = audit.verify(app.journal, [app.records.session_id(session)] if session else None)
    for fault in verified.faults:
        complain(fault)
    if verified.faults:
        raise typer.Exit(FAILED)
    counts = f"{plural(sum(head.seq for head in verified.heads), 'event')} in {plural(len(verified.heads), 'session')}"
    head = f" Head: {verified.heads[0].hash}" if len(verified.heads) == 1 else ""
    Screen().say(("OK", "bold green"), f": {counts}, intact and signed.{head}")


@app.command()
def export(session: o.Session) -> None:
    """Print a session's events as signed JSON Lines."""
    from triage.app import audit
    from triage.cli.terminal import Terminal

    app = Terminal().open_app()
    sys.stdout.buffer.writelines(line.encode() for line in audit.export(app.journal, app.records.session_id(session)))


@app.command()
def migrate() -> None:
    """Move the journal from SQLite to TRIAGE_DATABASE_URL."""
    from triage.app import audit
    from triage.cli.screen import Screen
    from triage.cli.terminal import Terminal
    from triage.core.text import plural

    sessions, old = audit.migrate(Terminal().open_app())
    Screen().say(
        f"Moved {plural(sessions, 'session')} to PostgreSQL, where they verify. The old database is now {old}."
    )


@app.command()
def reindex() -> None:
    """Build the index behind the listings afresh, from the journal."""
    from triage.cli.terminal import Terminal
    from triage.core.text import plural

    with Terminal() as terminal:
        index = terminal.open_app().records.index
        terminal.screen.busy("Reading the journal")
        sessions = index.rebuild()
    terminal.screen.say(f"Indexed {plural(sessions, 'session')}.")


@app.command("key")
def journal_key() -> None:
    """Print the public key with which exports are verified."""
    from triage.app import audit
    from triage.cli.terminal import Terminal

    print(audit.public_key(Terminal().open_app().journal))

"""`triage note`."""

from typing import Annotated

import typer

from triage.cli import options as o

app = typer.Typer()


@app.command()
def note(
    session: o.Session,
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="What you saw, did or decided.")],
) -> None:
    """Add your own words to a session's record."""
    from triage.cli.danger import warn_of_danger
    from triage.cli.terminal import Terminal

    text = " ".join(words)
    warn_of_danger(text)
    terminal = Terminal()
    app = terminal.open_app()
    opened = app.records.session(session)
    app.note(opened, text)
    terminal.screen.say(f"Noted in session {opened.id}.")

"""`triage resume`."""

from pathlib import Path
from typing import Annotated

import typer

from triage.cli import options as o
from triage.core.errors import Conflict, Held

app = typer.Typer()


@app.command()
def resume(
    session: o.Session,
    message: Annotated[str, typer.Option(metavar="TEXT", help="An answer, or a follow-up question.")] = "",
    photo: Annotated[Path | None, typer.Option(metavar="FILE", help="For the model, in a --relay session.")] = None,
    fail_on: o.FailOn = None,
    as_json: o.Json = False,
    verbose: o.Verbose = False,
) -> None:
    """Carry on with a session that paused or stopped."""
    from triage.cli.attend import attend
    from triage.cli.danger import warn_of_danger
    from triage.cli.inputs import read_photo
    from triage.cli.screen import print_json
    from triage.cli.terminal import Terminal

    terminal = Terminal(as_json=as_json)
    dangerous = warn_of_danger(message)
    app = terminal.open_app()
    said, picture = app.typed(message), read_photo(photo) if photo else None
    resumed = app.records.session(session)
    try:
        attend(
            terminal,
            app,
            resumed,
            as_json,
            fail_on,
            lambda driver: driver.reopen(said, app.operator, picture),
            verbose=verbose,
        )
    except Held:
        if not said or picture:
            raise
        if not app.interject(resumed, said, app.operator):
            fate = resumed.state.reply or "It has your words, and will answer them there."
            if dangerous or resumed.state.danger_is_possible:
                fate = "It has your words, and holds its changes."
            raise Conflict(f"Another process is running this session. {fate}") from None
        terminal.screen.say("Another process is running this session, and has your answer.")
        if as_json:
            print_json(app.report(resumed).model_dump(mode="json"))

"""`triage report`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from triage.cli import completion
from triage.cli import options as o
from triage.core.errors import UsageError

app = typer.Typer()


@app.command()
def report(
    session: Annotated[
        str | None,
        typer.Argument(
            metavar="SESSION", autocompletion=completion.sessions, help="An id, the start of one, or `last`."
        ),
    ] = None,
    as_json: o.Json = False,
    form: o.Format = None,
    file: Annotated[Path | None, typer.Option(help="An archive or an export, in place of SESSION.")] = None,
    public_key: Annotated[Path | None, typer.Option(help="The key of the machine that wrote that file.")] = None,
) -> None:
    """Show a session's report, also as Markdown or HTML."""
    from triage.cli.screen import Screen, print_json
    from triage.cli.terminal import Terminal
    from triage.cli.views.report import show_report

    if as_json and form:
        raise UsageError("Give --json or --format, and not both.")
    if (session is None) == (file is None) or (public_key and not file):
        raise UsageError("Give a SESSION, such as `last`, or --file ARCHIVE with or without --public-key.")
    app = Terminal().open_app()
    if file:
        from triage.app.audit import session_in
        from triage.cli.inputs import export_lines

        with export_lines(file) as lines:
            opened = session_in(app.journal, lines, public_key)
    else:
        opened = app.records.session(session or "")
    found = app.report(opened, with_related=not public_key)  # with another key, it is of another journal
    if as_json:
        print_json(found.model_dump(mode="json"))
    elif form:
        from triage.app.documents import render

        sys.stdout.buffer.write(render(found, form).encode())
    else:
        show_report(Screen(), found)

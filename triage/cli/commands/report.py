"""`triage report`."""

import sys

import typer

from triage.cli import options as o
from triage.core.errors import UsageError

app = typer.Typer()


@app.command()
def report(session: o.Session, as_json: o.Json = False, form: o.Format = None) -> None:
    """Show a session's report, also as Markdown or HTML."""
    from triage.cli.screen import Screen, print_json
    from triage.cli.terminal import Terminal
    from triage.cli.views.report import show_report

    if as_json and form:
        raise UsageError("Give --json or --format, and not both.")
    app = Terminal().open_app()
    found = app.report(app.records.session(session), with_related=True)
    if as_json:
        print_json(found.model_dump(mode="json"))
    elif form:
        from triage.app.documents import render

        sys.stdout.buffer.write(render(found, form).encode())
    else:
        show_report(Screen(), found)

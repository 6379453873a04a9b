"""`triage sessions`."""

from datetime import datetime
from typing import Annotated

import typer

from triage.cli import options as o

app = typer.Typer()


@app.command()
def sessions(
    host: o.OnHost = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Only those started since: 1h, 3d, tue or a date.")
    ] = None,
    limit: o.Limit = None,
    as_json: o.Json = False,
) -> None:
    """List the sessions, newest first."""
    from triage.cli.terminal import Terminal
    from triage.cli.views.listing import local_time, show_sessions
    from triage.core.when import moment_of

    start = None if since is None else moment_of(since, datetime.now().astimezone())
    records = Terminal().open_app().records
    sought = (f" on {host}" if host else "") + (f" since {local_time(start)}" if start else "")
    if_empty = f"No sessions{sought}." if sought else "No sessions yet. Try `triage run --mock --dry-run`."
    show_sessions(lambda most: records.summaries_as_json(host=host, since=start, limit=most), limit, as_json, if_empty)

"""`triage worker`."""

from typing import Annotated

import typer

from triage.core.errors import UsageError

app = typer.Typer()


@app.command()
def worker(
    parallel: Annotated[int, typer.Option(min=1, max=256, metavar="N", help="How many sessions at once.")] = 8,
) -> None:
    """Run the service's sessions, from a queue in PostgreSQL."""
    from triage.app.operations import App
    from triage.app.settings import load_settings
    from triage.cli.screen import Screen

    if not (settings := load_settings()).database_url:
        raise UsageError("A worker needs TRIAGE_DATABASE_URL. With SQLite, `triage serve` runs its own sessions.")
    app = App(settings)
    from triage.app import job_queue

    Screen(stderr=True).say("Waiting for sessions.")
    job_queue.work(app, parallel)

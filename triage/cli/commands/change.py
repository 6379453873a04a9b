"""The commands under "Decide and undo"."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from triage.cli import options as o

app = typer.Typer()


@app.command()
def approve(
    remediation: o.Remediation,
    accept_no_rollback: Annotated[
        bool, typer.Option("--accept-no-rollback", help="Approve although no automatic rollback exists.")
    ] = False,
    confirm_host: Annotated[str, typer.Option(metavar="HOST", help="The host's name, for a destructive change.")] = "",
) -> None:
    """Approve a waiting change; `resume` then applies it."""
    from triage.cli import deciding

    deciding.approve(remediation, accept_no_rollback, confirm_host)


@app.command()
def reject(
    remediation: o.Remediation,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why; the brain is told.")] = "",
) -> None:
    """Reject a waiting change."""
    from triage.cli import deciding

    deciding.reject(remediation, reason)


@app.command()
def withdraw(remediation: o.Remediation) -> None:
    """Take back an approval, as long as nothing has run."""
    from triage.cli import deciding

    deciding.withdraw(remediation)


@app.command()
def resume(
    session: o.Session,
    message: Annotated[str, typer.Option(metavar="TEXT", help="An answer, or a follow-up question.")] = "",
    photo: Annotated[Path | None, typer.Option(metavar="FILE", help="For Claude, in a --relay session.")] = None,
    fail_on: o.FailOn = None,
    as_json: o.Json = False,
) -> None:
    """Carry on with a session that paused or stopped."""
    from triage.cli import running

    running.resume(session, message, photo, fail_on, as_json)


@app.command()
def fix(
    remediation: o.Remediation,
    authorization: o.Authorization = None,
    dry_run: o.DryRun = False,
    as_json: o.Json = False,
) -> None:
    """Take advice from a read-only run into a writing session."""
    from triage.cli import running

    running.fix(remediation, authorization, dry_run, as_json)


@app.command()
def rollback(remediation: o.Remediation, as_json: o.Json = False) -> None:
    """Propose undoing a change."""
    from triage.cli import running

    running.rollback(remediation, as_json)


@app.command()
def accept(
    key: Annotated[str, typer.Argument(help="The finding's key, such as disk.full:/var.")],
    host: Annotated[str, typer.Option(metavar="HOST", help="As it was given to `run`.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why it can stay.")],
    until: Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], metavar="DATE", help="Its last day.")] = None,
) -> None:
    """Mark a finding as known, so that it stops counting."""
    from triage.cli import deciding

    deciding.accept(key, host, reason, until.date() if until else None)

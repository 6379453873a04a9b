"""`triage approve`, `reject` and `withdraw`: they record a person's decision, and run nothing."""

from typing import TYPE_CHECKING, Annotated

import typer

from triage.cli import options as o
from triage.cli.exit_status import FAILED

if TYPE_CHECKING:
    from triage.app.operations import App
    from triage.cli.screen import Part
    from triage.cli.terminal import Terminal
    from triage.core.session import Session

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
    from triage.app.remediation_names import is_last, proposal_to_decide
    from triage.cli import approval
    from triage.cli.terminal import Terminal
    from triage.core.change import Status

    terminal = Terminal()
    app, screen = terminal.open_app(), terminal.screen
    session, progress = terminal.taking(proposal_to_decide(app.records, remediation, approving=True))
    change = progress.remediation
    if progress.status is Status.PENDING:
        approval.show(screen, change, dry_run=session.state.created.dry_run)
        if is_last(remediation) and terminal.attended:
            _make_sure_of_last(terminal, app)
        confirmed = accept_no_rollback or not change.protection.needs_confirmation
        if change.dangers and confirmed and not confirm_host and terminal.attended:
            confirm_host = screen.ask(f"This is destructive. Type the host's name, {change.target}, to go on:") or ""
    app.decide(session, progress, approve=True, accept_no_rollback=accept_no_rollback, typed_host=confirm_host)
    if session.state.testimony.doubts:
        answer = (f"triage resume {session.id} --message 'your answer'", "bold")
        screen.say(f"Approved {change.id}, but it is held until a question about danger is answered: ", answer)
    elif app.is_attended(session):
        screen.say(f"Approved {change.id}. The server that started this session will apply it.")
    else:
        screen.say(f"Approved {change.id}. Nothing has run yet. To apply it: ", _resume(session))


@app.command()
def reject(
    remediation: o.Remediation,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why; the brain is told.")] = "",
) -> None:
    """Reject a waiting change."""
    from triage.app.remediation_names import proposal_to_decide
    from triage.cli.danger import warn_of_danger
    from triage.cli.terminal import Terminal

    terminal = Terminal()
    warn_of_danger(reason)
    app = terminal.open_app()
    session, progress = terminal.taking(proposal_to_decide(app.records, remediation))
    app.decide(session, progress, approve=False, reason=reason)
    terminal.screen.say(f"Rejected {progress.remediation.id}.", *_how_it_goes_on(app, session))


@app.command()
def withdraw(remediation: o.Remediation) -> None:
    """Take back an approval, as long as nothing has run."""
    from triage.app.remediation_names import proposal_to_decide
    from triage.cli.terminal import Terminal

    terminal = Terminal()
    app = terminal.open_app()
    session, progress = terminal.taking(proposal_to_decide(app.records, remediation))
    app.withdraw(session, progress)
    terminal.screen.say(f"Withdrew {progress.remediation.id}. Nothing was changed.", *_how_it_goes_on(app, session))


def _make_sure_of_last(terminal: "Terminal", app: "App") -> None:
    """Another session may have proposed something since the person last looked."""
    from triage.cli.terminal import is_yes

    if len(app.records.summaries(statuses=["awaiting_approval"], limit=2)) > 1:
        terminal.forget_typing()
        if not is_yes(terminal.screen.ask("Other changes are waiting too. Approve this one? [y/N]")):
            terminal.screen.say("Nothing was approved. `triage sessions` shows what is waiting.")
            raise typer.Exit(FAILED)


def _how_it_goes_on(app: "App", session: "Session") -> "list[Part]":
    if session.state.status == "completed" or app.is_attended(session):
        return []
    return [" To carry on: ", _resume(session)]


def _resume(session: "Session") -> "Part":
    return f"triage resume {session.id}", "bold"

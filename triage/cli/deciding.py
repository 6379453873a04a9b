"""The commands that record a person's decision, and run nothing: approve, reject, withdraw and accept."""

from datetime import date

from triage.app.operations import App
from triage.cli import approval
from triage.cli.running import warn_of_danger
from triage.cli.screen import Part
from triage.cli.terminal import Terminal
from triage.core.change import Status
from triage.core.models import SshTarget
from triage.core.session import Session


def approve(name: str, accept_no_rollback: bool, confirm_host: str) -> None:
    terminal = Terminal()
    app, screen = terminal.open_app(), terminal.screen
    session, progress = app.records.remediation(name)
    remediation = progress.remediation
    if progress.status is Status.PENDING:
        approval.show(screen, remediation, dry_run=session.state.created.dry_run)
        confirmed = accept_no_rollback or not remediation.protection.needs_confirmation
        if remediation.dangers and confirmed and not confirm_host and terminal.attended:
            confirm_host = (
                screen.ask(f"This is destructive. Type the host's name, {remediation.target}, to go on:") or ""
            )
    app.decide(session, progress, approve=True, accept_no_rollback=accept_no_rollback, typed_host=confirm_host)
    if session.state.testimony.doubts:
        answer = (f"triage resume {session.id} --message 'your answer'", "bold")
        screen.say(f"Approved {remediation.id}, but it is held until a question about danger is answered: ", answer)
    elif app.is_attended(session):
        screen.say(f"Approved {remediation.id}. The server that started this session will apply it.")
    else:
        screen.say(f"Approved {remediation.id}. Nothing has run yet. To apply it: ", _resume(session))


def reject(name: str, reason: str) -> None:
    terminal = Terminal()
    warn_of_danger(reason)
    app = terminal.open_app()
    session, progress = app.records.remediation(name)
    app.decide(session, progress, approve=False, reason=reason)
    terminal.screen.say(f"Rejected {progress.remediation.id}.", *_how_it_goes_on(app, session))


def withdraw(name: str) -> None:
    terminal = Terminal()
    app = terminal.open_app()
    session, progress = app.records.remediation(name)
    app.withdraw(session, progress)
    terminal.screen.say(f"Withdrew {progress.remediation.id}. Nothing was changed.", *_how_it_goes_on(app, session))


def _how_it_goes_on(app: App, session: Session) -> list[Part]:
    if session.state.status == "completed" or app.is_attended(session):
        return []
    return [" To carry on: ", _resume(session)]


def _resume(session: Session) -> Part:
    return f"triage resume {session.id}", "bold"


def accept(key: str, host: str, reason: str, until: date | None) -> None:
    terminal = Terminal()
    known = terminal.open_app().accept(key, SshTarget.at(host).name, reason, until)
    terminal.screen.say(
        f"Accepted {key} on {known.host}{f' until {until}' if until else ''}. "
        f"It will still be listed, and will count again if it gets worse than {known.level}."
    )

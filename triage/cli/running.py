"""The commands that move a session forward: run, resume, fix, rollback and discard."""

from collections.abc import Callable
from pathlib import Path

import typer

from triage.app.driver import Driver
from triage.app.operations import App, safety_advice
from triage.app.report import Report
from triage.cli import answering, approval
from triage.cli.inputs import read_photo
from triage.cli.live import Live
from triage.cli.report_view import show_report
from triage.cli.screen import Screen, complain, print_json
from triage.cli.terminal import Terminal, is_yes
from triage.core.change import Status
from triage.core.errors import Conflict
from triage.core.models import Capability, Level, Target
from triage.core.session import Session
from triage.core.text import size_in_words

FAILED, WAITING, REACHED_FAIL_ON = 1, 3, 4


def run(
    target: Target,
    authorization: str | None,
    capability: str | None,
    dry_run: bool,
    symptom: str,
    brain: str | None,
    fail_on: str | None,
    as_json: bool,
) -> None:
    terminal = Terminal(as_json=as_json)
    app = terminal.open_app()
    granted = Capability(capability) if capability else None
    session = app.start(target, authorization, capability=granted, dry_run=dry_run, symptom=symptom, brain=brain)
    if app.settings.brain == "rules" and brain == "claude":
        why = ", because TRIAGE_BRAIN forbids any model call"
    else:
        why = ", as there are no credentials for Claude" if (brain or app.settings.brain) == "auto" else ""
    _introduce(terminal.screen, app, session, why)
    _attend(terminal, app, session, as_json, fail_on)


def resume(name: str, message: str, photo: Path | None, fail_on: str | None, as_json: bool) -> None:
    terminal = Terminal(as_json=as_json)
    dangerous = warn_of_danger(message)
    app = terminal.open_app()
    said, picture = app.typed(message), read_photo(photo) if photo else None
    session = app.records.session(name)
    try:
        _attend(terminal, app, session, as_json, fail_on, lambda it: it.reopen(said, app.operator, picture))
    except Conflict:
        state = session.state
        if not (said and (dangerous or state.danger_is_possible)):
            raise
        if not app.interject(session, said, app.operator):
            raise Conflict(
                "Another process is running this session. It has your words, and holds its changes."
            ) from None
        terminal.screen.say("Another process is running this session, and has your answer.")
        if as_json:
            print_json(app.report(session).model_dump(mode="json"))


def warn_of_danger(text: str) -> bool:
    for advice in (urgent := safety_advice(text)):
        Screen(stderr=True).say(("DANGER: ", "bold white on red"), advice)
    return bool(urgent)


def fix(name: str, authorization: str | None, dry_run: bool, as_json: bool) -> None:
    terminal = Terminal(as_json=as_json)
    app = terminal.open_app()
    session = app.start_fix(*app.records.remediation(name), authorization, dry_run=dry_run)
    _introduce(terminal.screen, app, session, "")
    _attend(terminal, app, session, as_json)


def rollback(name: str, as_json: bool) -> None:
    terminal = Terminal(as_json=as_json)
    app = terminal.open_app()
    session, progress = app.records.remediation(name)
    _attend(terminal, app, session, as_json, None, lambda it: it.propose_undo(progress.remediation.id), think=False)


def discard(name: str, as_json: bool) -> None:
    terminal = Terminal(as_json=as_json)
    app = terminal.open_app()
    session, progress = app.records.remediation(name)
    remediation_id = progress.remediation.id
    if progress.snapshots_taken:
        return _attend(
            terminal, app, session, as_json, None, lambda it: it.propose_discard(remediation_id), think=False
        )
    if terminal.attended and progress.protection:
        terminal.forget_typing()
        size, remediation = size_in_words(progress.protection.size), progress.remediation
        terminal.screen.say(
            f'The backup ({size}) is the only way to undo "{remediation.title}" on {remediation.target}.'
        )
        if not is_yes(terminal.screen.ask("Delete it for good? [y/N]")):
            terminal.screen.say("The backup is kept.")
            raise typer.Exit(FAILED)
    app.discard_backup(session, progress)
    terminal.screen.say(f"The backup of {remediation_id} is deleted, so that change can no longer be undone.")
    if as_json:
        print_json(app.report(session).model_dump(mode="json"))


def _introduce(screen: Screen, app: App, session: Session, why_rules: str) -> None:
    created = session.state.created
    mode = {"ADVISE_ONLY": "advice only", "EXECUTE_RO": "read-only"}.get(
        created.capability, "changes need your approval"
    )
    screen.say((f"Session {session.id} on {created.target.name}", "bold"), f" ({'dry run; ' * created.dry_run}{mode})")
    if created.brain == "claude":
        screen.say(f"Brain: Claude ({app.settings.model}). --brain rules keeps everything on this machine.")
    else:
        screen.say(f"Brain: rules{why_rules}.")


def _attend(
    terminal: Terminal,
    app: App,
    session: Session,
    as_json: bool,
    fail_on: str | None = None,
    first: Callable[[Driver], object] = lambda driver: None,
    *,
    think: bool = True,
) -> None:
    """Advances the session, asks whoever is there when it waits, and ends with the report."""
    session.observer = Live(terminal.screen, session)
    try:
        with app.drive(session) as driver:
            first(driver)
            waiting = session.state.unsettled
            undo = waiting if waiting and (waiting.after_the_end or not think) else None
            driver.advance(think=think, offer_undo=terminal.attended)
            while _got_an_answer(terminal, app, driver):
                driver.advance(think=think, offer_undo=terminal.attended)
    except KeyboardInterrupt:
        session, undo = Session(app.journal, session.id), None
        terminal.screen.say("\nInterrupted.")
    finally:
        terminal.screen.idle()

    report = app.report(session)
    if as_json:
        print_json(report.model_dump(mode="json"))
    elif (session.state.assessments or report.findings) and not (report.question and report.target == "relay"):
        show_report(Screen(), report)
    _say_what_is_next(terminal.screen, report)
    undo_failed = undo is not None and undo.status in (Status.FAILED, Status.OUTCOME_UNKNOWN, Status.EXPIRED)
    raise typer.Exit(FAILED if undo_failed else _exit_status(report, fail_on, session_matters=undo is None))


def _got_an_answer(terminal: Terminal, app: App, driver: Driver) -> bool:
    state = driver.session.state
    if state.status == "awaiting_approval" and state.unsettled:
        return approval.ask_for_decision(terminal, app, driver.session, state.unsettled)
    if state.status == "awaiting_answer" and terminal.attended:
        return answering.ask(terminal.screen, app, driver)
    return False


def _say_what_is_next(screen: Screen, report: Report) -> None:
    resume = f"triage resume {report.session_id}"
    if report.status == "awaiting_approval":
        waiting = next(it for it in report.remediations if it.status is Status.PENDING)
        flag = " --accept-no-rollback" if waiting.needs_confirmation else ""
        screen.say("\nWaiting for a decision. This change has not been made.")
        screen.say(f"triage approve {waiting.id}{flag}    (or: triage reject {waiting.id})\n{resume}", indent=2)
    elif report.status == "awaiting_answer":
        screen.say("\nWaiting for an answer:")
        screen.say((report.question or "", "bold"), f"\n{resume} --message 'your answer'", indent=2)
    elif report.status == "failed":
        # `resume` would use the same options, and before the sweep there is nothing to lose.
        again = f"carry on with `{resume}`" if report.overview else "run Triage again"
        complain(f"{report.summary} Then {again}.")
    elif report.status != "completed":
        screen.say(f"\nThe session is not finished. Carry on with `{resume}`.")


def _exit_status(report: Report, fail_on: str | None, *, session_matters: bool) -> int:
    if report.status.startswith("awaiting"):
        return WAITING
    if report.status == "failed" and session_matters:
        return FAILED
    if fail_on and report.outcome and report.outcome.rank >= Level(fail_on).rank:
        return REACHED_FAIL_ON
    return FAILED if report.status != "completed" and session_matters else 0

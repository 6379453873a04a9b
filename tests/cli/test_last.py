"""`last`, and an advice's id, wherever a remediation is named."""

import pytest

from tests.support.cli import at_terminal, finish, statuses, triage_cli
from tests.support.model import proposal
from tests.support.sessions import SHOP_CONF, driven
from triage.app import remediation_names as names
from triage.core import events as ev
from triage.core.change import Status
from triage.core.errors import Conflict, UsageError
from triage.core.models import Capability
from triage.remediation import queue

pytestmark = pytest.mark.usefixtures("short_sweep")
READ_ONLY = {"capability": Capability.EXECUTE_RO}


def take(app, name, dry_run=False):
    """As `triage fix` does. Returns the session, and the change that waits in it."""
    session = app.start_fix(*names.advice_to_take(app.records, name)[:2], None, dry_run=dry_run)
    with app.drive(session) as driver:
        driver.advance()
    return session, session.state.unsettled


def carry_out(app, session):
    app.decide(session, session.state.unsettled, approve=True, accept_no_rollback=True)
    with app.drive(session) as driver:
        driver.advance()


def test_fix_approve_and_undo_with_no_id_but_the_advices():
    advice = triage_cli("run", "--mock", "--capability", "EXECUTE_RO", "--json").json["remediations"][0]["id"]
    (change,) = triage_cli("fix", "last", "--json").json["remediations"]
    assert f"{advice} became {change['id']}" in triage_cli("approve", advice[:8]).stdout
    triage_cli("resume", "last")
    assert f"{advice} was applied as {change['id']}" in triage_cli("fix", "last").stderr
    assert statuses(triage_cli("rollback", advice, "--json", stdin="y\n").json) == ["rolled_back", "verified"]
    again = triage_cli("rollback", "last")
    assert (again.status, change["id"] in again.stderr, "already undone" in again.stderr) == (1, True, True)
    assert f"The backup of {change['id']} is deleted" in triage_cli("discard", "last").stdout


def test_fix_last_takes_what_was_just_rejected_and_not_older_advice():
    triage_cli("run", "--mock", "--capability", "EXECUTE_RO")
    ran = triage_cli("run", "--mock", "--scenario", "nginx-typo", stdin="n\n")
    (rejected,) = triage_cli("report", "last", "--json").json["remediations"]
    ending = " ".join(ran.stdout.partition("Outcome")[2].split())
    assert (ending.count(rejected["title"]), f"triage fix {rejected['id']}" in ending) == (1, True)
    assert f"Taking up the rejected change {rejected['id']}" in triage_cli("fix", "last").stdout


def test_last_never_slides_to_an_older_change():
    with driven(brain="external", driver="mcp") as older:
        records = older.app.records
        for look_up in (names.change_to_undo, names.advice_to_take, names.proposal_to_decide):
            with pytest.raises(UsageError, match="yet"):
                look_up(records, "last")
        older.driver.reopen("Go on")
        for step in (f"chmod 600 {SHOP_CONF}", "systemctl restart cron.service"):
            older.driver.call("propose_remediation", proposal(step))
            older.app.decide(older.session, older.state.unsettled, approve=True, accept_no_rollback=True)
            older.driver.advance(think=False)
    undoable, restart = older.state.remediations
    with driven(dry_run=True) as simulated:
        dry = simulated.decide().remediation.id
    with pytest.raises(Conflict, match=f"(?s){restart}.*cannot be undone: it has no backup"):
        names.change_to_undo(records, "last")
    assert names.change_to_undo(records, undoable).note == ""
    assert names.proposal_to_decide(records, "Last").progress.remediation.id == dry


def test_fix_last_goes_from_the_worst_finding_to_the_least():
    with driven(brain="external", driver="mcp", **READ_ONLY) as adviser:
        adviser.driver.reopen("Go on")
        worst = next(key for key in adviser.state.findings if "nginx" in key)
        adviser.driver.call("propose_remediation", proposal("touch /tmp/x", verify="test -e /tmp/x", fixes=[]))
        adviser.driver.call("propose_remediation", proposal("touch /tmp/y", verify="test -e /tmp/y", fixes=[worst]))
    app, (lesser, greater) = adviser.app, adviser.state.remediations
    first = names.advice_to_take(app.records, "last")
    assert (first.progress.remediation.id, f"(triage fix {lesser})" in first.note) == (greater, True)
    session, change = take(app, "last")
    carry_out(app, session)
    assert names.advice_to_take(app.records, "last").progress.remediation.id == lesser
    take(app, greater, dry_run=True)
    assert names.change_that_ran(app.records, greater).progress.remediation.id == change.remediation.id


def test_an_id_leads_through_an_amendment_but_does_not_approve_it():
    with driven(**READ_ONLY) as adviser:
        app, (advice,) = adviser.app, adviser.state.remediations
    session, shown = take(app, advice)
    amended = shown.remediation.model_copy(update={"id": "abcdef012345", "amends": shown.remediation.id})
    session.record(ev.RemediationSettled(remediation_id=shown.remediation.id, status=Status.EXPIRED, detail=""))
    queue.submit(session, amended)
    for name in (advice, shown.remediation.id):
        with pytest.raises(Conflict, match=f"{name} was amended.*triage approve {amended.id}"):
            names.proposal_to_decide(app.records, name, approving=True)
        assert names.proposal_to_decide(app.records, name).progress.remediation.id == amended.id
        assert names.change_that_ran(app.records, name).note.startswith(f"{name} was amended, and became {amended.id}")
    assert names.proposal_to_decide(app.records, amended.id, approving=True).note == ""


@pytest.mark.exhaustive
def test_approve_last_asks_at_a_terminal_when_several_wait():
    for _ in range(2):
        triage_cli("run", "--mock")
    for answer, status, after in (("", 1, "pending"), ("y", 0, "approved")):
        terminal = at_terminal("approve", "last")
        terminal.expect_exact("Approve this one? [y/N]")
        terminal.sendline(answer)
        assert (finish(terminal)[0], statuses(triage_cli("report", "last", "--json").json)) == (status, [after])

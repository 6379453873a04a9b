"""A follow-up question to a session that has no model."""

import pytest

from tests.support.cli import events_of, triage_cli

pytestmark = pytest.mark.usefixtures("short_sweep")

NO_MODEL = "There is no model in this session"


def test_it_says_so_first_and_leaves_the_session_as_it_was():
    before = triage_cli("run", "--mock", "--scenario", "healthy", "--json").json
    assert NO_MODEL in triage_cli("resume", "last", "--message", "Why is it slow?").stdout.splitlines()[0]
    after = triage_cli("resume", "last", "--message", "And now?", "--json").json
    assert after["reply"].startswith(NO_MODEL)
    kept = ("summary", "status", "ended_at", "outcome")
    assert [after[field] for field in kept] == [before[field] for field in kept]
    assert [event["payload"]["text"] for event in events_of() if event["kind"] == "said"][-1] == "And now?"


@pytest.mark.exhaustive
def test_a_session_that_waits_says_so_too_and_its_summary_is_the_rules_own():
    waiting = triage_cli("run", "--mock", "--scenario", "nginx-typo", "--json").json
    triage_cli("reject", waiting["remediations"][0]["id"])
    after = triage_cli("resume", "last", "--message", "Why?", "--json").json
    assert (after["reply"].startswith(NO_MODEL), after["summary"].startswith("The rules found")) == (True, True)


def test_a_report_of_danger_is_still_heard():
    triage_cli("run", "--mock", "--scenario", "healthy")
    after = triage_cli("resume", "last", "--message", "Smoke is coming out of the server", "--json").json
    assert (after["outcome"], after["reply"]) == ("emergency", "")

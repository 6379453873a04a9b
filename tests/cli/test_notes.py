"""`triage note`."""

import pytest

from tests.support.cli import events_of, triage_cli

pytestmark = pytest.mark.usefixtures("short_sweep")


def test_a_note_is_journaled_without_its_secret_and_leaves_the_session_as_it_was():
    before = triage_cli("run", "--mock", "--scenario", "healthy", "--json").json
    assert triage_cli("note", "last", "Told the shop team;", "password=Xk29dPq77").status == 0
    assert events_of()[-1]["payload"]["text"] == "Told the shop team; password=[REDACTED]"
    after = triage_cli("report", "last", "--json").json
    assert [after[field] for field in ("status", "outcome", "summary")] == ["completed", "self_care", before["summary"]]
    assert triage_cli("note", "last", " ").status == 2

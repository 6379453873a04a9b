"""The sweep's reads are stored deflated, and nothing else can tell."""

import string

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.journal import Database, finished, opened_app
from tests.support.postgres import SQLITE_FIRST
from triage.app import audit
from triage.core import events as ev
from triage.core.journal import chain
from triage.core.journal.packing import as_stored, as_text


@SQLITE_FIRST
def test_only_the_sweeps_longer_reads_are_packed_and_they_read_as_before():
    output = "the same line again\n" * 1000
    with opened_app() as app:
        session = finished(app, output=output)
        session.record(
            ev.Read(command="true", source="sweep:0"),
            ev.Read(command="dmesg", source="brain", stdout=output + '"source":"sweep:0"'),
        )
        packed, short, asked = (
            body for (body,) in Database(app).execute("SELECT body FROM events WHERE kind = 'read' ORDER BY seq")
        )
        assert (len(packed) < 400, short[0], asked[0]) == (True, "{", "{")
        assert app.records.session(session.id).state.reads[2].stdout == output
        assert [link.seq for link in app.journal.mentioning("read", "same line", 10)] == [5, 2]


@pytest.mark.parametrize("new_database", ["sqlite"], indirect=True)
def test_any_text_comes_back_and_any_changed_byte_is_noticed():
    @settings(max_examples=50)
    @given(st.text(string.printable + "\0\u202eé😀"), st.integers(0), st.integers(1, 255))
    def check(text, place, bits):
        (link,) = chain.extend("a", chain.EMPTY, [ev.Read(command="x" * 100, source="sweep:1", stdout=text)])
        for is_sqlite in (True, False):
            stored = as_stored(link.body, is_sqlite)
            assert (len(stored) < len(link.body.encode()), as_text(stored, is_sqlite)) == (True, link.body)
        changed = bytearray(as_stored(link.body, is_sqlite=True))
        changed[place % len(changed)] ^= bits
        assert as_text(bytes(changed), is_sqlite=True) == ""

    check()


@SQLITE_FIRST
@pytest.mark.parametrize(
    "change",
    [
        "body = replace(body, 'A', 'B') || ' '",
        "body = substr(body, 1, 50)",
        "body = ''",
        "hash = CAST(x'ff00' AS TEXT)",
        "kind = x'ff'",
        "session_id = x'2f00ff'",
    ],
)
def test_verify_names_a_packed_event_that_was_changed(change):
    with opened_app() as app:
        session, database = finished(app), Database(app)
        if "x'" in change and not database.is_sqlite:
            pytest.skip("PostgreSQL's column types forbid it")
        database.tamper(f"UPDATE events SET {change} WHERE seq = 2")
        assert any(f"Session {session.id}, event 2" in fault for fault in audit.verify(app.journal).faults)

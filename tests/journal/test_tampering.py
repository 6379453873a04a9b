"""What someone with access to the database, but not to the signing key, could try."""

import hashlib
import json

import pytest

from tests.support.cli import triage_cli
from tests.support.journal import Database
from triage.app.operations import App
from triage.app.settings import load_settings
from triage.core.errors import JournalError

pytestmark = pytest.mark.usefixtures("short_sweep")


@pytest.fixture
def guarded(home):
    """Of a session that is waiting for approval."""
    triage_cli("run", "--mock")
    return Database(App(load_settings()))


@pytest.fixture
def database(guarded):
    """With the append-only triggers removed."""
    guarded.drop_triggers()
    return guarded


def test_the_database_refuses_changes(guarded):
    wipe = "REPLACE INTO events SELECT * FROM events" if guarded.is_sqlite else "TRUNCATE events"
    for statement in ("UPDATE events SET body = ''", "DELETE FROM events", wipe):
        with pytest.raises(JournalError, match="append-only"):
            guarded.execute(statement)


def rewrite_chain(database):
    previous = "0" * 64
    (session_id,) = database.journal.session_ids()
    for _, seq, _, body, _ in database.journal.page(session_id, 0, 1000):  # as text, also where it is stored packed
        body = body.replace("FAILED!", "PASSED")[:-66] + previous + '"}'
        previous = hashlib.sha256(body.encode()).hexdigest()
        database.execute(
            "UPDATE events SET body = :body, hash = :hash WHERE seq = :seq", body=body, hash=previous, seq=seq
        )


@pytest.mark.parametrize(
    ("statements", "words"),
    [
        ("UPDATE events SET body = replace(body, 'web1', 'web2') WHERE seq = 2", "event 2: its content was changed"),
        ("UPDATE events SET body = x'ff' WHERE seq = 3", "event 3: its content was changed"),
        ("UPDATE events SET kind = 'notice' WHERE seq = 4", "event 4: it was moved or relabelled"),
        ("DELETE FROM events WHERE seq = 5", "event 5: it is missing"),
        ("DELETE FROM events WHERE seq = 1", "event 1: it is missing"),
        (
            "UPDATE events SET seq = 999 WHERE seq = 6; UPDATE events SET seq = 6 WHERE seq = 7;"
            "UPDATE events SET seq = 7 WHERE seq = 999",
            "event 6: it was moved",
        ),
        ("INSERT INTO events SELECT 0, session_id, 0, kind, body, hash, once FROM events LIMIT 1", "event 0 stands"),
        ("UPDATE events SET seq = 'x' WHERE seq = 3", "no proper number"),
        ("DELETE FROM events WHERE seq > 8", "event 9: the tail was cut"),
        ("DELETE FROM events", "event 1: the whole session was removed"),
    ],
)
def test_verify_names_the_first_bad_event(database, statements, words):
    if "x'" in statements and not database.is_sqlite:
        pytest.skip("PostgreSQL's column types forbid it")
    database.execute(statements)
    verified = triage_cli("journal", "verify")
    assert (verified.status, words in verified.stderr) == (1, True)


def test_a_rewritten_chain_is_caught_and_nothing_runs_on_its_word(database):
    waiting = triage_cli("report", "last", "--json").json["remediations"][0]["id"]
    rewrite_chain(database)
    for command in (["journal", "verify"], ["approve", waiting], ["resume", "last"], ["report", "last"]):
        refused = triage_cli(*command)
        assert (refused.status, "the chain was rewritten" in refused.stderr) == (1, True)


def test_a_damaged_session_hides_no_other(database):
    database.execute("UPDATE events SET body = 'oops' WHERE seq < 3 OR kind = 'remediation_proposed'")
    healthy = triage_cli("run", "--mock", "--json", stdin="y\n").json
    assert [it["status"] for it in triage_cli("sessions", "--json").json] == ["completed", "failed"]
    assert healthy["remediations"][0]["id"] in triage_cli("backups").stdout


def test_a_lost_public_key_is_derived_again(database, home):
    (home / "keys/journal.pub").unlink()
    triage_cli("run", "--mock")
    assert "2 sessions" in triage_cli("journal", "verify").stdout


def test_a_removed_head_is_caught(database, home):
    next(home.glob("heads/*")).unlink()
    assert "no signed head covers it" in triage_cli("journal", "verify").stderr


def test_a_removed_database_is_caught(database, home):
    database.execute("DELETE FROM events")
    for path in home.glob("journal.db*"):
        path.unlink()
    assert "the whole session was removed" in triage_cli("journal", "verify").stderr


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    """An export's lines, and a way to verify them on a machine that has only the public key."""
    triage_cli("run", "--mock", "--dry-run")
    lines = triage_cli("journal", "export", "last").stdout.splitlines()
    (tmp_path / "key").write_text(triage_cli("journal", "key").stdout)
    monkeypatch.setenv("TRIAGE_HOME", str(tmp_path / "another"))
    monkeypatch.delenv("TRIAGE_DATABASE_URL", raising=False)

    def verify(text):
        (tmp_path / "export").write_bytes(text.encode())
        return triage_cli("journal", "verify", "--file", tmp_path / "export", "--public-key", tmp_path / "key")

    return lines, verify


def test_an_export_is_readable_and_verifies_elsewhere_however_it_was_saved(elsewhere):
    lines, verify = elsewhere
    assert any("FAILED!" in json.loads(line)["payload"].get("stdout", "") for line in lines)
    assert verify("\n".join(lines)).status == 0
    assert verify("\ufeff" + "\r\n\r\n".join(lines) + "\r\n").status == 0


def test_a_changed_export_does_not(elsewhere, tmp_path):
    lines, verify = elsewhere
    for changed, words in (
        (lines[:-1], "the tail was cut"),
        (lines[1:], "event 1: it is missing"),
        ([line.replace("web1", "web2") for line in lines], "event 2: its content was changed"),
        ([json.dumps(json.loads(line)) for line in lines], "Line 1"),
        ([], "holds no events"),
    ):
        refused = verify("\n".join(changed))
        assert (refused.status, words in refused.stderr) == (1, True)
    triage_cli("run", "--mock")
    (tmp_path / "key").write_text(triage_cli("journal", "key").stdout)
    assert "another key" in verify("\n".join(lines)).stderr


def test_a_mirror_that_fell_behind_or_was_torn_catches_up(tmp_path, monkeypatch):
    mirror = tmp_path / "later/mirror.jsonl"
    monkeypatch.setenv("TRIAGE_JOURNAL_MIRROR", str(mirror))
    ran = triage_cli("run", "--mock", "--dry-run")
    assert (ran.status, ran.stderr.count("is behind")) == (0, 1)
    mirror.parent.mkdir()
    triage_cli("run", "--mock")
    whole = mirror.read_bytes()
    mirror.write_bytes(whole[: len(whole) // 3])
    assert "2 sessions" in triage_cli("journal", "verify", "--file", mirror).stdout
    assert mirror.read_bytes() == whole
    first = whole[:28]
    (tmp_path / "cut").write_bytes(b"".join(it for it in whole.splitlines(True) if not it.startswith(first)))
    assert "whole session was removed" in triage_cli("journal", "verify", "--file", tmp_path / "cut").stderr

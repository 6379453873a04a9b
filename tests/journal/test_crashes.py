"""A write happens at most once, whatever dies and whoever competes."""

import itertools
import os
import signal
import sys
from contextlib import ExitStack
from subprocess import DEVNULL, Popen

import pytest

from tests.support.cli import on, statuses, triage_cli
from tests.support.commit import TURN
from tests.support.lab import run
from tests.support.model import calls, finding, propose, read, says
from tests.support.postgres import SQLITE_FIRST
from tests.support.sessions import RESTART, mend_nginx
from triage.core.journal.heads import HeadFile
from triage.core.journal.store import Journal
from triage.transports.mock import MockTransport

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("short_sweep")]
COUNT = "echo once >> /root/count"


def die_after(owner, method, number):
    """Of the many appends that hold nothing but reads, only every fifth counts."""
    rounds_of_reads = itertools.count()
    original, counter = getattr(owner, method), itertools.count(1)

    def dying(*arguments, **options):
        result = original(*arguments, **options)
        only_reads = method == "append" and all(event.kind == "read" for event in arguments[-1])
        if not (only_reads and next(rounds_of_reads) % 5) and next(counter) == number:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    setattr(owner, method, dying)


def log_writes(path):
    original = MockTransport.run_write

    def logged(self, operation, *rest):
        with path.open("a") as log:
            print(getattr(operation, "command", "edit"), file=log)
        return original(self, operation, *rest)

    MockTransport.run_write = logged


@pytest.mark.parametrize(
    ("new_database", "owner", "method"),
    [
        ("sqlite", Journal, "append"),
        ("sqlite", MockTransport, "run_write"),
        ("postgres", MockTransport, "run_write"),
        pytest.param("postgres", Journal, "append", marks=pytest.mark.exhaustive),
        pytest.param("sqlite", HeadFile, "write", marks=pytest.mark.exhaustive),
        pytest.param("postgres", HeadFile, "write", marks=pytest.mark.exhaustive),
    ],
    indirect=["new_database"],
)
def test_killed_at_every_point_of_a_session_and_resumed(model, tmp_path, monkeypatch, new_database, owner, method):
    model.play(
        calls(read("nginx -t"), read("rm /etc/hosts")),
        calls(finding("nginx -t", "unknown directive"), mend_nginx(), read("uptime")),
        says("Done."),
    )
    for number in range(1 + TURN, 150, 3) if os.environ.get("CI") and method == "append" else range(1, 150):
        monkeypatch.setenv("TRIAGE_HOME", str(tmp_path / str(number)))
        new_database()
        log = tmp_path / f"{number}.log"
        log.touch()

        def doomed(log=log, number=number):
            log_writes(log)
            die_after(owner, method, number)

        if triage_cli("run", "--mock", stdin="y\n", before=doomed).status == 0:
            break
        assert triage_cli("journal", "verify").status == 0
        if not triage_cli("sessions", "--json").json:
            continue
        report = triage_cli("resume", "last", "--json", stdin="y\n", before=lambda log=log: log_writes(log)).json
        writes = log.read_text().splitlines()
        assert writes == ["edit", RESTART][: len(writes)]
        assert (report["status"], report["summary"], model.rejected) == ("completed", "Done.", [])
        assert statuses(report) in (["failed"], ["outcome_unknown"]) or writes == ["edit", RESTART]
        assert len(report["findings"]) == 3
        assert triage_cli("journal", "verify").status == 0
    assert (2 if method == "run_write" else 25) < number < 149


def approved(lab, model, *steps, options=()):
    model.play(calls(propose(*steps)))
    waiting = triage_cli("run", *on(lab), *options, "--json").json["remediations"][0]["id"]
    assert triage_cli("approve", waiting, "--accept-no-rollback").status == 0


def test_of_several_processes_that_resume_one_executes(lab, model, monkeypatch):
    approved(lab, model, COUNT)
    monkeypatch.setenv("TRIAGE_BRAIN", "rules")
    racers = [Popen([sys.executable, "-m", "triage", "resume", "last"], stdin=DEVNULL) for _ in range(4)]
    assert min(racer.wait() for racer in racers) == 0
    assert lab.sh("cat /root/count") == "once\n"
    assert statuses(triage_cli("report", "last", "--json").json) == ["verified"]


@SQLITE_FIRST
def test_a_link_that_drops_in_mid_write_keeps_the_output_and_is_never_resent(lab, model):
    # A step that named sshd would be guarded, and so reverted.
    cut = "echo halfway; sleep 1; pkill -KILL -f '^s.hd: root'; sleep 1; echo whole > /root/end"
    approved(lab, model, f"{COUNT}; {cut}", "touch /root/later")
    (result,) = triage_cli("resume", "last", "--json").json["remediations"]
    assert (result["status"], "halfway" in result["detail"]) == ("outcome_unknown", True)
    triage_cli("resume", "last", "--message", "Go on.")
    lab.wait_until("test -e /root/end")
    assert (lab.sh("cat /root/count"), lab.holds("test -e /root/later")) == ("once\n", False)


@pytest.mark.parametrize("options", [[], ["--user", "ops", "--sudo"]])
@SQLITE_FIRST
def test_a_write_that_overruns_is_left_to_finish(lab, model, monkeypatch, options):
    lab.sh("printf 'Defaults requiretty\\nops ALL=(ALL) NOPASSWD: ALL\\n' > /etc/sudoers.d/ops")
    monkeypatch.setenv("TRIAGE_WRITE_TIMEOUT", "0.5")
    approved(lab, model, f"sleep 2; echo talk; {COUNT}", options=options)
    assert statuses(triage_cli("resume", "last", "--json").json) == ["outcome_unknown"]
    lab.wait_until("test -e /root/count")


def test_a_full_disk_on_the_operators_side_stops_before_any_write(lab, model, tmp_path, monkeypatch):
    if "TRIAGE_DATABASE_URL" in os.environ:
        pytest.skip("with PostgreSQL, the journal is not on that disk")
    with ExitStack() as cleanup:
        run("mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", tmp_path)
        cleanup.callback(run, "umount", "--lazy", tmp_path)
        monkeypatch.setenv("TRIAGE_HOME", str(tmp_path / "home"))
        approved(lab, model, COUNT)
        with pytest.raises(OSError, match="No space"):
            (tmp_path / "filler").write_bytes(bytes(2**22))
        stopped = triage_cli("resume", "last")
        assert (stopped.status, "Free some space" in stopped.stderr, lab.holds("ls /root/count")) == (1, True, False)
        (tmp_path / "filler").unlink()
        assert triage_cli("journal", "verify").status == 0
        assert statuses(triage_cli("resume", "last", "--json").json) == ["verified"]

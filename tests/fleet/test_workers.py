"""Several services and workers on PostgreSQL."""

import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.cli import statuses, triage_cli
from tests.support.model import calls, propose
from tests.support.server import Caller, Server

pytestmark = pytest.mark.slow


def test_one_command_moves_a_journal_and_all_goes_on(postgres, monkeypatch, tmp_path):
    change = triage_cli("run", "--mock", "--json", stdin="y\n").json["remediations"][0]
    triage_cli("token", "create", "kept", "--role", "viewer")
    exported = triage_cli("journal", "export", "last").stdout
    assert triage_cli("journal", "migrate").status == 2
    monkeypatch.setenv("TRIAGE_DATABASE_URL", postgres.new_database())
    assert "Moved 1 session" in triage_cli("journal", "migrate").stdout
    assert (triage_cli("journal", "verify").status, triage_cli("journal", "export", "last").stdout) == (0, exported)
    assert "kept" in triage_cli("token", "list").stdout
    assert statuses(triage_cli("rollback", change["id"], "--json", stdin="y\n").json) == ["rolled_back", "verified"]
    monkeypatch.setenv("TRIAGE_HOME", str(tmp_path))
    assert "the same TRIAGE_HOME" in triage_cli("sessions").stderr


@pytest.mark.parametrize(
    "url", ["postgresql://u:S3cr3t@127.0.0.1:9/db", "mysql://u:S3cr3t@h/d", "postgresql://u:S3cr3t%@h"]
)
def test_a_wrong_address_is_explained_without_its_password(monkeypatch, url):
    monkeypatch.setenv("TRIAGE_DATABASE_URL", url)
    refused = triage_cli("worker")
    assert ("TRIAGE_DATABASE_URL" in refused.stderr, "S3cr3t" in refused.text) == (True, False)


def holder_of(lease, workers):
    return next(it for it in workers if lease in map(Path.resolve, Path(f"/proc/{it.pid}/fd").iterdir()))


@pytest.mark.sampled
def test_a_killed_worker_and_a_restarted_database_repeat_no_write_and_lose_no_event(
    lab, model, postgres, home, tmp_path, monkeypatch
):
    monkeypatch.setenv("TRIAGE_DATABASE_URL", postgres.new_database())
    (tmp_path / "hosts").write_text(f"lab ansible_ssh_common_args='-F {lab.ssh_config}' triage_capability=EXECUTE_RW")
    monkeypatch.setenv("TRIAGE_INVENTORY", str(tmp_path / "hosts"))
    model.play(calls(propose("echo once >> /srv/count.log; sleep 3")))
    with ExitStack() as running:
        workers = [
            running.enter_context(subprocess.Popen([sys.executable, "-m", "triage", "worker"])) for _ in range(3)
        ]
        for worker in workers:
            running.callback(worker.kill)
        one = running.enter_context(Server()).caller()
        other = Caller(running.enter_context(Server()).url, one.token)

        def write_begins(number):
            path = one.start("lab", capability="EXECUTE_RW")
            assert other.decide(path, other.pending(path), accept_no_rollback=True).status_code == 200
            lab.wait_until(f"test $(wc -l < /srv/count.log) = {number}")
            return path

        killed = write_begins(1)
        holder_of(home / "leases" / killed.rpartition("/")[2], workers).kill()
        assert statuses(one.wait(killed, "completed")) == ["outcome_unknown"]

        restarted = write_begins(2)
        postgres.control("restart")
        report = other.wait(restarted, "completed")
        assert (statuses(report), lab.sh("cat /srv/count.log")) == (["verified"], "once\n" * 2)

        other.decide(restarted, one.post(f"{restarted}/remediations/{report['remediations'][0]['id']}/rollback").json())
        assert statuses(one.wait(restarted, "completed")) == ["rolled_back", "verified"]
        for path in (killed, restarted):
            lines = one.get(f"{path}/journal").text.count("\n")
            assert [it["seq"] for it in other.events(path)] == list(range(1, lines + 1))
        for worker in workers:
            worker.terminate()
        assert sorted(worker.wait(30) for worker in workers) == [-9, 0, 0]
    assert triage_cli("journal", "verify").status == 0

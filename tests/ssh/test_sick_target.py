"""Triage must not depend on the target's health, nor make it worse."""

import threading

import pytest

from tests.ssh.conftest import with_both
from tests.support.cli import on, triage_cli
from tests.support.model import calls, read, says
from tests.support.relay import Relay
from triage.core.errors import TargetError
from triage.core.transport import OUTPUT_CAP
from triage.transports.base import transport

pytestmark = [pytest.mark.slow, pytest.mark.sampled]
# What a login itself writes: logs, and systemd's and PAM's notes.
LISTING = "find / /tmp -xdev ! -path '/var/log/*' ! -type d -printf '%p %s %T@ %m %U\\n' | sort"


def test_diagnosis_writes_nothing(lab):
    before = lab.sh(LISTING)
    assert triage_cli("run", *on(lab)).status == 0
    assert set(lab.sh(LISTING).splitlines()) ^ set(before.splitlines()) == set()


def test_a_full_or_read_only_disk_changes_nothing(lab):
    def checked():
        report = triage_cli("run", *on(lab, writing=False), "--json").json
        return report["status"], report["not_checked"], report["overview"].keys()

    healthy = checked()
    lab.sh("for d in /tmp /var/tmp; do mount -t tmpfs -o size=64k full $d; ! yes > $d/f; done")
    lab.sh("mount --bind -o ro /root /root")
    assert checked() == healthy


def test_reads_run_at_low_priority(client):
    client.connect()
    assert [it.stdout for it in client.read("nice", "ionice")] == ["10\n", "best-effort: prio 7\n"]


@with_both
def test_a_deadline_kills_all_of_a_read_and_the_rest_go_on(client):
    client.connect()
    stubborn = "echo early; timeout 99 sh -c 'trap \"\" TERM; sleep 77' | cat"
    first, late, last = client.read("echo first", stubborn, "echo last", timeout=1)
    assert (first.stdout, late.stdout, late.timed_out, last.stdout) == ("first\n", "early\n", True, "last\n")
    client.lab.wait_until("! pgrep -f '^sleep 77'", seconds=5)


@with_both
def test_a_disconnect_leaves_no_process_behind_under_sudo(client):
    client.lab.sh("echo 'ops ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/ops")
    with Relay() as relay:
        client.connect(f"ops@lab:{relay.port}", sudo=True)
        threading.Thread(target=lambda: (client.lab.wait_until("pgrep -f '^sleep 77'"), relay.drop())).start()
        with pytest.raises(TargetError, match="was lost"):
            client.read("timeout 99 sleep 77 | cat")
    client.lab.wait_until("! pgrep -f '^sleep |^sudo|^triage-watcher'", seconds=5)


def test_endless_and_binary_output_is_bounded(client):
    client.connect()
    endless, binary = client.read("yes", "head -c 9M /dev/urandom; head -c 9M /dev/urandom 2>&1", timeout=2)
    assert (endless.timed_out, endless.cut, binary.cut) == (True, True, True)
    assert max(len(endless.stdout), len(binary.stdout)) < OUTPUT_CAP + 100


@with_both
def test_both_streams_at_once_never_stall_a_read(client):
    client.connect()
    for _ in range(100):
        assert [it.seconds < 20 for it in client.read("ls / /nothing", "ls /nothing /")] == [True, True]


def test_a_frozen_peer_ends_with_the_findings_so_far_and_resumes(lab, model, monkeypatch):
    monkeypatch.setenv("TRIAGE_COMMAND_TIMEOUT", "5")
    monkeypatch.setattr(transport, "PATIENCE", 3)
    lab.sh("systemd-run -q --wait --unit=broken false || true")
    model.play(calls(read("uptime")), says("Done."))
    with Relay() as relay, monkeypatch.context() as frozen:
        answer = model.answer
        frozen.setattr(model, "answer", lambda request: (relay.flowing.clear(), answer(request))[1])
        stopped = triage_cli("run", *on(lab), "--port", relay.port, "--json")
        frozen.undo()
        assert (stopped.status, stopped.json["ending"], len(stopped.json["findings"])) == (1, "target_lost", 1)
        assert "stopped answering" in stopped.stderr
        relay.flowing.set()
        assert triage_cli("resume", "last", "--json").json["summary"] == "Done."

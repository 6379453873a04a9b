"""A person's actions on a lab machine over SSH, with PostgreSQL and a worker."""

import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.api.test_actions import act, amend, path_of, with_a_restart
from tests.api.test_questions import answered, ask
from tests.support.cli import statuses, triage_cli
from tests.support.model import calls, propose, read, says
from tests.support.server import Server

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]


def test_a_fleets_advice_a_terminals_change_and_a_question(lab, model, postgres, tmp_path, monkeypatch):
    lab.sh("sed -i 's/worker_connections/worker_conections/' /etc/nginx/nginx.conf; ! systemctl restart nginx")
    (tmp_path / "hosts").write_text(f"lab ansible_ssh_common_args='-F {lab.ssh_config}' triage_capability=EXECUTE_RW")
    monkeypatch.setenv("TRIAGE_DATABASE_URL", postgres.new_database())
    monkeypatch.setenv("TRIAGE_INVENTORY", str(tmp_path / "hosts"))
    monkeypatch.setenv("TRIAGE_TWO_PERSON", "true")

    def fleet(*options):
        (report,) = triage_cli("fleet", "--authorization", "The lab", "--json", *options).json["sessions"]
        return f"/sessions/{report['session_id']}", report["remediations"][0]

    with ExitStack() as running:
        running.callback(running.enter_context(subprocess.Popen([sys.executable, "-m", "triage", "worker"])).kill)
        server = running.enter_context(Server())
        operator, approver = server.caller("operator"), server.caller()

        path = path_of(act(operator, *fleet("--brain", "rules"), "fix"))
        change = operator.pending(path)
        approver.decide(path, amend(operator, path, change, steps=with_a_restart(change)).json()).raise_for_status()
        assert statuses(operator.wait(path, "completed")) == ["expired", "verified"]
        assert lab.holds("curl -f http://127.0.0.1/")

        model.play(calls(propose("touch /srv/flag")), calls(read("ls /srv")), says("It only makes a file."))
        path, change = fleet("--brain", "claude", "--capability", "EXECUTE_RW")
        operator.post(f"{path}/resume").raise_for_status()
        ask(operator, path, "What does it do?")
        assert answered(operator, path)["reply"] == "It only makes a file."
        approver.decide(path, change).raise_for_status()
        operator.wait(path, "completed")
        assert lab.holds("test -e /srv/flag")
        approver.decide(path, act(operator, path, change, "rollback").json()).raise_for_status()
        assert statuses(operator.wait(path, "completed")) == ["rolled_back", "verified"]
        assert not lab.holds("test -e /srv/flag")
    assert triage_cli("journal", "verify").status == 0

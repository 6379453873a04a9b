"""The service with a real Alertmanager, a lab machine and a fuzzer."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest

from tests.support.cli import statuses
from tests.support.model import calls, propose
from tests.support.server import Server, eventually

pytestmark = pytest.mark.slow
ALERTMANAGER = shutil.which("prometheus-alertmanager")


def inventory_of(lab, *names):
    variables = f"ansible_host=lab ansible_ssh_common_args='-F {lab.ssh_config}' triage_capability=EXECUTE_RW"
    return "".join(f"{name} {variables}\n" for name in names)


@pytest.mark.skipif(not ALERTMANAGER, reason="it needs prometheus-alertmanager")
def test_from_an_alert_to_a_repaired_machine(lab, tmp_path):
    lab.sh("sed -i 's/worker_connections/worker_conections/' /etc/nginx/nginx.conf; ! systemctl restart nginx")
    (tmp_path / "hosts").write_text(inventory_of(lab, "web1"))
    with Server("--inventory", tmp_path / "hosts") as server, ExitStack() as cleanup:
        token, approver = server.caller("operator", "alertmanager").token, server.caller()
        hook = {"url": f"{server.url}/alerts", "http_config": {"authorization": {"credentials": token}}}
        routing = {
            "route": {"receiver": "t", "group_wait": "0s"},
            "receivers": [{"name": "t", "webhook_configs": [hook]}],
        }
        (tmp_path / "alertmanager.yml").write_text(json.dumps(routing))
        options = ["--config.file=alertmanager.yml", "--storage.path=.", "--cluster.listen-address="]
        manager = cleanup.enter_context(
            subprocess.Popen([ALERTMANAGER, *options, "--web.listen-address=127.0.0.1:9093"], cwd=tmp_path)
        )
        cleanup.callback(manager.kill)
        alert = {"labels": {"alertname": "SiteDown", "instance": "web1:9100"}}
        eventually(lambda: httpx.post("http://127.0.0.1:9093/api/v2/alerts", json=[alert]).is_success)

        (started,) = eventually(lambda: approver.get("/sessions").json())
        path = f"/sessions/{started['session_id']}"
        approver.decide(path, approver.pending(path))
        report = approver.wait(path, "completed")
    assert (report["started_by"], "SiteDown" in report["symptom"], statuses(report)) == (
        "alertmanager",
        True,
        ["verified"],
    )
    assert lab.holds("curl -f http://127.0.0.1/")


def test_two_sessions_never_apply_to_one_host_at_once(lab, model, serve):
    model.play(calls(propose("echo in >> /srv/turns.log; sleep 1; echo out >> /srv/turns.log")))
    caller = serve(inventory_of(lab, "one-name", "another-name")).caller()
    paths = [caller.start(name, capability="EXECUTE_RW") for name in ("one-name", "another-name")]
    for path, shown in [(path, caller.pending(path)) for path in paths]:
        caller.decide(path, shown, accept_no_rollback=True)
    assert [statuses(caller.wait(path, "completed")) for path in paths] == [["verified"]] * 2
    assert lab.sh("cat /srv/turns.log").split() == ["in", "out"] * 2


@pytest.mark.parametrize("ids", ["real", pytest.param("random", marks=pytest.mark.exhaustive)])
@pytest.mark.sampled
def test_schemathesis_finds_no_server_error(serve, tmp_path, ids):
    server = serve()
    caller = server.caller()
    path = caller.start()
    caller.decide(path, shown := caller.pending(path))
    known = f"[parameters]\nid = '{caller.wait(path, 'completed')['session_id']}'\nrid = '{shown['id']}'\n"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json", "--seed", "1"]
    options = ["--checks", "not_a_server_error", "--max-examples", "6", "-H", f"Authorization: Bearer {caller.token}"]
    (tmp_path / "schemathesis.toml").write_text(known if ids == "real" else "")
    # A stream stays open for as long as its session waits, which the fuzzer takes for a hang.
    ran = subprocess.run([*command, *options, "--exclude-path-regex", "events$"], cwd=tmp_path, check=False)
    assert ran.returncode == 0

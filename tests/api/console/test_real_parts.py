"""The console as a team deploys it, and in a second browser."""

import subprocess
import sys
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from tests.support import firefox
from tests.support.browser import press, sign_in
from tests.support.server import Server

pytestmark = pytest.mark.slow
SITE = "/etc/nginx/nginx.conf"
# A second nginx, apart from the one that is to be repaired. It serves the console below a path.
PROXY = """
cd /srv
openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=triage -keyout proxy.key -out proxy.crt
cat > proxy.conf <<END
pid /run/proxy.pid; error_log /dev/null; events {}
http { server {
    listen 127.0.0.1:8443 ssl; access_log off; ssl_certificate /srv/proxy.crt; ssl_certificate_key /srv/proxy.key;
    location /triage/ { proxy_pass %s/; }
} }
END
cp /usr/sbin/nginx /usr/local/sbin/proxy
systemd-run --unit proxy --service-type forking /usr/local/sbin/proxy -c /srv/proxy.conf
"""


def test_a_real_change_and_its_undo_behind_a_tls_proxy_with_postgresql_and_a_worker(
    lab, postgres, page, tmp_path, monkeypatch
):
    (tmp_path / "hosts").write_text(f"lab ansible_ssh_common_args='-F {lab.ssh_config}' triage_capability=EXECUTE_RW")
    monkeypatch.setenv("TRIAGE_INVENTORY", str(tmp_path / "hosts"))
    monkeypatch.setenv("TRIAGE_DATABASE_URL", postgres.new_database())
    lab.sh(f"sed -i 's/worker_connections/worker_conections/' {SITE}; ! systemctl restart nginx")
    broken = lab.sh(f"cat {SITE}")
    with ExitStack() as running:
        worker = running.enter_context(subprocess.Popen([sys.executable, "-m", "triage", "worker"]))
        running.callback(worker.kill)
        server = running.enter_context(Server())
        lab.sh(PROXY % server.url)
        sign_in(page, server, url="https://127.0.0.1:8443/triage")
        page.get_by_label("Target").select_option("lab")
        page.get_by_label("Authorization").fill("Ticket 4711")
        press(page, "Start")
        expect(page.locator(".approval .added")).to_contain_text("worker_connections")
        assert lab.sh(f"cat {SITE}") == broken
        press(page, "Approve on lab")
        expect(page.locator(".badge.completed")).to_be_visible()
        assert lab.holds("curl -f http://127.0.0.1/")

        page.get_by_role("link", name="lab", exact=True).click()
        expect(page.get_by_text("Changes that can be undone")).to_be_visible()
        press(page, "Undo")
        press(page, "Approve on lab")
        expect(page.locator(".badge.rolled_back")).to_be_visible()
    assert lab.sh(f"cat {SITE}") == broken


@pytest.mark.sampled
@pytest.mark.skipif(not firefox.PROGRAM, reason="it needs firefox-esr")
def test_the_main_flow_in_firefox(serve, tmp_path, short_sweep):
    server = serve()
    with firefox.firefox(tmp_path) as tab:
        tab.goto(server.url)
        tab.fill("[name=token]", server.caller().token)
        tab.click("button", "Sign in")
        tab.fill("[name=authorization]", "Ticket 4711")
        tab.click("button", "Start")
        tab.click("button", "Approve on mock")
        tab.find(".badge.completed")
        tab.click("h1 a", "mock")
        tab.click("button", "Undo")
        tab.click("button", "Approve on mock")
        tab.find(".badge.rolled_back")
        tab.click("nav a", "Hosts")
        assert tab.find(".host .emergency")

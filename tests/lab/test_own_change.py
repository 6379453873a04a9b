"""`triage edit` and `triage do`, over a real sshd and with real servers."""

from pathlib import Path

import pytest

from tests.support.cli import at_terminal, finish, statuses, triage_cli
from tests.support.servers import ServerLab

pytestmark = [pytest.mark.slow, pytest.mark.lab]

SITE, SECRET = "/etc/nginx/conf.d/shop.conf", "Xk29dPq7r2"
CONFIG = """
authorization = "It is the lab"

[[checks]]
name = "shop"
url = "http://127.0.0.1:8081/"
expect = "shop"
"""


def configure(lab, config=CONFIG):
    for name, text in ((".ssh/config", lab.ssh_config.read_text()), (".config/triage/config.toml", config)):
        (Path.home() / name).parent.mkdir(parents=True)
        (Path.home() / name).write_text(text)


def approved(*arguments):
    waiting = triage_cli(*arguments, "--json", stdin="y\ny\n")
    assert (waiting.status, statuses(waiting.json)) == (3, ["pending"])
    triage_cli("approve", "last")
    return triage_cli("resume", "last", "--json")


def test_edit_amend_approve_break_a_site_check_and_undo(lab, monkeypatch, home):
    lab.sh(f"printf '# password = {SECRET}\\nserver {{ listen 8081; return 200 shop; }}\\n' > {SITE}; nginx -s reload")
    before = lab.sh(f"cat {SITE}; stat -c '%a %U' {SITE}")
    configure(lab)
    monkeypatch.setenv("VISUAL", "sed -i -e 's/listen 8082/listen 8083/' -e 's/listen 8081/listen 8082/'")
    terminal = at_terminal("edit", "lab", SITE, "--then", "systemctl reload nginx")
    for shown, typed in (("listen 8082", "e"), ("listen 8083", "what"), ("Answer y or n", "y"), ("Undo: Edit", "y")):
        terminal.expect_exact(shown)
        said = terminal.before
        terminal.expect_exact("[y/N]")
        if shown == "Undo: Edit":
            assert "site check shop passed before" in said
            assert lab.sh(f"cat {SITE}") == f"# password = {SECRET}\nserver {{ listen 8083; return 200 shop; }}\n"
        terminal.sendline(typed)
    assert finish(terminal)[0] == 1
    assert statuses(triage_cli("report", "last", "--json").json) == ["expired", "rolled_back", "verified"]
    assert lab.sh(f"cat {SITE}; stat -c '%a %U' {SITE}") == before
    assert lab.holds("curl -fs http://127.0.0.1:8081/ | grep shop")
    assert SECRET not in triage_cli("journal", "export", "last").stdout


def test_no_pipe_approves_and_a_file_that_fails_its_test_is_put_back(lab, short_sweep, tmp_path):
    configure(lab, 'authorization = "It is the lab"')
    (tmp_path / "new.conf").write_bytes(b"server { lisen 8081; }\r\n")
    ran = approved("edit", "lab", SITE, "--from", tmp_path / "new.conf", "--then", "touch /tmp/reloaded")
    assert (ran.status, statuses(ran.json)) == (1, ["rolled_back"])
    assert not lab.holds(f"test -e {SITE} || test -e /tmp/reloaded")

    refused = triage_cli("edit", "ops@lab", SITE, "--from", tmp_path / "new.conf")
    assert (refused.status, "may not write in /etc/nginx/conf.d" in refused.stderr) == (1, True)


@pytest.mark.exhaustive
def test_each_server_accepts_a_sound_file_and_has_a_broken_one_put_back(short_sweep, monkeypatch):
    files = {
        "/etc/apache2/apache2.conf": "Nonsense on",
        "/etc/haproxy/haproxy.cfg": "nonsense on",
        "/etc/php/8.4/fpm/pool.d/www.conf": "nonsense = 1",
        "/etc/postgresql/17/main/postgresql.conf": "work_mem = 5cows",
        "/etc/mysql/mariadb.conf.d/50-server.cnf": "nonsense = 1",
        "/etc/postfix/master.cf": "too few fields",
        "/etc/unbound/unbound.conf": "nonsense: 1",
        "/etc/rsyslog.conf": "nonsense(",
        "/etc/fail2ban/jail.conf": "[unclosed",
        "/etc/ssh/sshd_config": "Nonsense 1",
        "/etc/sudoers.d/new": "no such rule",
        "/etc/nftables.conf": "nonsense",
        "/etc/fstab": "/dev/nothing /nowhere ext4 defaults 0 2",
    }
    with ServerLab() as lab, lab.network():
        lab.start(["resolver", "syslog", "certificate", "shop", "haproxy", "fail2ban"])
        configure(lab, 'authorization = "It is the lab"')
        lab.sh("echo '# of mode 0644, which sudo takes' > /etc/sudoers.d/new")
        results = {}
        for path, nonsense in files.items():
            for line in (";" if "/php/" in path else "#", nonsense):
                monkeypatch.setenv("VISUAL", f"sed -i '$a {line}'")
                results.setdefault(path, []).extend(statuses(approved("edit", "lab", path).json))
    assert results == {path: ["verified", "rolled_back"] for path in files}

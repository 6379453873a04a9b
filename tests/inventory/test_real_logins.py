import pytest

from tests.support.cli import triage_cli

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive]


def test_a_fleet_logs_in_as_the_inventory_says(lab, tmp_path):
    lab.sh(
        "useradd -m -p '*' deploy; cp -r /root/.ssh /home/deploy/; chown -R deploy /home/deploy;"
        "echo 'deploy ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/deploy"
    )
    (tmp_path / "hosts").write_text(f"""
        plain ansible_user=root ansible_port=9
        sudo ansible_become=y ansible_become_method=sudo
        doas ansible_become=y ansible_become_method=doas
        [all:vars]
        ansible_ssh_host=lab
        ansible_ssh_user=deploy
        ansible_ssh_port=22
        ansible_ssh_args=-tt -F {lab.ssh_config} -o ControlMaster=auto -o ControlPersist=60s
    """)
    ran = triage_cli("fleet", "--inventory", tmp_path / "hosts", "--authorization", "Ours", "--json")
    statuses = {session["target"]: session["status"] for session in ran.json["sessions"]}
    assert [name for name, status in statuses.items() if status == "completed"] == ["plain", "sudo"]
    assert "doas" in ran.json["sessions"][2]["summary"]  # which does not allow deploy, although sudo would
    log = lab.sh("journalctl --no-pager -o cat -t sshd -t sshd-session")
    assert (log.count("Accepted publickey for deploy"), "Accepted publickey for root" in log) == (3, False)

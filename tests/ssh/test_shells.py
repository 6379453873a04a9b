"""Login shells, other servers, and becoming root."""

import pytest

from tests.ssh.conftest import with_both
from tests.support.changes import applied, fingerprint, undone
from tests.support.cli import on, triage_cli
from tests.support.model import edit
from triage.core.errors import TargetError

pytestmark = [pytest.mark.slow, pytest.mark.sampled]
AWKWARD = r"""a\\b !c "d" $e é"""
NOISE = "printf noise; printf noise > /dev/stderr"


def reads_exactly(client):
    printed, failed = client.read(f"printf %s '{AWKWARD}'", "cat /nothing")
    merged = failed.stdout + failed.stderr
    return (printed.stdout, failed.exit_code, merged) == (AWKWARD, 1, "cat: /nothing: No such file or directory\n")


def test_any_login_shell_with_noisy_rc_files_and_no_sftp_or_python(client):
    client.lab.sh(f"""
        cd /home/ops; mkdir -p .config/fish; ln -s /bin/busybox /bin/ash; rm /usr/bin/python3* /usr/lib/openssh/sftp*
        for rc in .bashrc .zshenv .tcshrc .config/fish/config.fish; do echo '{NOISE}' > $rc; done; chown -R ops: .
        echo 'ops ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/ops
    """)
    for shell in ("bash", "dash", "zsh", "fish", "tcsh", "ash"):
        client.lab.sh(f"usermod -s /bin/{shell} ops")
        for sudo in (False, True):
            assert client.connect("ops@lab", sudo=sudo).root == sudo, shell
            assert reads_exactly(client), shell
    client.lab.sh("usermod -s /usr/sbin/nologin ops")
    with pytest.raises(TargetError, match="got no shell: This account is currently not available"):
        client.connect("ops@lab")


def test_dropbear_and_busybox_are_enough_to_diagnose_change_and_undo(lab, model):
    lab.sh("""
        dropbearconvert openssh dropbear /etc/ssh/ssh_host_ed25519_key /root/host.key
        systemd-run -q dropbear -F -r /root/host.key -p 2222
        mkdir -p /srv/app; echo 'a = 1' > /srv/app/conf; chown ops /srv/app/conf
        for tool in $(busybox --list); do ln -s /bin/busybox /usr/local/sbin/$tool; done; ln -sf busybox /bin/sh
    """)
    lab.wait_until("ss -ltn | grep :2222")
    before = lab.sh("ls -ln /srv/app; cat /srv/app/*")
    change = applied(lab, model, edit("/srv/app/conf", "1", "2"), "mv /srv/app /srv/old", options=["--port", 2222])
    report = triage_cli("report", "last", "--json").json
    assert (report["findings"], [it for it in report["not_checked"] if "report this" in it["reason"]]) == ([], [])
    assert undone(change)
    assert lab.sh("ls -ln /srv/app; cat /srv/app/*") == before


@pytest.mark.parametrize(
    ("rule", "asked"),
    [
        ("echo 'ops ALL=(ALL) NOPASSWD: ALL' > /etc/sudoers.d/ops", 0),
        ("echo 'ops ALL=(ALL) ALL' > /etc/sudoers.d/ops", 1),
        ("printf 'Defaults requiretty\\nops ALL=(ALL) ALL\\n' > /etc/sudoers.d/ops", 1),
        ("rm /usr/bin/sudo; echo 'permit nopass ops' > /etc/doas.conf", 0),
        ("rm /usr/bin/sudo; echo 'permit ops' > /etc/doas.conf", 1),
    ],
    ids=["sudo", "sudo with a password", "requiretty", "doas", "doas with a password"],
)
def test_becoming_root(client, rule, asked):
    client.lab.sh(f"echo ops:letmein99 | chpasswd; {rule}")
    assert client.connect("ops@lab", "letmein99", sudo=True).root
    assert reads_exactly(client)
    assert "letmein99" not in client.read("ps axww")[0].stdout
    assert b"".join(client.transport.stream_file("/bin/true")) == (client.lab.root / "bin/true").read_bytes()
    assert client.read("sleep 77 | cat", timeout=0.3)[0].timed_out
    client.lab.wait_until("! pgrep -f '^sleep 77'", seconds=5)
    assert client.transport.try_fresh_login()
    assert len(client.person.asked) == asked


def test_the_way_to_root_that_an_inventory_names(client):
    client.lab.sh("echo 'permit nopass ops' > /etc/doas.conf")
    assert client.connect("ops@lab", sudo=True, become_method="doas").root
    client.lab.sh("rm /usr/bin/sudo")
    with pytest.raises(TargetError, match="it has no sudo"):
        client.connect("ops@lab", sudo=True, become_method="sudo")


@with_both
def test_sudo_that_needs_a_terminal(client):
    client.lab.sh("printf 'Defaults requiretty\\nops ALL=(ALL) NOPASSWD: ALL\\n' > /etc/sudoers.d/ops")
    assert client.connect("ops@lab", sudo=True).root
    assert reads_exactly(client)


def test_when_sudo_refuses(client):
    client.lab.sh("echo ops:letmein99 | chpasswd; sed -i 's/pam_unix.so/& nodelay/' /etc/pam.d/common-auth")
    for typed, words in ((["letmein99"], "cannot become root"), (["wrong"], "was wrong"), ([], "only at a terminal")):
        with pytest.raises(TargetError, match=words):
            client.connect("ops@lab", *typed, sudo=True)


def test_through_sudo_a_change_is_made_and_undone(lab, model):
    lab.sh("printf 'Defaults requiretty\\nops ALL=(ALL) NOPASSWD: ALL\\n' > /etc/sudoers.d/ops; cp /bin/ls /srv")
    before = fingerprint(lab, "/srv")
    assert undone(
        applied(lab, model, "rm /srv/ls", edit("/srv/new", "", "\x04\x03\n"), options=["--user", "ops", "--sudo"])
    )
    assert fingerprint(lab, "/srv") == before


def test_an_ordinary_user_is_told_what_root_would_have_seen(lab):
    report = triage_cli("run", *on(lab, host="ops@lab"), "--json").json
    assert any("--sudo" in gap["reason"] for gap in report["not_checked"])

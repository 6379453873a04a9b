"""Routes, host keys and logins, against a real sshd."""

import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from tests.ssh.conftest import with_both, with_paramiko
from tests.support.cli import at_terminal, finish, on, triage_cli
from tests.support.lab import run
from tests.support.sessions import all_that_is_stored
from triage.core.errors import HostKeyChanged, TargetError, UsageError

pytestmark = [pytest.mark.slow, pytest.mark.sampled]


@with_both
def test_aliases_includes_and_addresses_as_people_type_them(client, tmp_path):
    (tmp_path / "more").write_text(
        "Match originalhost lab user ops\n  Port 1\nMatch originalhost lab\n  User ops # me\n"
    )
    assert client.connect(config=f"Include {tmp_path}/more").user == "ops"
    client.lab.known_hosts.write_text("*" + client.lab.known_hosts.read_text().removeprefix("127.0.0.1"))
    everywhere = f"IdentityFile {client.lab.key}\nUserKnownHostsFile {client.lab.known_hosts}"
    for address in ("ops@127.0.0.1:22", "ops@::1", "ops@[::1]:22", "ssh://ops@localhost"):
        assert client.connect(address, config=everywhere).user == "ops"
    with pytest.raises(UsageError, match="Bad configuration option"):
        client.connect(config="Nonsense yes")


@with_both
def test_paths_with_variables_and_spaces(client, tmp_path, monkeypatch):
    (tmp_path / "my dir").mkdir()
    for path in (client.lab.key, client.lab.known_hosts):
        shutil.move(path, tmp_path / "my dir")
    monkeypatch.setenv("KEYS", str(tmp_path / "my dir"))
    assert client.connect(config=f'IdentityFile ${{KEYS}}/key\nUserKnownHostsFile "{tmp_path}/my dir/known_hosts"').root


def test_with_no_ssh_program_the_configuration_is_still_read(client, monkeypatch, tmp_path):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    with pytest.raises(UsageError, match="there is no ssh program"):
        client.connect()
    client.name = None
    (tmp_path / "more").write_text("Compression yes\n")
    assert client.connect(config=f"Include {tmp_path}/mo*\nHostKeyAlgorithms +ssh-rsa").user == "root"
    assert "Include is not followed" in client.warnings[0]
    assert client.connect(ssh_arguments=("-C", "-o", "User=ops")).user == "ops"
    (tmp_path / "more").write_text("revokedhostkeys=/etc/revoked\n")
    with pytest.raises(UsageError, match="has revokedhostkeys, which paramiko cannot honour"):
        client.connect(config=f"Include {tmp_path}/mo*")


@with_both
def test_jump_hosts_and_proxy_commands(client):
    lab = client.lab
    inner = (
        f"Host inner\n HostName 127.0.0.1\n User ops\n IdentityFile {lab.key}\n UserKnownHostsFile {lab.known_hosts}\n"
    )
    for route in ("ProxyJump lab", "ProxyJump lab,root@lab:22", f"ProxyCommand ssh -F {lab.ssh_config} -W %h:%p lab"):
        assert client.connect("inner", config=inner + route).user == "ops"
        assert client.read("echo through")[0].stdout == "through\n"
    for route, words in (
        ("ProxyJump lab\nPort 1", "The jump host lab cannot reach"),
        ("ProxyCommand sh -c 'echo no VPN >&2'", "failed: no VPN"),
    ):
        with pytest.raises(TargetError, match=words):
            client.connect("inner", config=inner + route)


@with_both
def test_known_hosts_as_openssh_reads_it(client):
    lab, known_hosts = client.lab, client.lab.known_hosts
    own = {kind: lab.sh(f"cut -d' ' -f1,2 /etc/ssh/ssh_host_{kind}_key.pub").strip() for kind in ("ed25519", "rsa")}
    client.new_key("other")
    good, other = own["ed25519"], client.public("other")
    for text in (
        f"127.0.0.1 {own['rsa']}",
        f"\ufeff# mine\r\n\r\nweb1,127.0.0.?  {good} a comment\r\n",
        f"@cert-authority *.example.org {other}\nbroken\n127.0.0.1 {good[:40]}\n127.0.0.1 {good}",
        f"127.0.0.1 {other}\n127.0.0.1 {good}",
    ):
        known_hosts.write_bytes(text.encode())
        assert client.connect().user == "root"
        assert known_hosts.read_bytes() == text.encode()
    run("ssh-keygen", "-H", "-f", known_hosts)
    assert client.connect().user == "root"

    for text, error, words in (
        (f"127.0.0.1 {other}", HostKeyChanged, "has changed"),
        (f"127.0.0.1 {good}\n@revoked * {good}", TargetError, "is revoked"),
    ):
        known_hosts.write_text(text)
        with pytest.raises(error, match=words):
            client.connect(trusting=True)
    known_hosts.write_text(f"*,!127.0.0.1 {good}")
    with pytest.raises(TargetError, match="is unknown"):
        client.connect()


def test_an_unknown_host_key_is_confirmed_once_and_only_at_a_terminal(lab, home):
    lab.known_hosts.write_text("")
    assert "was not confirmed" in triage_cli("run", *on(lab), stdin="yes\n").stderr
    terminal = at_terminal("doctor", *on(lab, writing=False))
    terminal.expect_exact(lab.sh("ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub").split()[1])
    terminal.expect_exact("[y/N]")
    terminal.sendline("y")
    assert finish(terminal)[0] == 0
    examined = triage_cli("doctor", *on(lab, writing=False))
    assert "127.0.0.1 ssh-ed25519 " in (home / "known_hosts").read_text()
    assert (examined.status, lab.known_hosts.read_text(), "smartmontools" in examined.stdout) == (0, "", True)


def test_host_and_user_certificates(client):
    lab, authority, key = client.lab, client.new_key("ca"), client.new_key("certified")
    run("ssh-keygen", "-s", authority, "-I", "me", "-n", "root", f"{key}.pub")
    run(
        "ssh-keygen",
        "-s",
        authority,
        "-I",
        "lab",
        "-h",
        "-n",
        "127.0.0.1",
        lab.root / "etc/ssh/ssh_host_ed25519_key.pub",
    )
    shutil.copy(f"{authority}.pub", lab.root / "etc/ssh/ca.pub")
    client.configure_sshd("TrustedUserCAKeys /etc/ssh/ca.pub", "HostCertificate /etc/ssh/ssh_host_ed25519_key-cert.pub")
    lab.known_hosts.write_text(f"@cert-authority 127.0.0.* {client.public('ca')}")
    assert client.connect(key=key).user == "root"


@with_both
def test_keys_in_every_common_form(client):
    forms = {
        "pem": ["-t", "rsa", "-b", "2048", "-m", "PEM"],
        "pkcs8": ["-t", "ecdsa", "-m", "PKCS8"],
        "locked-pkcs8": ["-t", "ecdsa", "-m", "PKCS8", "-N", "open sesame"],
        "locked-gcm": ["-Z", "aes256-gcm@openssh.com", "-a", "1", "-N", "open sesame"],
    }
    for name, options in forms.items():
        key = client.new_key(name, *options, authorized=True)
        assert client.connect("lab", "open sesame", key=key).user == "root"
        assert client.transport.try_fresh_login()
        assert len(client.person.asked) == name.startswith("locked")
    for typed, words in ((["wrong"], "did not open with that passphrase"), ([], "needs its passphrase")):
        with pytest.raises(TargetError, match=words):
            client.connect("lab", *typed, key=key)


def test_a_file_that_ssh_will_not_use_is_named_with_the_cause(client):
    key, clean = client.lab.key, client.lab.key.read_bytes()
    for content, mode, words in (
        (clean.replace(b"\n", b"\r\n"), 0o600, "has CRLF line ends"),
        (b"\xef\xbb\xbf" + clean, 0o600, "byte-order mark"),
        (clean, 0o644, "chmod 600"),
    ):
        key.write_bytes(content)
        key.chmod(mode)
        with pytest.raises(TargetError, match=words):
            client.connect()
    with pytest.raises(UsageError, match="byte-order mark"):
        client.connect(config="\ufeffUser ops")
    client.lab.known_hosts.write_text("\ufeff" + client.lab.known_hosts.read_text())
    with pytest.raises(TargetError, match="known_hosts begins with a byte-order mark"):
        client.connect()


@with_paramiko
def test_paramiko_takes_a_key_that_was_saved_on_windows(client):
    client.lab.key.write_bytes(b"\xef\xbb\xbf" + client.lab.key.read_bytes().replace(b"\n", b"\r\n"))
    assert client.connect().user == "root"


@with_both
def test_keys_and_known_hosts_under_a_home_that_was_moved(client):
    own = Path.home() / ".ssh"
    own.mkdir()
    shutil.move(client.lab.key, own / "id_ed25519")
    shutil.move(client.lab.known_hosts, own / "known_hosts")
    (own / "config").write_text("Host moved\nHostName 127.0.0.1\nUser ops\n")
    assert client.connect("moved", ssh_config=None).user == "ops"


@with_both
def test_the_agent_also_when_it_holds_many_wrong_keys(client, monkeypatch):
    place = client.folder / "agent"
    with subprocess.Popen(["ssh-agent", "-D", "-a", place], stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            monkeypatch.setenv("SSH_AUTH_SOCK", str(place))
            run("ssh-add", client.lab.key)
            client.lab.key.unlink()
            assert client.connect(config="IdentitiesOnly no").user == "root"
            right = client.new_key("right", authorized=True)
            run("ssh-add", "-D")
            run("ssh-add", *(client.new_key(f"wrong{number}") for number in range(7)), right)
            Path(right).unlink()
            assert client.connect(config=f"IdentityFile {right}.pub").user == "root"
        finally:
            agent.terminate()


@with_both
def test_a_password_and_a_second_factor(client):
    client.lab.sh("echo ops:letmein99 | chpasswd; sed -i 's/pam_unix.so/& nodelay/' /etc/pam.d/common-auth")
    for methods in (
        "password",
        "keyboard-interactive",
        "publickey,keyboard-interactive",
        "password,publickey",
        "publickey,password",
    ):
        client.configure_sshd("KbdInteractiveAuthentication yes", f"AuthenticationMethods {methods}")
        assert client.connect("ops@lab", "letmein99").user == "ops"
        assert len(client.person.asked) == 1
    for typed, words in ((["wrong"], "did not accept the password"), ([], "only at a terminal")):
        with pytest.raises(TargetError, match=words):
            client.connect("ops@lab", *typed)


def test_a_typed_password_is_asked_for_again_and_never_kept(lab, home):
    lab.sh("echo ops:letmein99 | chpasswd; rm -r /home/ops/.ssh; echo '# letmein99' >> /etc/os-release")
    for command in (["do", "ops@lab", "touch /tmp/x", *on(lab, writing=False)[2:]], ["rollback", "last"]):
        terminal = at_terminal(*command)
        terminal.expect_exact("Password for ops@lab:")
        terminal.sendline("letmein99")
        terminal.expect_exact("[y/N]")
        card = terminal.before
        terminal.sendline("y")
        status, shown = finish(terminal)
        assert (status, "letmein99" in card + shown) == (0, False)
    assert b"letmein99" not in all_that_is_stored(home)


@with_both
def test_a_port_that_does_not_speak_ssh(client):
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(TargetError, match="does not speak SSH"):
        client.connect(f"lab:{silent.getsockname()[1]}", config="ConnectTimeout 1")

"""What stays out of Triage's sessions, and what an approval is bound to when ssh shares a connection."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing

import pytest

from tests.ssh.conftest import Person
from tests.support.cli import triage_cli
from triage.core.errors import TargetError, UsageError
from triage.core.gate.lexer import parse
from triage.core.models import SshTarget
from triage.core.transport import ReadRequest
from triage.transports.ssh.transport import SshTransport

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("short_sweep")]


def transport_to(site, person=None, **target):
    target = SshTarget(**{"host": "target", "ssh_config": str(site.config)} | target)
    transport = SshTransport(target, person or Person(), site.folder / "own", 30, print)
    return site.enter_context(closing(transport))


def printed(transport, command):
    return transport.run_reads([ReadRequest(parse(command), 30)])[0].stdout


def proposed(site):
    options = ["--ssh-config", site.config, "--authorization", "It is the lab", "--json"]
    ran = triage_cli("do", "target", f"touch /srv/{site.port}", *options)
    return ran.json["remediations"][0]["id"], " ".join(ran.stderr.split())


def carried_out(change):
    triage_cli("approve", change)
    return triage_cli("resume", "last", "--json").json["remediations"][0]["status"]


def replace_the_host_key(site):
    site.stop()
    key = site.key("reinstalled")
    site.lab.sh(f"umask 077; echo '{key.read_text()}' > {site.as_seen_inside(site.inside)}/key")
    site.server += [f"HostKey {site.as_seen_inside(site.inside)}/key"]
    site.known_hosts.write_text(f"* {site.public(key)}")


@pytest.mark.parametrize("shared", [False, True])
def test_the_users_forwardings_and_session_options_stay_out(site, shared):
    site.add_to_agent(site.lab.key)
    site.start(control := f"ControlPath {site.folder}/%p\n")
    if shared:
        site.open_master()
    site.configure(
        f"{control}LocalForward 7001 localhost:22\nRemoteForward 7002 localhost:22\nDynamicForward 7003\n"
        f"ForwardAgent yes\nRequestTTY force\nRemoteCommand touch /srv/remote\nStdinNull yes\nLogLevel QUIET\n"
        f"PermitLocalCommand yes\nLocalCommand touch {site.folder}/local\nForkAfterAuthentication yes\n"
        "ControlMaster auto\nControlPersist yes\nSendEnv *"
    )
    transport = transport_to(site, ssh_arguments=("-A", "-tt", "-q", "-L", "7004:localhost:22", "-f"))
    assert transport.connect().shared_login == shared
    assert ":700" not in site.lab.sh("ss -ltn")
    assert not {"SSH_AUTH_SOCK", "SSH_TTY"} & {line.partition("=")[0] for line in printed(transport, "env").split()}
    transport.close()
    assert (site.lab.holds("ls /srv/remote"), (site.folder / "local").exists()) == (False, False)
    assert site.ssh("-O", "check", "target") == shared


def test_a_name_is_never_read_as_an_option(site):
    site.start()
    for target in ({"host": f"-oProxyCommand=touch {site.folder}/ran"}, {"ssh_arguments": ("other", "reboot")}):
        with pytest.raises((UsageError, TargetError)):
            transport_to(site, **target).connect()
    assert not (site.folder / "ran").exists()


def test_an_approval_holds_through_any_connection_to_the_same_machine(site):
    site.start(f"ControlPath {site.folder}/%p")
    site.open_master()
    change, card = proposed(site)
    site.close_master()
    assert ("skips the host key check" in card, carried_out(change)) == (False, "verified")


@pytest.mark.parametrize("forwarding", ["yes", "no"])
def test_an_approval_expires_when_the_shared_connection_leads_elsewhere(site, forwarding):
    site.server += [f"AllowTcpForwarding {forwarding}"]
    site.start(control := f"ControlPath {site.folder}/%p")
    site.open_master()
    assert carried_out(proposed(site)[0]) == "verified"
    site.lab.sh(f"rm /srv/{site.port}")
    change, card = proposed(site)
    assert ("only as long as this connection" in card) == (forwarding == "no")
    site.close_master()
    replace_the_host_key(site)
    site.start(control)
    site.open_master()
    assert (carried_out(change), site.lab.holds(f"ls /srv/{site.port}")) == ("expired", False)


def test_no_shell_is_opened_through_a_master_that_took_the_place_of_ours(site):
    site.start(f"ControlPath {site.folder}/%p")
    site.open_master()
    transport = transport_to(site)
    transport.connect()
    site.close_master()
    site.open_master()
    for _ in range(2):  # the first finds its shell gone, and the second would open another
        with pytest.raises(TargetError, match="was lost"):
            printed(transport, "uptime")


@pytest.mark.parametrize("forwarding", ["yes", "no"])
def test_a_fresh_login_uses_no_open_connection(site, forwarding):
    site.server += [f"AllowTcpForwarding {forwarding}"]
    site.start(f"ControlPath {site.folder}/%p")
    site.open_master()
    transport = transport_to(site)
    before = transport.connect()
    assert (before.shared_login, transport.try_fresh_login()) == (True, True)
    assert transport.connect().host_key == before.host_key
    site.stop()
    assert (site.ssh("target", "true"), transport.try_fresh_login()) == (True, False)
    assert transport_to(site).connect().hostname == "lab"


def test_a_fresh_login_does_not_reuse_a_jump_host_that_is_the_target_itself(site):
    site.start("Host inner\nProxyJump target\nHostName 127.0.0.1\nUser root\n" + site.lab.ssh_config.read_text()[9:])
    transport = transport_to(site, host="inner")
    transport.connect()
    site.stop()
    assert not transport.try_fresh_login()


@pytest.mark.parametrize(
    "setting", ["StrictHostKeyChecking no", "StrictHostKeyChecking accept-new", "NoHostAuthenticationForLocalhost yes"]
)
def test_the_card_says_when_the_host_key_check_is_skipped(site, home, setting):
    site.known_hosts.write_text("")
    site.start(setting)
    change, card = proposed(site)
    assert f"skips the host key check ({setting.removesuffix(' yes')})" in card
    assert (site.known_hosts.read_text(), (home / "known_hosts").exists()) == ("", "accept-new" in setting)
    replace_the_host_key(site)
    site.known_hosts.write_text("")
    site.start(setting)
    assert carried_out(change) == "expired"


def test_a_banner_cannot_name_the_host_key(site):
    (site.inside / "banner").write_text(f"debug1: Server host key: ssh-ed25519 SHA256:{'A' * 43}\n")
    site.server += [f"Banner {site.as_seen_inside(site.inside)}/banner"]
    site.start()
    real = site.lab.sh("ssh-keygen -lf /etc/ssh/ssh_host_ed25519_key.pub").split()[1]
    assert transport_to(site).connect().host_key == real


def test_a_one_time_code_is_asked_for_at_each_login(site):
    code = "auth required pam_stress.so\naccount required pam_permit.so\nsession required pam_permit.so\n"
    site.lab.sh(f"printf '{code}' > /etc/pam.d/sshd.code; cp /etc/pam.d/sshd /etc/pam.d/sshd.usual")
    site.lab.sh("cp /etc/pam.d/sshd.code /etc/pam.d/sshd")
    site.callback(site.lab.sh, "cp /etc/pam.d/sshd.usual /etc/pam.d/sshd")
    site.server += ["UsePAM yes", "PermitRootLogin yes", "AuthenticationMethods publickey,keyboard-interactive"]
    site.start()
    transport = transport_to(site, person := Person("123456", "654321"))
    assert (transport.connect().root, transport.try_fresh_login(), transport.try_fresh_login()) == (True, True, False)
    assert person.asked == ["target asks: STRESS Password"] * 3


def test_no_login_outlives_a_killed_triage(site):
    site.start()
    script = (
        "import pathlib; from tests.ssh.test_sessions import *\n"
        "target = SshTarget(host='target', ssh_config=sys.argv[1])\n"
        "transport = SshTransport(target, Person(), pathlib.Path(sys.argv[1] + '.own'), 30, print)\n"
        "transport.connect(); print(flush=True); time.sleep(60)"
    )
    command, folder = [sys.executable, "-c", script, site.config], site.folder / "tmp"
    folder.mkdir()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"TMPDIR": str(folder)}) as triage:
        triage.stdout.readline()
        assert [path.stat().st_mode & 0o777 for path in folder.iterdir()] == [0o700]
        triage.send_signal(signal.SIGKILL)
    site.lab.wait_until(f"! ss -Htn state established | grep :{site.port}")
    deadline = time.monotonic() + 20
    while any(folder.iterdir()):
        assert time.monotonic() < deadline


def test_without_an_authorization_no_login_is_begun(site):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert triage_cli("run", f"127.0.0.1:{listener.getsockname()[1]}").status == 2
        listener.settimeout(0.3)
        with pytest.raises(TimeoutError):
            listener.accept()


def test_a_run_uses_the_login_that_it_began_early(site):
    site.server += ["LogLevel VERBOSE"]
    site.start()
    assert triage_cli("run", "target", "--ssh-config", site.config, "--authorization", "It is the lab").status == 0
    site.lab.wait_until(f"test $(journalctl | grep -c 'Connection from .* port {site.port} ') = 1")

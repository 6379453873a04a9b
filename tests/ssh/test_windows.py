"""Recognising Windows behind a real sshd: with an imitation of cmd, and with Wine's."""

from contextlib import ExitStack

import pytest

from tests.ssh.conftest import Client
from tests.support import powershell
from tests.support.cli import events_of, on, triage_cli
from tests.support.lab import Lab, unavailable
from tests.support.powershell_transport import read, write
from tests.support.server import Server
from tests.support.windows import WindowsLab
from tests.test_mcp import converse
from triage.core.errors import TargetError
from triage.core.operations import RunCommand

pytestmark = [
    pytest.mark.exhaustive,
    pytest.mark.skipif(bool(why := unavailable()), reason=why or ""),
]
PREVIEW = "Windows support is a preview that has not met real Windows."
# German, in an OEM code page, after a banner, with all errors among the output.
NOISY_CMD = r"""#!/bin/bash
exec 2>&1
echo "$2" >>/tmp/command-lines
printf '\xef\xbb\xbfNur f\x81r Befugte\r\n\e[?25l'
case $2 in
powershell\ *) printf '#< CLIXML\r\n<Objs Version="1.1.0.1">'; $2 | sed -u 's/$/\r/' ;;
*) printf 'Der Befehl "%s" ist entweder falsch geschrieben oder\r\nkonnte nicht gefunden werden.\r\n' "$2"; exit 1 ;;
esac
"""
ON_A_CONSOLE = r"""#!/bin/sh
export SHELL=/bin/sh LINE=$2 WINEPREFIX=/wine WINEDEBUG=-all WINEPATH='C:\Program Files\PowerShell\7'
exec script -qec 'wine pwsh -Command "$LINE"' /dev/null
"""


class LabWithPwsh(Lab):
    """Linux, with PowerShell's build for it under both names. The user `win` logs in to an imitation of cmd."""

    def _boot(self, binds):
        super()._boot([*binds, f"--bind-ro={powershell.pwsh().parents[1]}"])
        self.install_powershell()
        (self.root / "usr/local/bin/cmd").write_text(NOISY_CMD)
        self.sh("""
            chmod +x /usr/local/bin/*; ln -s powershell /usr/local/bin/pwsh
            useradd -m -s /usr/local/bin/cmd win; cp -r /root/.ssh /home/win; chown -R win: /home/win
        """)

    def install_powershell(self, line=None):
        prefix = powershell.pwsh().parents[1]
        start = f'DOTNET_ROOT={prefix}/lib/dotnet POWERSHELL_TELEMETRY_OPTOUT=1 exec {prefix}/bin/pwsh "$@"'
        (self.root / "usr/local/bin/powershell").write_text(f"#!/bin/bash\n{line or ''}\n{start}\n")


@pytest.fixture(scope="module")
def imitation():
    with LabWithPwsh() as lab:
        yield lab


@pytest.fixture(params=["openssh", "paramiko"])
def client(request, imitation, tmp_path):
    imitation.install_powershell()
    with imitation.network(), ExitStack() as cleanup:
        yield Client(imitation, tmp_path, cleanup, request.param)


def test_windows_is_known_through_any_noise_and_sudo_does_no_harm(client):
    identity = client.connect("win@lab", sudo=True)
    assert (identity.platform, identity.user, identity.root, client.person.asked) == ("windows", "win", False, [])
    assert client.transport.try_fresh_login()
    assert read(client.transport, "'é日'")[0].stdout == "é日\n"
    assert not set("<>|&%^") & set(client.lab.sh("cat /tmp/command-lines"))


def test_a_linux_host_with_powershell_stays_linux_and_keeps_its_errors(client):
    assert client.connect("ops@lab").platform == "linux"
    with pytest.raises(TargetError, match="sudo asks"):
        client.connect("ops@lab", sudo=True)
    with pytest.raises(TargetError, match=r"cannot become root: (?!triage).*doas"):
        client.connect("ops@lab", sudo=True, become_method="doas")


@pytest.mark.parametrize(
    ("shell", "words"),
    [
        ("exec nologin", "got no shell: This account is currently not available"),
        ('exec rbash "$@"', "got no shell: .*restricted"),
        ('echo Welcome; mkdir /tmp/hung && sleep 30; rmdir /tmp/hung; exec sh "$@"', "no shell started"),
    ],
)
def test_a_linux_login_that_gives_no_shell_is_not_taken_for_windows(client, monkeypatch, shell, words):
    monkeypatch.setattr("triage.transports.ssh.shell_starter.PATIENCE", 4)
    (client.lab.root / "odd-shell").write_text(f"#!/bin/sh\nPATH=$PATH:/usr/sbin\n{shell}\n")
    client.lab.sh("rm -rf /tmp/hung; chmod +x /odd-shell; usermod -s /odd-shell ops")
    try:
        with pytest.raises(TargetError, match=words):
            client.connect("ops@lab")
    finally:
        client.lab.sh("usermod -s /bin/bash ops")


def test_constrained_language_mode_is_named(client):
    constrain = """'$ExecutionContext.SessionState.LanguageMode = "ConstrainedLanguage"; iex $env:BOOT'"""
    client.lab.install_powershell(
        f'export BOOT=$(echo "${{@: -1}}" | base64 -d | tr -d "\\0"); set -- -NoProfile -Command {constrain}'
    )
    with pytest.raises(TargetError, match="Constrained Language Mode"):
        client.connect("win@lab")


@pytest.mark.parametrize("client", ["openssh"], indirect=True)
def test_one_session_at_a_time_is_enough(client):
    client.configure_sshd("MaxSessions 1")
    try:
        client.connect("win@lab")
        assert write(client.transport, RunCommand("'done'")).stdout == "done\n"
        assert read(client.transport, "'read'")[0].stdout == "read\n"
    finally:
        client.configure_sshd()


def test_the_commands_speak_of_windows_and_never_of_sudo(imitation):
    imitation.install_powershell()
    login = ["win@lab", "--ssh-config", imitation.ssh_config]
    with imitation.network():
        ran = triage_cli("run", *on(imitation, host="win@lab"), "--json")
        assert (ran.stderr.splitlines()[0], ran.stderr.count(PREVIEW), ran.json["notice"]) == (PREVIEW, 1, PREVIEW)
        assert sum(PREVIEW in str(event) for event in events_of()) == 1
        report, doctor = triage_cli("report", "last"), triage_cli("doctor", "--host", *login, "--sudo")
        for said in (ran.text, report.stdout, doctor.stdout):
            assert (PREVIEW in said, "sudo" in said) == (True, False)
        assert ("need an administrator" in doctor.stdout, "No Get-Service" in doctor.stdout) == (True, True)
        login += ["--authorization", "It is the lab"]
        assert triage_cli("read", *login, "gc /etc/hostname").stdout == "lab\n"
        for command in (["changes"], ["checks", "suggest"], ["read", "--view", "changes"]):
            refused = triage_cli(*command, *login)
            assert (refused.status, "needs Linux" in refused.stderr) == (1, True)


def test_a_fleet_the_service_and_mcp_reach_it_too(imitation, tmp_path):
    imitation.install_powershell()
    login = f"ansible_host=lab ansible_ssh_common_args='-F {imitation.ssh_config}'"
    (hosts := tmp_path / "hosts").write_text(f"win1 {login} ansible_user=win ansible_become=true\nweb1 {login}\n")

    async def look(client, use):
        assert "Commands run as win" in await use("sweep")
        assert "lab" in await use("run_read_command", command="Get-Content /etc/hostname", purpose="Look")
        assert "Linux" in await use("read_view", view="services")

    with imitation.network():
        fleet = triage_cli("fleet", "--inventory", hosts, "--authorization", "It is the lab")
        assert (fleet.text.count(PREVIEW), "Unreachable" in fleet.text) == (1, False)
        with Server("--inventory", hosts) as server:
            caller = server.caller()
            assert caller.wait(caller.start("win1"), "completed")["notice"] == PREVIEW
        converse(on(imitation, host="win@lab"), look)


@pytest.mark.parametrize(("login_shell", "name"), [("cmd", "paramiko"), ("pwsh", "openssh")])
def test_under_wine_either_login_shell_will_do_and_a_lost_connection_is_made_anew(login_shell, name, tmp_path):
    with WindowsLab(login_shell) as lab, lab.network(), ExitStack() as cleanup:
        client = Client(lab, tmp_path, cleanup, name)
        identity = client.connect(sudo=True)
        assert (identity.platform, identity.root) == ("windows", True)
        oem, hung = read(client.transport, "cmd /c 'echo é& exit 3'", "cmd /c ping -n 999 127.0.0.1", timeout=8)
        assert (oem.stdout, oem.exit_code, hung.timed_out) == ("é\n", 3, True)
        lab.wait_until("! pgrep -i ping.exe")
        client.transport.close()
        lab.wait_until("! pgrep pwsh.exe")
        assert client.transport.connect() == identity


def test_powershell_may_have_a_console_for_all_of_its_streams(tmp_path):
    with WindowsLab() as lab, lab.network(), ExitStack() as cleanup:
        (lab.root / "on-a-console").write_text(ON_A_CONSOLE)
        lab.sh("chmod +x /on-a-console; usermod -s /on-a-console root")
        client = Client(lab, tmp_path, cleanup, "openssh")
        assert client.connect().platform == "windows"
        assert read(client.transport, "'é ' * 5000 + 1")[0].stdout == "é " * 5000 + "1\n"
        failed = write(client.transport, RunCommand("foreach ($status in 3, 0) { cmd /c exit $status }"))
        assert failed.exit_code == 3

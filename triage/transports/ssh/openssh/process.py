"""An `ssh` process that logs in. Its socket, its log and its questions are in a private folder."""

import os
import select
import shutil
import subprocess
import tempfile
import weakref
from pathlib import Path

from triage.core.errors import TargetError
from triage.core.models import SshTarget
from triage.transports.ssh.openssh import command
from triage.transports.ssh.route import Route, ask_openssh

_ASKPASS = Path(__file__).with_name("askpass.sh")
_LONGEST_FOLDER = 55  # a socket's whole path must fit in some 100 bytes
# Its input ends when Triage does, however that happens. An open login must not outlive it.
_JANITOR = 'read -r line; "$@" 2>/dev/null; rm -rf "$TRIAGE_ASKPASS"'
_begun: dict[SshTarget, "LoginProcess"] = {}


class LoginProcess:
    def __init__(self, route: Route, known_hosts: Path, options: dict[str, str]) -> None:
        self.route = route
        self._processes: list[subprocess.Popen[bytes]] = []
        self._pipes: list[int] = []
        try:
            usual = tempfile.gettempdir()
            self._folder = Path(tempfile.mkdtemp("", "triage-", usual if len(usual) <= _LONGEST_FOLDER else "/tmp"))
            self.socket = self._folder / "ssh"
            self.close = weakref.finalize(self, _clear_away, os.getpid(), self._processes, self._pipes, self._folder)
            self._start(known_hosts, options)
        except OSError as error:
            raise TargetError(
                f"ssh cannot be started on this machine: {error}. Check TMPDIR, and its limits."
            ) from error

    def _start(self, known_hosts: Path, options: dict[str, str]) -> None:
        for name in ("question", "answer"):
            os.mkfifo(self._folder / name, 0o600)
            self._pipes.append(os.open(self._folder / name, os.O_RDWR))
        (self._folder / "log").touch()
        master = {"ControlMaster": "yes", "ControlPath": command.quoted(self.socket)}
        janitor = ["/bin/sh", "-c", _JANITOR, "triage-janitor", *command.through(self.socket, "-O", "exit", "target")]
        with (self._folder / "errors").open("wb") as errors:
            common = {"env": self._environment(), "stdout": subprocess.DEVNULL, "stderr": errors}
            self._processes.append(
                subprocess.Popen(
                    command.login(self.route, known_hosts, self._folder / "log", master | options),
                    stdin=subprocess.DEVNULL,
                    # Only the user's ProxyCommand has a use for the terminal, to ask for a code of its own.
                    start_new_session=not (self.route.option("proxycommand") and os.isatty(0)),
                    **common,  # type: ignore[call-overload]
                )
            )
            self._processes.append(subprocess.Popen(janitor, stdin=subprocess.PIPE, start_new_session=True, **common))  # type: ignore[call-overload]

    def _environment(self) -> dict[str, str]:
        asking = {"SSH_ASKPASS": str(_ASKPASS), "SSH_ASKPASS_REQUIRE": "force", "TRIAGE_ASKPASS": str(self._folder)}
        environment = {"DISPLAY": "none"} | dict(os.environ) | asking  # before 8.4, ssh asks only if there is a display
        if environment.get("SHELL", "").endswith(("/nologin", "/false")):  # a service's; ssh runs a proxy with it
            environment["SHELL"] = "/bin/sh"
        return environment

    @property
    def is_running(self) -> bool:
        return self._processes[0].poll() is None

    @property
    def log(self) -> str:
        """ssh's own words. A server's banner and a proxy's complaints are not among them."""
        return (self._folder / "log").read_text(errors="replace")

    @property
    def errors(self) -> str:
        return (self._folder / "errors").read_text(errors="replace")

    def questions(self, timeout: float) -> list[tuple[str, str]]:
        """Each with its kind: `none` only tells, `confirm` wants a yes, and the rest have none."""
        waiting = select.poll()
        waiting.register(self._pipes[0], select.POLLIN)
        heard = os.read(self._pipes[0], 1 << 16).decode(errors="replace") if waiting.poll(timeout * 1000) else ""
        return [(kind, text) for kind, _, text in (asked.partition("\n") for asked in heard.split("\0")[:-1])]

    def answer(self, text: str) -> None:
        os.write(self._pipes[1], text.partition("\n")[0].encode(errors="surrogateescape") + b"\n")


def _clear_away(owner: int, processes: list["subprocess.Popen[bytes]"], pipes: list[int], folder: Path) -> None:
    if os.getpid() != owner:
        return
    for process in processes:
        process.terminate()  # so that ssh ends its proxy, and says goodbye
    for process in processes:
        try:
            process.communicate(timeout=1)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
    for pipe in pipes:
        os.close(pipe)
    shutil.rmtree(folder, ignore_errors=True)


def begin(target: SshTarget, known_hosts: Path) -> None:
    """Starts a login ahead of the session that will want it, where no other connection has a part in it."""
    route = ask_openssh(target)
    if not (route.option("proxyjump") or os.access(route.option("controlpath"), os.F_OK)):
        _begun[target] = LoginProcess(route, known_hosts, {})


def begun_for(target: SshTarget) -> LoginProcess | None:
    return _begun.pop(target, None)

"""The SSH transport."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from triage.core.errors import TargetError, UsageError
from triage.core.models import KEYLESS, Identity, SshTarget
from triage.core.transport import Prompts
from triage.transports.base import Link, ShellTransport
from triage.transports.ssh.dialer import Client, Connection, Dialer, JumpHost
from triage.transports.ssh.route import uses_openssh
from triage.transports.ssh.shell_starter import ShellStarter


def client_named(name: str | None, prompts: Prompts, known_hosts: Path, warn: Callable[[str], None]) -> Client:
    if uses_openssh(name):
        from triage.transports.ssh.openssh.client import OpenSsh

        return OpenSsh(prompts, known_hosts, warn)
    if name == "openssh":
        raise UsageError("TRIAGE_SSH_CLIENT is `openssh`, but there is no ssh program. Install OpenSSH's client.")
    from triage.transports.ssh.fallback.client import Paramiko

    return Paramiko(prompts, known_hosts, warn)


class SshTransport(ShellTransport):
    def __init__(
        self,
        target: SshTarget,
        prompts: Prompts,
        known_hosts: Path,
        timeout: float,
        warn: Callable[[str], None],
        jump_hosts: dict[str, JumpHost] | None = None,
        client: str | None = None,
    ) -> None:
        super().__init__(target.host, timeout)
        self.dialer = Dialer(client_named(client, prompts, known_hosts, warn), {} if jump_hosts is None else jump_hosts)
        self._target = target
        self._starter = ShellStarter(target, prompts, self._end_the_idle_shell)
        self._connection: Connection | None = None

    def connect(self) -> Identity:
        if self._connection and self._connection.is_open:
            with suppress(TargetError):  # it may have died quietly while a person was deciding
                return self._identity_of(self._connection)
        self.close()
        self._connection = self.dialer.dial(self._target)
        return self._identity_of(self._connection)

    def try_fresh_login(self) -> bool:
        assert self._connection
        fresh, is_keyless = None, self._connection.host_key.startswith(KEYLESS)
        try:
            fresh = self.dialer.dial(self._target, anew=self._connection.host_key)
            if fresh.host_key != self._connection.host_key and not is_keyless:
                raise TargetError("another machine answered")
            self._starter.start(fresh).close()
        except TargetError:
            if fresh:
                fresh.close()
            return False
        if is_keyless:  # the approval holds for that connection alone
            fresh.close()
            return True
        self.close()
        self._connection = fresh
        return True

    def close(self) -> None:
        self._reading = None  # its channel goes with the connection, and the target ends what it was running
        if self._connection:
            self._connection.close()

    def _end_the_idle_shell(self) -> None:
        if self._reading:
            self._reading.link.close()
            self._reading = None

    def _identity_of(self, connection: Connection) -> Identity:
        how = {"key_unchecked_by": connection.unchecked_by, "shared_login": connection.is_shared}
        return self._identify(connection.host_key).model_copy(update=how)

    def _open_link(self) -> Link:
        assert self._connection
        return self._starter.start(self._connection)

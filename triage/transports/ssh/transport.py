"""The SSH transport."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from triage.core.errors import TargetError
from triage.core.models import Identity, SshTarget
from triage.core.transport import Prompts
from triage.transports.base import Link, ShellTransport
from triage.transports.ssh.channel import ShellStarter
from triage.transports.ssh.connection import Connection, Dialer, JumpHost
from triage.transports.ssh.login import Credentials


class SshTransport(ShellTransport):
    def __init__(
        self,
        target: SshTarget,
        prompts: Prompts,
        known_hosts: Path,
        timeout: float,
        warn: Callable[[str], None],
        jump_hosts: dict[str, JumpHost] | None = None,
    ) -> None:
        super().__init__(target.host, timeout)
        self.dialer = Dialer(target, Credentials(prompts), known_hosts, warn, {} if jump_hosts is None else jump_hosts)
        self._starter = ShellStarter(bool(target.sudo), prompts)
        self._connection: Connection | None = None

    def connect(self) -> Identity:
        if self._connection and self._connection.is_open:
            with suppress(TargetError):  # it may have died quietly while a person was deciding
                return self._identify(self._connection.host_key)
        self.close()
        self._connection = self.dialer.dial()
        return self._identify(self._connection.host_key)

    def try_fresh_login(self) -> bool:
        assert self._connection
        fresh = None
        try:
            fresh = self.dialer.dial()
            if fresh.host_key != self._connection.host_key:
                raise TargetError("another machine answered")
            self._starter.start(fresh).close()
        except TargetError:
            if fresh:
                fresh.close()
            return False
        self.close()
        self._connection = fresh
        return True

    def close(self) -> None:
        self._reading = None  # its channel goes with the connection, and the target ends what it was running
        if self._connection:
            self._connection.close()

    def _open_link(self) -> Link:
        assert self._connection
        return self._starter.start(self._connection)

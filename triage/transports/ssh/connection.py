"""One authenticated SSH connection, through any jump hosts, on which nothing can wait for ever."""

import logging
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import cast

import paramiko

from triage.core.errors import TargetError
from triage.core.models import SshTarget
from triage.transports.base import PATIENCE, LinkClosed
from triage.transports.ssh.config import Route, resolve
from triage.transports.ssh.host_keys import HostKeys
from triage.transports.ssh.login import Credentials

logging.getLogger("paramiko").addHandler(logging.NullHandler())  # or it prints its tracebacks

_PAUSES = (0.3, 1.0, 2.0)  # a busy sshd drops some newcomers
_MAX_JUMPS = 8
_LOGIN_SECONDS = 120  # a person may have to fetch a second factor
FAILURES = (paramiko.SSHException, EOFError, OSError)


class _Dropped(Exception):
    """The server hung up before it said hello."""


class JumpHost:
    """One connection, shared by all that go through that host, for as long as it lasts."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: Connection | None = None
        self._failure: tuple[float, TargetError] | None = None

    def connection(self, dial: Callable[[], "Connection"]) -> "Connection":
        asked_at = time.monotonic()
        with self._lock:
            if self._failure and self._failure[0] > asked_at:  # those who waited for that try do not each repeat it
                raise self._failure[1]
            if not (self._open and self._open.is_open):
                try:
                    self._open = dial()
                except TargetError as error:
                    self._failure = time.monotonic(), error
                    raise
            return self._open


class Dialer:
    def __init__(
        self,
        target: SshTarget,
        credentials: Credentials,
        known_hosts: Path,
        warn: Callable[[str], None],
        jump_hosts: dict[str, JumpHost],
    ) -> None:
        self._jump_hosts = jump_hosts
        self.credentials = credentials
        self.known_hosts = known_hosts
        self.progress: Callable[[str], None] = lambda step: None
        self._target = target
        self._warn = warn

    def dial(self) -> "Connection":
        route = resolve(self._target, self._warn)
        self.progress(f"Your SSH settings give {route.user}@{route.host}, port {route.port}.")
        via, way = None, ""
        for hop in self._hops(route, depth=0)[:-1]:
            way += repr(hop)
            via = self._jump_hosts.setdefault(way, JumpHost()).connection(partial(Connection, hop, via, self))
        return Connection(route, via, self)

    def _hops(self, route: Route, depth: int) -> list[Route]:
        if depth > _MAX_JUMPS:
            raise TargetError(
                f"The jump hosts of {route.alias} go round in a circle. Check ProxyJump in your ssh_config."
            )
        arguments = self._target.ssh_arguments  # of which OpenSSH hands only -F on to a jump host
        config = next((path for flag, path in pairwise(arguments) if flag == "-F"), self._target.ssh_config)
        same_config = {"ssh_config": config}
        jumps = [resolve(SshTarget.at(it).model_copy(update=same_config), self._warn) for it in route.jumps]
        before = self._hops(jumps[0], depth + 1) if jumps else []
        return [*before, *(replace(it, proxy_command=None) for it in jumps[1:]), route]


class Connection:
    def __init__(self, route: Route, via: "Connection | None", dialer: Dialer) -> None:
        self.route = route
        self._via = via
        self._proxy: subprocess.Popen[bytes] | None = None
        self._ssh: paramiko.Transport | None = None
        host_keys = HostKeys(route, dialer.known_hosts)
        try:
            ssh = self._greet(host_keys)
            dialer.progress(f"{route.alias} answers as {ssh.remote_version}.")
            key = ssh.get_remote_server_key()
            host_keys.check(key, dialer.credentials.prompts)
            self.host_key = key.fingerprint
            dialer.progress(f"Its host key {key.fingerprint} is known.")
            dialer.credentials.log_in(ssh, route)
            dialer.progress(f"The login as {route.user} works.")
        except BaseException:
            self.close()
            raise

    def open_session(self) -> paramiko.Channel:
        for pause in (*_PAUSES, None):
            with self.watched():
                assert self._ssh
                try:
                    return self._ssh.open_session(timeout=PATIENCE)
                except paramiko.SSHException:
                    if pause is None or not self._ssh.is_active():
                        raise
            time.sleep(pause or 0)  # sshd frees a channel's slot a moment after it closes
        raise AssertionError("unreachable")

    @contextmanager
    def watched(self, seconds: float = PATIENCE) -> Iterator[None]:
        """Several paramiko calls have no time limit of their own; closing the connection ends them."""
        watchdog = threading.Timer(seconds, self.close)
        watchdog.daemon = True
        watchdog.start()
        try:
            yield
        except FAILURES as error:
            raise self.lost(str(error)) from error
        finally:
            watchdog.cancel()

    def close_if_dead(self) -> None:
        with suppress(LinkClosed), self.watched():
            assert self._ssh
            self._ssh.global_request("keepalive@openssh.com", wait=True)

    def lost(self, cause: str = "") -> LinkClosed:
        detail = f" ({cause.strip()})" if cause.strip() else ""
        return LinkClosed(f"The connection to {self.route.alias} was lost{detail}. Check that it is up and reachable.")

    @property
    def is_open(self) -> bool:
        return self._ssh is not None and self._ssh.is_active()

    def _greet(self, host_keys: HostKeys) -> paramiko.Transport:
        for pause in _PAUSES:
            with suppress(_Dropped):
                return self._greet_once(host_keys)
            self.close()
            time.sleep(pause)
        try:
            return self._greet_once(host_keys)
        except _Dropped:
            raise TargetError(
                f"{self.route} hangs up without an SSH greeting. Check the port; or its sshd is overloaded, or bans us."
            ) from None

    def _greet_once(self, host_keys: HostKeys) -> paramiko.Transport:
        route, limit = self.route, self.route.connect_timeout or PATIENCE
        self._ssh = ssh = paramiko.Transport(self._socket(limit))
        ssh.banner_timeout = ssh.handshake_timeout = limit
        ssh.auth_timeout = _LOGIN_SECONDS
        options = ssh.get_security_options()
        options.key_types = host_keys.preferring_known(tuple(options.key_types))
        started = time.monotonic()
        try:
            ssh.start_client(timeout=2 * limit)
            ssh.get_remote_server_key()
        except paramiko.ssh_exception.IncompatiblePeer as error:
            raise TargetError(
                f"The SSH server of {route.alias} shares no algorithm with Triage: {error}. Upgrade it if old; "
                "else let it offer curve25519-sha256, an AES cipher and an Ed25519 host key."
            ) from error
        except FAILURES as error:
            if complaint := self._proxy_complaint():
                raise TargetError(
                    f"The ProxyCommand for {route.alias} failed: {complaint}. Check it in your ssh_config."
                ) from error
            if time.monotonic() - started < limit and not ssh.remote_version:
                raise _Dropped from error
            raise TargetError(
                f"{route} accepts the connection but does not speak SSH in time. Check the port, and its console."
            ) from error
        return ssh

    def _socket(self, limit: float) -> socket.socket:
        route = self.route
        if self._via and self._via._ssh:
            try:
                tunnel = self._via._ssh.open_channel("direct-tcpip", (route.host, route.port), ("", 0), timeout=limit)
            except FAILURES as error:
                self._via.close_if_dead()
                raise TargetError(
                    f"The jump host {self._via.route.alias} cannot reach {route.host} port {route.port} ({error}). "
                    "Check the address, and that the jump host allows forwarding."
                ) from error
            return cast(socket.socket, tunnel)
        if route.proxy_command:
            ours, theirs = socket.socketpair()
            with theirs:
                self._proxy = subprocess.Popen(
                    ["/bin/sh", "-c", f"exec {route.proxy_command}"],
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=subprocess.PIPE,
                )
            return ours
        try:
            direct = socket.create_connection((route.host, route.port), timeout=limit)
        except (OSError, UnicodeError) as error:
            why = error.strerror if isinstance(error, OSError) else None
            raise TargetError(
                f"Cannot reach {route.host} port {route.port}: {why or error}. "
                "Check the name and the port, and that sshd is running there."
            ) from error
        direct.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return direct

    def _proxy_complaint(self) -> str:
        if self._proxy is None:
            return ""
        try:
            return self._proxy.communicate(timeout=1)[1].decode(errors="replace").strip()[-300:] or "it exited"
        except subprocess.TimeoutExpired:
            return ""

    def close(self) -> None:
        if self._ssh:
            with suppress(*FAILURES):
                self._ssh.sock.shutdown(socket.SHUT_RDWR)  # wakes paramiko's thread at once
            with suppress(*FAILURES):
                self._ssh.close()
        if self._proxy:
            self._proxy.kill()
            self._proxy.wait()

"""A paramiko channel, as a link to a shell."""

import threading
from typing import TYPE_CHECKING

from triage.transports.base import PATIENCE, LinkClosed

if TYPE_CHECKING:
    from triage.transports.ssh.fallback.connection import Connection

_CHUNK = 64 * 1024


class _Doorbell(threading.Event):
    """paramiko may ring it, but not reset it. Its own pollable pipe loses a ring when both streams are busy."""

    def clear(self) -> None:
        pass

    def answer(self, timeout: float) -> None:
        self.wait(timeout)
        super().clear()


class Channel:
    def __init__(self, connection: "Connection", command: str, *, terminal: bool = False) -> None:
        self.merged = terminal
        self._connection = connection
        self._channel = connection.open_session()
        with connection.watched():
            if terminal:
                self._channel.get_pty(term="dumb")
            self._channel.exec_command(command)
        self._doorbell = _Doorbell()
        self._channel.in_buffer.set_event(self._doorbell)
        self._channel.in_stderr_buffer.set_event(self._doorbell)

    def send(self, data: bytes) -> None:
        for start in range(0, len(data), _CHUNK):
            with self._connection.watched(4 * PATIENCE):
                self._channel.sendall(data[start : start + _CHUNK])

    def receive(self, timeout: float) -> tuple[bytes, bytes]:
        channel = self._channel
        if not (channel.recv_ready() or channel.recv_stderr_ready() or channel.eof_received or channel.closed):
            self._doorbell.answer(timeout)
        ended = channel.eof_received or channel.closed
        errors = channel.recv_stderr(16 * _CHUNK) if channel.recv_stderr_ready() else b""
        output = channel.recv(16 * _CHUNK) if channel.recv_ready() else b""
        if ended and not (output or errors):
            raise self._connection.lost()
        return output, errors

    def close(self) -> None:
        if self._connection.is_open:
            try:
                with self._connection.watched():
                    self._channel.close()
            except LinkClosed:
                return

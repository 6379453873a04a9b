"""A long-lived `sh` that is sent scripts, and whose two streams are cut into pieces at random markers."""

import secrets
import time
from collections import deque
from typing import NamedTuple, Protocol

from triage.core.errors import TargetError
from triage.core.names import system_name


class LinkClosed(TargetError):
    """The shell at the other end is gone."""


class Link(Protocol):
    """The standard streams of a running `/bin/sh -s`."""

    merged: bool  # on a terminal, errors arrive among the output

    def send(self, data: bytes) -> None: ...

    def receive(self, timeout: float) -> tuple[bytes, bytes]:
        """What has arrived on each stream, which is nothing if the time ran out. Raises LinkClosed at the end."""

    def close(self) -> None: ...


class Output(NamedTuple):
    data: bytes
    is_error: bool


class Mark(NamedTuple):
    name: str
    value: str


class _Stream:
    def __init__(self, marker: bytes) -> None:
        self.pieces: deque[bytes | Mark] = deque()
        self._marker = marker
        self._held = b""

    def feed(self, data: bytes) -> None:
        data = self._held + data
        while (start := data.find(self._marker)) >= 0 and (end := data.find(b"\n", start + 1)) >= 0:
            name, _, value = data[start + len(self._marker) : end].decode(errors="replace").partition(" ")
            self.pieces += [data[:start], Mark(name, value)]
            data = data[end + 1 :]
        if start < 0:  # the end of the data may be the beginning of a marker
            start = data.rfind(b"\n", -len(self._marker))
            if start < 0 or not self._marker.startswith(data[start:]):
                start = len(data)
        self.pieces.append(data[:start])
        self._held = data[start:]


class Shell:
    def __init__(self, link: Link) -> None:
        self.link = link
        nonce = secrets.token_hex(12)
        self._streams = [_Stream(f"\n{nonce} ".encode()) for _ in range(1 if link.merged else 2)]
        printed = f"""printf '\\n{nonce} %s\\n' "$*\""""
        self.mark_function = f"mark() {{ {'' if link.merged else printed + ' >&2; '}{printed}; }}\n"

    def send(self, script: str) -> None:
        self.link.send(system_name(script).encode(errors="surrogateescape"))

    def next(self, deadline: float) -> Output | Mark | None:
        """The next piece, or None at the deadline. A mark comes after all that both streams printed before it."""
        while True:
            for index, stream in enumerate(self._streams):
                while stream.pieces and isinstance(data := stream.pieces[0], bytes):
                    stream.pieces.popleft()
                    if data:
                        return Output(data, is_error=index == 1)
            if all(stream.pieces for stream in self._streams):
                mark, *_ = [stream.pieces.popleft() for stream in self._streams]
                assert isinstance(mark, Mark)
                return mark
            if (remaining := deadline - time.monotonic()) <= 0:
                return None
            for stream, arrived in zip(self._streams, self.link.receive(remaining), strict=False):
                stream.feed(arrived)

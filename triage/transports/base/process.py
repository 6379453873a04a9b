"""A link to a shell through the standard streams of a process on this machine."""

import os
import select
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress

from triage.transports.base.shell import LinkClosed

_LONGEST_STALL = 60  # seconds for which it may take none of what is sent


class ProcessLink:
    def __init__(
        self,
        command: Sequence[str],
        lost: str,
        env: Mapping[str, str],
        merged: bool = False,
        ends_with_us: bool = False,
    ) -> None:
        """`lost` is the message for its end. It gets none of our terminal's signals."""
        self.merged = merged
        self._lost, self._ends_with_us = lost, ends_with_us
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            command, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, env=env, start_new_session=True
        )
        self._pipes = [pipe for pipe in (self._process.stdin, self._process.stdout, self._process.stderr) if pipe]
        self._input, self._output, self._errors = (pipe.fileno() for pipe in self._pipes)
        os.set_blocking(self._input, False)
        self._writable, self._readable = select.poll(), select.poll()
        self._writable.register(self._input, select.POLLOUT)
        self._readable.register(self._output, select.POLLIN)
        self._readable.register(self._errors, select.POLLIN)

    def send(self, data: bytes) -> None:
        unsent = memoryview(data)
        while unsent:
            if self._pipes[0].closed or not self._writable.poll(_LONGEST_STALL * 1000):
                raise LinkClosed(self._lost)
            try:
                unsent = unsent[os.write(self._input, unsent) :]
            except BrokenPipeError as error:
                raise LinkClosed(self._lost) from error

    def receive(self, timeout: float) -> tuple[bytes, bytes]:
        if self._pipes[0].closed:
            raise LinkClosed(self._lost)
        arrived = {stream: os.read(stream, 1 << 16) for stream, _ in self._readable.poll(timeout * 1000)}
        if arrived.get(self._output) == b"" and not arrived.get(self._errors):
            raise LinkClosed(self._lost)
        if arrived.get(self._errors) == b"":
            self._readable.unregister(self._errors)
        return arrived.get(self._output, b""), arrived.get(self._errors, b"")

    def close(self) -> None:
        for pipe in self._pipes:
            with suppress(OSError):
                pipe.close()
        if self._ends_with_us:
            self._process.kill()
            self._process.wait()
        else:
            threading.Thread(target=self._process.wait, daemon=True).start()  # a write that overruns is left to finish

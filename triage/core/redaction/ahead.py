"""Redacts what a batch has printed so far, while the target is still at work on the rest."""

import threading
from contextlib import suppress
from functools import cache
from queue import SimpleQueue
from typing import Self

from triage.core.redaction.redactor import Redactor

_LONGEST = 128 * 1024  # characters; work on more would hold up the thread that keeps the deadlines


class RedactingAhead:
    """Use it in a `with` block. After that, `redact` has nothing left to do for a text that was expected."""

    def __init__(self, redactor: Redactor) -> None:
        self.redact = cache(redactor.redact)
        self._texts: SimpleQueue[str | None] = SimpleQueue()
        self._worker: threading.Thread | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._worker:
            self._texts.put(None)
            self._worker.join()

    def expect(self, *texts: str) -> None:
        for text in texts:
            if len(text) <= _LONGEST:
                self._texts.put(text)
        if not self._worker:
            self._worker = threading.Thread(target=self._work, daemon=True)
            self._worker.start()

    def _work(self) -> None:
        while (text := self._texts.get()) is not None:
            with suppress(Exception):  # it is raised again when the text is asked for
                self.redact(text)

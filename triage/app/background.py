"""A thread that works until it is closed, and can be woken while it rests."""

import threading
from collections.abc import Callable


class Background:
    def __init__(self, work: Callable[[], None]) -> None:
        self.news, self.closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=work, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        """Returns once the work has."""
        self.closed.set()
        self.news.set()
        self._thread.join()

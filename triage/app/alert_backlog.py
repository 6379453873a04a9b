"""Works off the looks that alerts wait for: each when it is due, and only as many at once as the limit allows."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from triage.app.alert import dangers_in
from triage.app.background import Background
from triage.app.operations import App
from triage.app.records import OPEN
from triage.core.session import Session

if TYPE_CHECKING:
    from triage.app.job_queue import JobQueue
    from triage.app.runner import Runner

_BUSY_SECONDS = 0.25
_MOST_QUEUED = 8  # an approval, or an alert about danger, waits behind these
_LONGEST_HOLD = 30
_REVIEW_SECONDS = 10  # for what another service took before it died, and for what a dead worker left


class Backlog:
    """The journal holds the backlog, so a new process carries on wherever the last one stopped."""

    def __init__(self, app: App, runner: "Runner | JobQueue") -> None:
        self._app, self._runner = app, runner
        self._sent: dict[tuple[str, datetime], float] = {}  # when each look was last given to the runner
        self._taking = threading.Lock()
        self._background = Background(self._work)
        self._background.start()

    @contextmanager
    def held(self) -> Iterator[None]:
        """For a short while, no look begins. They would slow the answer to a notification about many hosts."""
        with ExitStack() as holding:
            if self._taking.acquire(blocking=False):
                holding.callback(self._taking.release)
            yield

    def add(self, session: Session) -> None:
        if any(dangers_in(said.text) for said in session.state.testimony.unheard):  # danger must wait for nothing
            self._runner.schedule(session.id, session.state.created)
        self._background.news.set()

    def close(self) -> None:
        self._background.close()

    def _work(self) -> None:
        while not self._background.closed.is_set():
            if self._taking.acquire(timeout=_LONGEST_HOLD):
                self._taking.release()
            self._background.news.clear()
            began = time.monotonic()
            try:
                is_empty = not self._hand_out()
            except Exception:
                logging.getLogger("triage").exception("The alerts' backlog could not be worked off.")
                is_empty = True
            if is_empty:
                self._background.news.wait(_REVIEW_SECONDS)
            else:  # a long backlog must leave time for the looks themselves
                self._background.closed.wait(max(_BUSY_SECONDS, 4 * min(time.monotonic() - began, 1)))

    def _hand_out(self) -> bool:
        """Returns whether any look is outstanding."""
        records, now = self._app.records, datetime.now(UTC)
        looks = sorted(
            (summary.look_due, summary.session_id) for summary in records.summaries(statuses=OPEN) if summary.look_due
        )
        lately = time.monotonic() - _REVIEW_SECONDS
        self._sent = {look: sent for look, sent in self._sent.items() if sent > lately}
        unsent = [(session_id, due) for due, session_id in looks if due <= now and (session_id, due) not in self._sent]
        room = self._room() if unsent else 0
        for session_id, due in unsent[:room]:
            self._runner.schedule(session_id, records.creation(session_id))
            self._sent[session_id, due] = time.monotonic()
        return bool(looks)

    def _room(self) -> int:
        below_the_limit = self._app.settings.max_running - self._runner.load
        return max(0, min(below_the_limit, _MOST_QUEUED - self._runner.queued))

"""With PostgreSQL, the service's sessions go through a Procrastinate queue to `triage worker`."""

import logging
import signal
from contextlib import closing, suppress
from types import FrameType

import procrastinate
import psycopg
from procrastinate.exceptions import AlreadyEnqueued, ConnectorException

from triage.app.notifier import Notifier
from triage.app.operations import App
from triage.app.queue_schema import bring_up_to_date
from triage.app.runner import advance_and_notify
from triage.core.events import SessionCreated
from triage.core.journal.database import Query

log = logging.getLogger("triage")
_TASK = "advance"
_QUEUED = Query("SELECT queueing_lock FROM procrastinate_jobs WHERE status = 'todo'", {})


def _conninfo(app: App) -> str:
    assert app.settings.database_url
    return app.settings.database_url.get_secret_value()


class JobQueue:
    def __init__(self, app: App) -> None:
        bring_up_to_date(_conninfo(app))
        self._app = app
        self._queue = procrastinate.App(connector=procrastinate.SyncPsycopgConnector(conninfo=_conninfo(app))).open()

    @property
    def load(self) -> int:
        """A session that is still in the alerts' backlog is not counted."""
        running = self._app.records.summaries(statuses=["running"])
        at_work = {summary.session_id for summary in running if summary.driver == "service" and not summary.look_due}
        return len(at_work | {session_id for (session_id,) in self._app.journal.rows(_QUEUED)})

    @property
    def queued(self) -> int:
        return len(self._app.journal.rows(_QUEUED))

    def schedule(self, session_id: str, created: SessionCreated) -> None:
        # If the database is away, the service's next review finds the session again.
        with suppress(AlreadyEnqueued, ConnectorException):
            self._queue.configure_task(_TASK, queueing_lock=session_id).defer(session_id=session_id)

    def close(self) -> None:
        self._app.wiring.stopping.set()
        self._queue.close()


def work(app: App, concurrency: int) -> None:
    """Until SIGTERM or Ctrl-C, after which each session finishes the step that it is in."""
    bring_up_to_date(_conninfo(app))
    notifier, stopping = Notifier(app), app.wiring.stopping
    queue = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=_conninfo(app)))

    # The session's lease, and not a lock of the queue's, keeps two workers apart, since it ends with a killed one.
    @queue.task(name=_TASK)
    def advance(session_id: str) -> None:
        advance_and_notify(app, notifier, session_id, stopping)

    def stop(number: int, frame: FrameType | None) -> None:
        stopping.set()
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    with closing(notifier), suppress(KeyboardInterrupt):
        while not stopping.is_set():
            try:
                queue.run_worker(concurrency=concurrency, delete_jobs="always", install_signal_handlers=False)
            except (ConnectorException, psycopg.OperationalError) as error:
                log.warning("The queue cannot be reached (%s). Trying again.", type(error).__name__)
            stopping.wait(1)

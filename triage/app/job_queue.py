"""With PostgreSQL, the service's sessions go through a Procrastinate queue to `triage worker`."""

import logging
import signal
from contextlib import suppress
from types import FrameType

import procrastinate
import psycopg
from procrastinate.exceptions import AlreadyEnqueued, ConnectorException

from triage.app.notifier import Notifier
from triage.app.operations import App
from triage.app.runner import advance_and_notify
from triage.core.events import SessionCreated
from triage.core.files import locked

log = logging.getLogger("triage")
_TASK = "advance"


def _conninfo(app: App) -> str:
    assert app.settings.database_url
    return app.settings.database_url.get_secret_value()


def _install_schema(app: App) -> None:
    with locked(app.settings.home / "schema.lock"), psycopg.connect(_conninfo(app)) as connection:
        if connection.execute("SELECT to_regclass('procrastinate_jobs')").fetchone() == (None,):
            connection.execute(procrastinate.schema.SchemaManager.get_schema().encode())


class JobQueue:
    def __init__(self, app: App) -> None:
        _install_schema(app)
        self._app = app
        self._queue = procrastinate.App(connector=procrastinate.SyncPsycopgConnector(conninfo=_conninfo(app))).open()

    @property
    def load(self) -> int:
        return sum(summary.driver == "service" for summary in self._app.records.summaries(statuses=["running"]))

    def schedule(self, session_id: str, created: SessionCreated) -> None:
        # If the database is away, the service's next review finds the session again.
        with suppress(AlreadyEnqueued, ConnectorException):
            self._queue.configure_task(_TASK, queueing_lock=session_id).defer(session_id=session_id)

    def close(self) -> None:
        self._queue.close()


def work(app: App, concurrency: int) -> None:
    """Until SIGTERM or Ctrl-C, after which each session finishes the step that it is in."""
    _install_schema(app)
    notifier, stopping = Notifier(app.settings), app.wiring.stopping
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
    with suppress(KeyboardInterrupt):
        while not stopping.is_set():
            try:
                queue.run_worker(concurrency=concurrency, delete_jobs="always", install_signal_handlers=False)
            except (ConnectorException, psycopg.OperationalError) as error:
                log.warning("The queue cannot be reached (%s). Trying again.", type(error).__name__)
            stopping.wait(1)

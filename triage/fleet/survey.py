"""Diagnoses many hosts at once, each in a session of its own."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from typing import Any

from triage.app.inventory import Host
from triage.app.operations import App
from triage.app.report import Report
from triage.core.errors import UsageError


@dataclass(frozen=True)
class Skipped:
    host: str
    reason: str


def survey(
    app: App, hosts: Sequence[Host], parallel: int, authorization: str | None, **options: Any
) -> Iterator[Report | Skipped]:
    """Yields each host's result as it comes. Only reports are kept, so that memory stays small."""
    stopping = app.wiring.stopping

    def examine(host: Host) -> Report | Skipped:
        try:
            session = app.start_on(host, authorization, **options)
        except UsageError as error:
            return Skipped(host.target.name, str(error))
        with app.drive(session) as driver:
            driver.advance_unattended(stopping.is_set)
        return app.report(session)

    pool = ThreadPoolExecutor(parallel, "host")
    try:
        for done in as_completed(pool.submit(examine, host) for host in hosts):
            yield done.result()
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)
        stopping.clear()  # the fixes that follow may need the model

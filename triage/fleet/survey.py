"""Diagnoses many hosts at once, each in a session of its own."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from typing import Any

from triage.app.inventory import Host
from triage.app.operations import App
from triage.app.report import Report
from triage.core.errors import UsageError
from triage.core.events import Ending
from triage.core.models import Level


@dataclass(frozen=True)
class Skipped:
    target: str
    reason: str


def is_unfinished(result: Report | Skipped) -> bool:
    return isinstance(result, Skipped) or result.status not in ("completed", "awaiting_approval")


def why_unfinished(result: Report | Skipped) -> str:
    return result.reason if isinstance(result, Skipped) else result.summary or result.question or "It did not finish."


def is_unreachable(result: Report | Skipped) -> bool:
    """It was tried, and did not answer, refused the login, or was lost on the way."""
    if isinstance(result, Skipped):
        return False
    return result.ending == Ending.TARGET_LOST or (result.ending == Ending.ERROR and not result.overview)


def level_of(result: Report | Skipped) -> Level:
    """A host that cannot be reached may well be down, so it is at least urgent."""
    own = Level.ROUTINE if isinstance(result, Skipped) else result.outcome or Level.ROUTINE
    return Level.URGENT if is_unreachable(result) and own is not Level.EMERGENCY else own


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

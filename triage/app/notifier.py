"""Tells people, through Apprise, that a session needs them."""

import logging
import threading
from contextlib import suppress
from typing import TYPE_CHECKING

from triage.app.operations import App
from triage.app.report import Report
from triage.core.change import Status
from triage.core.errors import JournalError, UsageError
from triage.core.events import LookEnded, Notice
from triage.core.extras import require_extra
from triage.core.models import Level
from triage.core.session import Session
from triage.core.text import one_line, plural

if TYPE_CHECKING:
    from apprise import Apprise

log = logging.getLogger("triage")
PAUSES: tuple[float, ...] = (1, 3, 10, 30, 60, 180, 600)  # seconds, before each further try
# In a chat, these would mention everyone or make a link out of what the target printed.
_INERT = str.maketrans("@<>[]", "\uff20\u2039\u203a()")


class Notifier:
    """Each notice goes to each address in a thread of its own, so that nothing waits for a slow one."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._channels: dict[int, Apprise] = {}
        for number, url in enumerate(app.settings.notify, start=1):
            require_extra("notify", "apprise")
            import apprise

            self._channels[number] = apprise.Apprise()
            if not self._channels[number].add(url):  # the address holds a secret, so it is not quoted
                raise UsageError(f"Address {number} of TRIAGE_NOTIFY is not one that Apprise knows. Correct it.")

    def tell(self, report: Report) -> None:
        if news := _news(report):
            self._send(report, *news)

    def tell_of_look(self, report: Report, look: LookEnded) -> None:
        """Whatever it found, since the session's last notice knew nothing of these alerts."""
        found = [finding for finding in report.findings if finding.key in look.found]
        if look.problem:
            result = f"The host could not be looked at: {look.problem}"
        elif found:
            others = f" ({plural(len(found) - 1, 'other new finding')})" if len(found) > 1 else ""
            result = f"Newly found: {found[0].title.rstrip('.')}{others}."
        else:
            result = f"A new look found nothing new. As before: {report.outcome_reason}"
        names = one_line(look.joined, 100)
        self._send(report, f"new alert {names} ({report.outcome})", f"{names}. {result}")

    def _send(self, report: Report, headline: str, text: str) -> None:
        link = f"{self._app.settings.public_url.rstrip('/')}/#/sessions/{report.session_id}"
        title, body = f"{report.target}: {_inert(headline)}", f"{_inert(text)}\n{link}"
        for number in self._channels:
            threading.Thread(target=self._deliver, args=(number, report.session_id, title, body)).start()

    def _deliver(self, number: int, session_id: str, title: str, body: str) -> None:
        for pause in (*PAUSES, None):
            if self._channels[number].notify(title=title, body=body, body_format="text"):
                return
            if pause == PAUSES[0]:
                log.warning("Address %s of TRIAGE_NOTIFY did not take a notice. Trying again.", number)
            if pause is None or self._app.wiring.stopping.wait(pause):
                break
        failure = f'The notice "{title}" could not be sent to address {number} of TRIAGE_NOTIFY. Check that address.'
        log.warning("Session %s: %s", session_id, failure)
        with suppress(JournalError):
            Session(self._app.journal, session_id).record(Notice(text=failure))


def _inert(text: str) -> str:
    return one_line(text, 300).translate(_INERT).replace("://", ": //")


def _news(report: Report) -> tuple[str, str] | None:
    if waiting := next((change for change in report.remediations if change.status is Status.PENDING), None):
        return f"a change waits for approval ({report.outcome})", waiting.title
    if report.question:
        return "a question waits for an answer", report.question
    if report.outcome and report.outcome.rank >= Level.URGENT.rank:
        return report.outcome, report.outcome_reason
    return ("the session failed", report.summary) if report.status == "failed" else None

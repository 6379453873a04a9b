"""Tells people, through Apprise, that a session needs them."""

import logging

from triage.app.report import Report
from triage.app.settings import Settings
from triage.core.change import Status
from triage.core.errors import UsageError
from triage.core.extras import require_extra
from triage.core.models import Level
from triage.core.text import one_line

log = logging.getLogger("triage")


class Notifier:
    def __init__(self, settings: Settings) -> None:
        self._public_url = settings.public_url.rstrip("/")
        self._channels = None
        if settings.notify:
            require_extra("notify", "apprise")
            import apprise

            self._channels = apprise.Apprise()
            for number, url in enumerate(settings.notify, start=1):
                if not self._channels.add(url):  # the address holds a secret, so it is not quoted
                    raise UsageError(f"Address {number} of TRIAGE_NOTIFY is not one that Apprise knows. Correct it.")

    def tell(self, report: Report) -> None:
        if self._channels is None or not (news := _news(report)):
            return
        # In a chat, these would mention everyone or make a link out of what the target printed.
        text = one_line(news[1], 300).translate(str.maketrans("@<>[]", "\uff20\u2039\u203a()")).replace("://", ": //")
        body = f"{text}\n{self._public_url}/#/sessions/{report.session_id}"
        if not self._channels.notify(title=f"{report.target}: {news[0]}", body=body, body_format="text"):
            log.warning("A notice about session %s could not be sent. Check TRIAGE_NOTIFY.", report.session_id)


def _news(report: Report) -> tuple[str, str] | None:
    if waiting := next((it for it in report.remediations if it.status is Status.PENDING), None):
        return f"a change waits for approval ({report.outcome})", waiting.title
    if report.question:
        return "a question waits for an answer", report.question
    if report.outcome and report.outcome.rank >= Level.URGENT.rank:
        return report.outcome, report.outcome_reason
    return ("the session failed", report.summary) if report.status == "failed" else None

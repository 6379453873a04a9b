"""Tells people, through Apprise, that a session needs them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from triage.app.operations import App
from triage.app.outbox import Letter, Outbox
from triage.app.report import Report
from triage.core.change import Status
from triage.core.errors import UsageError
from triage.core.events import LookBegan, LookEnded, Recorded
from triage.core.extras import require_extra
from triage.core.files import private_folder, write_whole
from triage.core.models import Level
from triage.core.session import Session, fold
from triage.core.state import State
from triage.core.text import one_line, plural

# In a chat, these would mention everyone or make a link out of what the target printed.
_INERT = str.maketrans("@<>[]", "\uff20\u2039\u203a()")


class Notifier:
    def __init__(self, app: App) -> None:
        self._app = app
        self._marks = app.journal.home / "untold"  # for each session at work, its last event that people know of
        self._outboxes: list[Outbox] = []
        for number, url in enumerate(app.settings.notify, start=1):
            require_extra("notify", "apprise")
            import apprise

            if not (channel := apprise.Apprise(url)):  # the address holds a secret, so it is not quoted
                raise UsageError(f"Address {number} of TRIAGE_NOTIFY is not one that Apprise knows. Correct it.")
            self._outboxes.append(Outbox(app.journal, number, url, channel))

    def close(self) -> None:
        for outbox in self._outboxes:
            outbox.close()

    def untold(self) -> set[str]:
        """The sessions that may have news. If their process has died, following them again tells it."""
        return {mark.name for mark in self._marks.glob("[!.]*")}

    @contextmanager
    def following(self, session: Session) -> Iterator[None]:
        """Tells what happens to the session meanwhile. The caller holds its lease."""
        mark = self._marks / session.id
        told = int(mark.read_text()) if mark.exists() else session.head.seq

        def keep_mark() -> None:
            if self._outboxes:
                write_whole(private_folder(self._marks) / session.id, str(told).encode())

        def tell_around_looks(recorded: Recorded) -> None:
            """What came before a look must not wait for it, nor its result for a model."""
            nonlocal told
            if isinstance(recorded.event, LookBegan | LookEnded):
                with suppress(OSError):  # it must not end the session, and is tried again below
                    self._tell_since(told, session)
                    told = session.head.seq
                    keep_mark()

        keep_mark()
        session.observer = tell_around_looks
        yield
        self._tell_since(told, session)
        mark.unlink(missing_ok=True)

    def tell(self, report: Report) -> None:
        if news := _news(report):
            self._send(report, *news)

    def _tell_since(self, seq: int, session: Session) -> None:
        for recorded in session.history[seq:]:
            if isinstance(look := recorded.event, LookEnded) and look.joined:
                report, names = self._app.report(session), one_line(look.joined, 100)
                self._send(report, f"new alert {names} ({report.outcome})", f"{names}. {_result_of(look, report)}")
        if session.state.status != "running" and _waits_for(session.state) != _waits_for(fold(session.history[:seq])):
            self.tell(self._app.report(session))

    def _send(self, report: Report, headline: str, text: str) -> None:
        link = f"{self._app.settings.public_url.rstrip('/')}/#/sessions/{report.session_id}"
        title, body = f"{report.target}: {_inert(headline)}", f"{_inert(text)}\n{link}"
        for outbox in self._outboxes:
            outbox.put(Letter(session_id=report.session_id, title=title, body=body))


def _waits_for(state: State) -> tuple[str, int, str | None]:
    return state.status, len(state.remediations), state.question


def _inert(text: str) -> str:
    return one_line(text, 300).translate(_INERT).replace("://", ": //")


def _news(report: Report) -> tuple[str, str] | None:
    if report.status == "awaiting_answer" and report.question:  # one about danger holds any change
        return "a question waits for an answer", report.question
    if waiting := next((change for change in report.remediations if change.status is Status.PENDING), None):
        return f"a change waits for approval ({report.outcome})", waiting.title
    if report.outcome and report.outcome.rank >= Level.URGENT.rank:
        return report.outcome, report.outcome_reason
    return ("the session failed", report.summary) if report.status == "failed" else None


def _result_of(look: LookEnded, report: Report) -> str:
    if look.problem:
        return f"The host could not be looked at: {look.problem}"
    if found := [finding for finding in report.findings if finding.key in look.found]:
        others = f" ({plural(len(found) - 1, 'other new finding')})" if len(found) > 1 else ""
        return f"Newly found: {found[0].title.rstrip('.')}{others}."
    gone = f", and no longer finds {', '.join(look.gone)}" if look.gone else ""
    return f"A new look found nothing new{gone}. As it stands: {report.outcome_reason}"

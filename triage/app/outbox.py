"""The notices for one address. Each is a file until it is sent, so any process carries on for one that was killed."""

import hashlib
import logging
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from triage.app.background import Background
from triage.core import events as ev
from triage.core.errors import JournalError
from triage.core.files import locked, private_folder, write_whole
from triage.core.journal.store import Journal
from triage.core.models import Model
from triage.core.session import Session

if TYPE_CHECKING:
    from apprise import Apprise

log = logging.getLogger("triage")
PAUSES: tuple[float, ...] = (1, 3, 10, 30, 60, 180, 600)  # seconds, before each further try
_REVIEW_SECONDS = 10  # for what another process has left


class Letter(Model):
    session_id: str
    title: str
    body: str


class Outbox:
    """It has a thread of its own, so that nothing waits for a slow address."""

    def __init__(self, journal: Journal, number: int, url: str, channel: "Apprise") -> None:
        self._journal, self._channel = journal, channel
        self._address = f"address {number} of TRIAGE_NOTIFY"  # the address itself holds a secret
        self._folder = journal.home / "notices" / hashlib.sha256(url.encode()).hexdigest()[:16]
        self._refused: dict[Path, tuple[int, float]] = {}  # how often, and when it is tried next
        self._background = Background(self._work)
        self._background.start()

    def put(self, letter: Letter) -> None:
        file = private_folder(self._folder) / f"{time.time_ns()}-{letter.session_id}.json"
        write_whole(file, letter.model_dump_json().encode())
        self._background.news.set()

    def close(self) -> None:
        """Sends what the address takes at once. The rest waits for the next start."""
        self._background.close()

    def _work(self) -> None:
        is_last_round = False
        while not is_last_round:
            self._background.news.clear()
            is_last_round = self._background.closed.is_set()
            try:
                pause = self._send_what_is_due()
            except Exception:
                log.exception("The notices for %s could not be worked off.", self._address)
                pause = _REVIEW_SECONDS
            self._background.news.wait(0 if is_last_round else pause)

    def _send_what_is_due(self) -> float:
        """Returns the seconds until it should look again."""
        files = sorted(self._folder.glob("*.json"))
        self._refused = {file: self._refused[file] for file in files if file in self._refused}
        for file in files:
            refusals, next_try = self._refused.pop(file, (0, 0.0))
            if next_try > time.monotonic():
                self._refused[file] = refusals, next_try
            elif not self._send(file, refusals):
                self._refused[file] = refusals + 1, time.monotonic() + PAUSES[refusals]
                if self._background.closed.is_set():
                    break
        return min([_REVIEW_SECONDS, *(next_try - time.monotonic() for _, next_try in self._refused.values())])

    def _send(self, file: Path, refusals: int) -> bool:
        """Returns whether the notice is dealt with."""
        with locked(self._folder / "lock"):
            if not file.exists():  # another process has sent it
                return True
            letter = Letter.model_validate_json(file.read_bytes())
            if not self._channel.notify(title=letter.title, body=letter.body, body_format="text"):
                if refusals == 0:
                    log.warning("A notice was not taken by %s. Trying again.", self._address)
                if refusals < len(PAUSES):
                    return False
                self._note_failure(letter)
            file.unlink()
        return True

    def _note_failure(self, letter: Letter) -> None:
        failure = f'The notice "{letter.title}" could not be sent to {self._address}. Check that address.'
        log.warning("Session %s: %s", letter.session_id, failure)
        with suppress(JournalError):
            Session(self._journal, letter.session_id).record(ev.Notice(text=failure))

"""One session's chain in the journal, with its state kept up to date."""

import secrets
from collections.abc import Callable, Iterable

from triage.core.errors import JournalError
from triage.core.events import Event, Recorded, SessionCreated
from triage.core.journal import chain
from triage.core.journal.store import Journal
from triage.core.state import State

Observer = Callable[[Recorded], None]


def new_id() -> str:
    return secrets.token_hex(6)


def fold(history: Iterable[Recorded]) -> State:
    rest = iter(history)
    first = next(rest, None)  # there is none if it was archived a moment ago
    if first is None or not isinstance(first.event, SessionCreated):
        raise JournalError("A session's first event is missing. Run `triage journal verify`.")
    state = State(first.event, first.at)
    try:
        for recorded in rest:
            state.apply(recorded)
    except LookupError as error:
        raise JournalError("A session's events do not fit together. Run `triage journal verify`.") from error
    return state


class Session:
    def __init__(self, journal: Journal, session_id: str, exported: list[chain.Link] | None = None) -> None:
        """`exported` is its verified events, if they come from a file. It is then only for reading."""
        self.journal = journal
        self.id = session_id
        self.observer: Observer = lambda recorded: None
        links = exported or list(journal.verified(session_id))
        self.head = chain.Head(links[-1].seq, links[-1].hash)
        self.history = list(map(chain.decode, links))
        self.state = fold(self.history)

    @classmethod
    def create(cls, journal: Journal, created: SessionCreated, *following: Event) -> "Session":
        session_id = new_id()
        journal.append(session_id, chain.EMPTY, [created, *following])
        return cls(journal, session_id)

    def record(self, *events: Event, require: Callable[[], None] = lambda: None) -> None:
        """Appends all of the events or none, and returns once they are durable.

        `require` sees the very state that the events will follow, and raises if they no longer fit it.
        """
        while events:
            require()
            if links := self.journal.append(self.id, self.head, events):
                self._absorb(links)
                return
            self.refresh()

    def refresh(self) -> None:
        """Takes in what other processes have appended."""
        self._absorb(list(self.journal.verified(self.id, after=self.head)))

    def _absorb(self, links: list[chain.Link]) -> None:
        news = [chain.decode(link) for link in links]
        for link, recorded in zip(links, news, strict=True):
            self.state.apply(recorded)
            self.history.append(recorded)
            self.head = chain.Head(link.seq, link.hash)
        for recorded in news:
            self.observer(recorded)

"""Keeps the index level with the journal. Whoever asks it something first brings it up to date."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, suppress
from itertools import islice
from typing import Any

import sqlalchemy as sa

from triage.core.errors import JournalError
from triage.core.files import locked
from triage.core.index import tables
from triage.core.index.entries import Entry, entry_of
from triage.core.index.tables import backups, remediations, sessions, stale
from triage.core.journal.schema import events
from triage.core.journal.store import Journal

_BATCH = 2000  # events, or stale sessions, for one transaction
_LONG_BACKLOG = 100_000  # events

Transaction = Callable[[], AbstractContextManager[sa.Connection]]

_POSITION = (
    sa.select(sessions.c.last_id, sessions.c.last_hash == events.c.hash)
    .outerjoin(events, events.c.id == sessions.c.last_id)
    .where(~sa.exists().where(stale.c.session_id == sessions.c.session_id))
    .order_by(sessions.c.last_id.desc())
    .limit(1)
)


class Index:
    def __init__(self, journal: Journal, warn: Callable[[str], None]) -> None:
        self._journal, self._warn = journal, warn
        self._lock = journal.home / "index.lock"
        self.has_kept_up = False  # if so, a question has no backlog to work off first

    def ask(self, *queries: sa.Select[Any]) -> list[list[Any]]:
        """The first column of each query's rows, as of now."""
        failure: Exception | None = None
        for afresh in (False, True):  # the second time, for tables that are not as they were made
            try:
                with locked(self._lock):
                    return self._answers(self._journal.transaction, queries, afresh=afresh)
            except (JournalError, OSError) as error:
                failure = error
        return self._answers_from_memory(queries, failure)

    def keep_up(self) -> None:
        """Takes in a little, so that the next listing has less to do. It neither waits nor fails."""
        with suppress(JournalError, OSError), locked(self._lock, wait=False):
            self.has_kept_up = len(list(islice(_Upkeep(self._journal, self._journal.transaction).batches(), 2))) < 2

    def rebuild(self) -> int:
        """Returns how many sessions there are."""
        count = sa.select(sa.func.count()).select_from(sessions)
        with locked(self._lock):
            return int(self._answers(self._journal.transaction, [count], afresh=True)[0][0])

    def _answers(self, transaction: Transaction, queries: Collection[sa.Select[Any]], afresh: bool) -> list[list[Any]]:
        for number, position in enumerate(_Upkeep(self._journal, transaction).batches(afresh=afresh)):
            if number == 1 and self._journal.position() - position > _LONG_BACKLOG:
                self._warn("The journal is being indexed. That takes a while, and only this once.")
        with transaction() as connection:
            return [list(connection.scalars(query)) for query in queries]

    def _answers_from_memory(self, queries: Collection[sa.Select[Any]], failure: Exception | None) -> list[list[Any]]:
        """On a full disk, people must still be able to list the backups that they could discard."""
        self._journal.position()  # raises if the journal itself is out of reach
        cause = getattr(failure and failure.__cause__, "orig", failure)
        self._warn(f"The index cannot be written ({str(cause).splitlines()[0]}), so the whole journal is read.")
        engine = sa.create_engine("sqlite://")
        try:
            with engine.begin() as connection:
                events.create(connection)  # it stays empty, and is there for the triggers
            return self._answers(engine.begin, queries, afresh=True)
        finally:
            engine.dispose()


class _Upkeep:
    """The index holds all that happened up to its position: the last event of any row that is not stale.

    So the position falls back by itself when the newest events are deleted, and SQLite gives out their ids again.
    """

    def __init__(self, journal: Journal, transaction: Transaction) -> None:
        self._journal, self._transaction = journal, transaction

    def batches(self, *, afresh: bool = False) -> Iterator[int]:
        """Yields the position after each batch that it has stored. It may be left, or killed, at any point."""
        position = None if afresh else self._position()
        if position is None:
            position = 0
            with self._transaction() as connection:
                tables.create_afresh(connection)
        outdated = self._take_stale()
        for start in range(0, len(outdated), _BATCH):
            some = outdated[start : start + _BATCH]
            self._store(some, self._last_ids(some, position))
            yield position
        while last_ids := self._news(position):
            self._store(list(last_ids), last_ids)
            position = max(last_ids.values())
            yield position

    def _position(self) -> int | None:
        """None if the index is missing, or is of other events than these."""
        with self._transaction() as connection:
            if not tables.exist(connection):
                return None
            position, fits = connection.execute(_POSITION).first() or (0, True)
        return position if fits else None

    def _take_stale(self) -> list[str]:
        """A change to their events from here on marks them again."""
        with self._transaction() as connection:
            marks = connection.execute(sa.select(stale.c.session_id, stale.c.in_events)).all()
            if any(in_events for _, in_events in marks):
                connection.execute(stale.update().values(in_events=False))
                marks = connection.execute(sa.select(stale.c.session_id, stale.c.in_events)).all()
        return list({session_id for session_id, _ in marks})

    def _news(self, position: int) -> dict[str, int]:
        """The sessions of the next events, each with the id of its last among them."""
        query = sa.select(events.c.session_id, events.c.id).where(events.c.id > position).order_by(events.c.id)
        return self._pairs(query.limit(_BATCH))

    def _last_ids(self, session_ids: list[str], position: int) -> dict[str, int]:
        query = sa.select(events.c.session_id, events.c.id).where(events.c.session_id.in_(session_ids))
        with self._journal.transaction() as connection:
            rows = sorted(connection.execute(query))
        return {session_id: event_id for session_id, event_id in rows if event_id <= position}

    def _store(self, session_ids: list[str], last_ids: dict[str, int]) -> None:
        """Those with no last id are dropped."""
        entries = self._entries(last_ids)
        new = {
            sessions: [entry.session for entry in entries],
            remediations: [row for entry in entries for row in entry.remediations],
            backups: [row for entry in entries for row in entry.backups],
        }
        # What cannot be read stays stale, since the cause may pass: a database that was away, or a release too old.
        unreadable = [entry.session["session_id"] for entry in entries if entry.damaged]
        with self._transaction() as connection:
            for table, rows in new.items():
                connection.execute(table.delete().where(table.c.session_id.in_(session_ids)))
                if rows:
                    connection.execute(table.insert(), rows)
            connection.execute(stale.delete().where(stale.c.session_id.in_(session_ids), ~stale.c.in_events))
            if unreadable:
                connection.execute(stale.insert(), [{"session_id": name, "in_events": False} for name in unreadable])

    def _entries(self, last_ids: dict[str, int]) -> list[Entry]:
        firsts = sa.select(events.c.session_id, sa.func.min(events.c.id)).group_by(events.c.session_id)
        numbers = self._pairs(firsts.where(events.c.session_id.in_(last_ids)))
        hashes = self._pairs(sa.select(events.c.session_id, events.c.hash).where(events.c.id.in_(last_ids.values())))
        entries = []
        for session_id, number in numbers.items():
            entries.append(entry := entry_of(self._journal, session_id, number))
            entry.session |= {"last_id": last_ids[session_id], "last_hash": hashes.get(session_id)}
        return entries

    def _pairs(self, query: sa.Select[Any, Any]) -> dict[str, Any]:
        """A damaged row whose session's id is not text belongs to no session. `verify` names it."""
        with self._journal.transaction() as connection:
            return {session_id: value for session_id, value in connection.execute(query) if isinstance(session_id, str)}

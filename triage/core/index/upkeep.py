"""Keeps the index level with the journal. Whoever asks it something first brings it up to date."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

from triage.core.errors import JournalError
from triage.core.files import locked
from triage.core.index import tables, totals
from triage.core.index.entries import Entry, entry_of
from triage.core.index.tables import BACKUPS, CHANGES, REMEDIATIONS, SESSIONS, STALE, UNSIGHTED, Transaction
from triage.core.journal.database import Query
from triage.core.journal.sqlite import Sqlite
from triage.core.journal.store import Journal

if TYPE_CHECKING:
    from triage.core.index.hosts import SightingBatch

_BATCH = 2000  # events, or stale sessions, for one transaction
_LONG_BACKLOG = 100_000  # events

_POSITION = f"""
    SELECT last_id, last_hash = events.hash FROM {SESSIONS} AS known LEFT JOIN events ON events.id = last_id
    WHERE NOT EXISTS (SELECT 1 FROM {STALE} AS stale WHERE stale.session_id = known.session_id)
    ORDER BY last_id DESC LIMIT 1
"""


class Index:
    def __init__(self, journal: Journal, warn: Callable[[str], None]) -> None:
        self._journal, self._warn = journal, warn
        self._lock = journal.home / "index.lock"
        self.has_kept_up = False  # if so, a question has no backlog to work off first

    def ask(self, *queries: Query, of_hosts: bool = False) -> list[list[Any]]:
        """The first column of each query's rows, as of now. `of_hosts` is for those that need a host's standing."""
        failure: Exception | None = None
        for afresh in (False, True):  # the second time, for tables that are not as they were made
            try:
                with locked(self._lock):
                    return self._answers(self._journal.transaction, queries, afresh=afresh, of_hosts=of_hosts)
            except (JournalError, OSError, ValueError) as error:  # the last for a row that is not JSON
                failure = error
        return self._answers_from_memory(queries, failure, of_hosts)

    def keep_up(self) -> None:
        """Takes in a little, so that the next listing has less to do. It neither waits nor fails.

        Every run ends with this, so what only the hosts need is put off.
        """
        with suppress(JournalError, OSError), locked(self._lock, wait=False):
            upkeep = _Upkeep(self._journal, self._journal.transaction, puts_hosts_off=True)
            self.has_kept_up = len(list(islice(upkeep.batches(), 2))) < 2

    def rebuild(self) -> int:
        """Returns how many sessions there are."""
        count = Query(f"SELECT count(*) FROM {SESSIONS}", {})
        with locked(self._lock):
            return int(self._answers(self._journal.transaction, [count], afresh=True, of_hosts=True)[0][0])

    def _answers(
        self, transaction: Transaction, queries: Collection[Query], afresh: bool, of_hosts: bool
    ) -> list[list[Any]]:
        for number, position in enumerate(_Upkeep(self._journal, transaction).batches(afresh, of_hosts)):
            if number == 1 and self._journal.position() - position > _LONG_BACKLOG:
                self._warn("The journal is being indexed. That takes a while, and only this once.")
        if of_hosts:
            from triage.core.index.hosts import fold_hosts

            fold_hosts(transaction)
        with transaction() as connection:
            return [connection.column(sql, **values) for sql, values in queries]

    def _answers_from_memory(
        self, queries: Collection[Query], failure: Exception | None, of_hosts: bool
    ) -> list[list[Any]]:
        """On a full disk, people must still be able to list the backups that they could discard."""
        self._journal.position()  # raises if the journal itself is out of reach
        cause = (failure and failure.__cause__) or failure
        self._warn(f"The index cannot be written ({str(cause).splitlines()[0]}), so the whole journal is read.")
        with closing(Sqlite(":memory:")) as memory:
            with memory.transaction() as connection:  # it stays empty, and is there for the triggers
                connection.run("CREATE TABLE events (session_id TEXT)")
            return self._answers(memory.transaction, queries, afresh=True, of_hosts=of_hosts)


class _Upkeep:
    """The index holds all that happened up to its position: the last event of any row that is not stale.

    So the position falls back by itself when the newest events are deleted, and SQLite gives out their ids again.
    """

    def __init__(self, journal: Journal, transaction: Transaction, *, puts_hosts_off: bool = False) -> None:
        self._journal, self._transaction, self._puts_hosts_off = journal, transaction, puts_hosts_off

    def batches(self, afresh: bool = False, of_hosts: bool = False) -> Iterator[int]:
        """Yields the position after each batch that it has stored. It may be left, or killed, at any point."""
        position = None if afresh else self._position()
        if position is None:
            position, archived = 0, self._pairs("SELECT session_id, last_id FROM archived")
            with self._transaction() as connection:
                tables.create_afresh(connection)
                connection.insert(STALE, [{"session_id": name, "in_events": False} for name in archived])
        outdated = self._take_stale(of_hosts)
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
            position, fits = next(iter(connection.run(_POSITION)), (0, True))
        return position if fits else None

    def _take_stale(self, of_hosts: bool) -> list[str]:
        """A change to their events from here on marks them again."""
        with self._transaction() as connection:
            if any(connection.column(f"SELECT in_events FROM {STALE}")):
                connection.run(f"UPDATE {STALE} SET in_events = FALSE")
            put_off = f" UNION SELECT session_id FROM {UNSIGHTED}" if of_hosts else ""
            return connection.column(f"SELECT DISTINCT session_id FROM {STALE}{put_off}")

    def _news(self, position: int) -> dict[str, int]:
        """The sessions of the next events, each with the id of its last among them."""
        return self._pairs(f"SELECT session_id, id FROM events WHERE id > :id ORDER BY id LIMIT {_BATCH}", id=position)

    def _last_ids(self, session_ids: list[str], position: int) -> dict[str, int]:
        taken_in = (
            (session_id, event_id)
            for session_id, ids in self._event_ids(session_ids).items()
            for event_id in sorted(ids.values())
        )
        return {session_id: event_id for session_id, event_id in taken_in if event_id <= position}

    def _event_ids(self, session_ids: Collection[str]) -> dict[str, dict[int, int]]:
        """For each session, by the events' numbers in it."""
        with self._journal.transaction() as connection:
            rows = connection.run("SELECT session_id, seq, id FROM events WHERE session_id IN (:ids)", ids=session_ids)
        ids: dict[str, dict[int, int]] = defaultdict(dict)
        for session_id, seq, event_id in rows:
            ids[session_id][seq] = event_id
        return ids

    def _store(self, session_ids: list[str], last_ids: dict[str, int]) -> None:
        """Those with no last id are dropped."""
        sightings = None if self._puts_hosts_off else self._sighting_batch(session_ids)
        entries = self._entries(last_ids, sightings)
        if sightings:
            dropped = set(session_ids) - {entry.session["session_id"] for entry in entries}
            # If it has events yet to be taken in, its sightings stay meanwhile, or its host could be forgotten.
            sightings.add_gone(dropped - self._event_ids(dropped).keys())
        new = {
            SESSIONS: [entry.session for entry in entries],
            REMEDIATIONS: [row for entry in entries for row in entry.remediations],
            BACKUPS: [row for entry in entries for row in entry.backups],
            CHANGES: [row for entry in entries for row in entry.changes],
        }
        tallies = {entry.session["session_id"]: entry.tally for entry in entries}
        # What cannot be read stays stale, since the cause may pass: a database that was away, or a release too old.
        unreadable = [entry.session["session_id"] for entry in entries if entry.damaged]
        with self._transaction() as connection:
            for table, rows in new.items():
                connection.run(f"DELETE FROM {table} WHERE session_id IN (:ids)", ids=session_ids)
                connection.insert(table, rows)
            connection.run(f"DELETE FROM {UNSIGHTED} WHERE session_id IN (:ids)", ids=session_ids)
            if sightings:
                sightings.store(connection)
            else:
                connection.insert(UNSIGHTED, [{"session_id": name} for name in session_ids])
            totals.replace_tallies(connection, session_ids, tallies)
            connection.run(f"DELETE FROM {STALE} WHERE session_id IN (:ids) AND NOT in_events", ids=session_ids)
            connection.insert(STALE, [{"session_id": name, "in_events": False} for name in unreadable])

    def _sighting_batch(self, session_ids: list[str]) -> "SightingBatch":
        from triage.core.index.hosts import SightingBatch

        return SightingBatch(self._journal, self._transaction, session_ids)

    def _entries(self, last_ids: dict[str, int], sightings: "SightingBatch | None") -> list[Entry]:
        hashes = self._pairs("SELECT session_id, hash FROM events WHERE id IN (:ids)", ids=last_ids.values())
        entries = []
        for session_id, ids in self._event_ids(last_ids.keys()).items():
            entry, outline = entry_of(self._journal, session_id, min(ids.values()))
            entry.session |= {"last_id": last_ids[session_id], "last_hash": hashes.get(session_id)}
            entries.append(entry)
            if sightings:
                sightings.add(entry, outline, ids)
        return entries

    def _pairs(self, sql: str, **values: Any) -> dict[str, Any]:
        """A damaged row whose session's id is not text belongs to no session. `verify` names it."""
        with self._journal.transaction() as connection:
            rows = connection.run(sql, **values)
        return {session_id: value for session_id, value in rows if isinstance(session_id, str)}

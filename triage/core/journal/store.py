"""The journal: one append-only, hash-chained run of events for each session."""

import json
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from triage.core.errors import Conflict, JournalError
from triage.core.events import Event, SessionCreated
from triage.core.files import locked, private_folder
from triage.core.journal import chain, heads, mirror
from triage.core.journal.archive_record import ArchiveRecord
from triage.core.journal.chain import Head, Link
from triage.core.journal.packing import PACKED_KIND
from triage.core.journal.schema import LINK_COLUMNS, archived, events, open_database
from triage.core.text import inert_json

_TAIL = (
    sa.select(events.c.seq, events.c.hash)
    .where(events.c.session_id == sa.bindparam("session_id"))
    .order_by(events.c.seq.desc())
    .limit(1)
)
_RECORD = sa.select(archived).where(archived.c.session_id == sa.bindparam("session_id"))
# Left to itself, SQLite would give out the ids of archived events again, and `news` would miss those that got them.
_NEXT_SQLITE_ID = sa.text(
    "max(coalesce((SELECT max(id) FROM events), 0), coalesce((SELECT max(last_id) FROM archived), 0)) + 1"
)


class Journal:
    def __init__(
        self,
        home: Path,
        mirror_path: Path | None = None,
        warn: Callable[[str], None] = lambda text: None,
        database_url: str | None = None,
    ) -> None:
        self.home = home
        self.heads = heads.Heads(home)
        self._mirror_path = mirror_path
        self._warn = warn
        self._shared = bool(database_url)
        self._insertion = events.insert() if self._shared else events.insert().values(id=_NEXT_SQLITE_ID)
        with self._explained():
            self._engine = open_database(private_folder(home), database_url)
        if self._shared and self.position() and not (home / "keys").exists():
            raise JournalError(f"{home} lacks the keys of this database. Give every process the same TRIAGE_HOME.")
        self._update_mirror()

    def append(self, session_id: str, after: Head, new: Sequence[Event]) -> list[Link]:
        """Returns the new links once they are durable, or none if the session has moved on from `after`."""
        links = list(chain.extend(session_id, after, new))
        head = Head(links[-1].seq, links[-1].hash)
        rows = [{**link._asdict(), "once": event.once} for link, event in zip(links, new, strict=True)]
        with self._explained(), self.heads.hold(session_id) as head_file:
            if (tail := self._tail(session_id)) == chain.EMPTY != after:
                self.refuse_if_archived(session_id)
            # Signing on top of a tail that nobody signed would make a forgery good.
            if heads.match(session_id, tail, head_file.read()).head != after:
                return []
            head_file.write(after, head, durable=True)
            self._insert(rows, lambda: self._tail(session_id) == head)
            head_file.write(head, durable=False)
        self._update_mirror()
        return links

    def _insert(self, rows: list[dict[str, Any]], is_there: Callable[[], bool]) -> None:
        try:
            with self._engine.begin() as connection:
                if self._shared:  # so that ids become visible in order, as `news` and the mirror rely on
                    connection.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtext('triage events'))")
                connection.execute(self._insertion, rows)
        except sa.exc.IntegrityError as error:
            raise Conflict("That has already been done once, and cannot be done again.") from error
        except sa.exc.DBAPIError as error:
            if not error.connection_invalidated:
                raise
            if not is_there():  # the database restarted, before or after the commit
                self._insert(rows, is_there)

    def verified(self, session_id: str, after: Head = chain.EMPTY) -> Iterator[Link]:
        """A session's links, checked as they stream. Raises Broken at the first that is wrong, or Archived."""
        with self._explained():
            with self.heads.hold(session_id) as head_file:
                signed, tail = head_file.read(), self._tail(session_id)
            head = after
            unseen = [events.c.seq > after.seq] if after.seq else []  # or a row numbered 0 would pass unnoticed
            for link in self._links(events.c.session_id == session_id, events.c.seq <= tail.seq, *unseen):
                head = chain.follow(head, link)
                yield link
            if tail == chain.EMPTY or head != tail:
                self.refuse_if_archived(session_id)
            heads.match(session_id, head, signed)

    def archive_record(self, session_id: str) -> ArchiveRecord | None:
        """It is not verified."""
        with self.transaction() as connection:
            row = connection.execute(_RECORD, {"session_id": session_id}).first()
        return ArchiveRecord(*row) if row else None

    def refuse_if_archived(self, session_id: str) -> None:
        if record := self.archive_record(session_id):
            record.check_signature(self.heads)
            raise record.whereabouts(self.home)

    def last_id(self, session_id: str) -> int:
        with self.transaction() as connection:
            return connection.scalar(_TAIL.with_only_columns(events.c.id), {"session_id": session_id}) or 0

    def swap_for(self, record: ArchiveRecord) -> bool:
        """Deletes a session's events and stores the record, at one stroke. Does nothing if the session has moved on."""
        with self._explained(), self.heads.hold(record.session_id):
            if self._tail(record.session_id) != record.head:
                return False
            if problem := self._catch_up_mirror():
                raise JournalError(f"{problem}, and would lose what is archived. Mend that, and archive again.")
            with self._engine.begin() as connection:
                connection.execute(archived.insert(), record._asdict())
                connection.execute(events.delete().where(events.c.session_id == record.session_id))
            (self.home / "leases" / record.session_id).unlink(missing_ok=True)  # nothing can run for it any more
        return True

    def signed_heads(self, session_id: str) -> list[heads.SignedHead]:
        with self._explained(), self.heads.hold(session_id) as head_file:
            return head_file.read()

    def session_ids(self) -> list[str]:
        """Oldest first."""
        return list(self.lengths())

    def every_trace(self) -> list[str]:
        """Every session of which an event, a record of its archiving or a signed head is left."""
        stored = sa.union(sa.select(events.c.session_id), sa.select(archived.c.session_id))
        with self._explained(), self._engine.connect() as connection:
            return sorted({*map(str, connection.scalars(stored)), *self.heads.session_ids()})

    def unverified(
        self, kinds: Collection[str], session_id: str | None = None, *, newest_first: bool = False
    ) -> Iterator[Link]:
        """Events of some kinds, for listings and look-ups. Nothing may be executed on their word."""
        of_session = [events.c.session_id == session_id] if session_id else []
        order = events.c.seq if session_id else events.c.id  # by id, SQLite would read every session's of that kind
        with self._explained():
            yield from self._links(events.c.kind.in_(kinds), *of_session, order=order.desc() if newest_first else order)

    def mentioning(self, kind: str, text: str, look_back: int) -> Iterator[Link]:
        """Of the last so many events of a kind, those that may hold the text, newest first. They are not verified."""
        latest = sa.select(events.c.id).where(events.c.kind == kind).order_by(events.c.id.desc()).limit(look_back)
        oldest = sa.select(sa.func.min(latest.subquery().c.id)).scalar_subquery()
        as_stored = inert_json(json.dumps(text[:200], ensure_ascii=False))[1:-1]
        may_hold_it = sa.true() if kind == PACKED_KIND else events.c.body.contains(as_stored, autoescape=True)
        with self._explained():
            links = self._links(events.c.kind == kind, events.c.id >= oldest, may_hold_it, order=events.c.id.desc())
            yield from (link for link in links if as_stored in link.body)

    def page(self, session_id: str, after: int, limit: int) -> list[Link]:
        """A session's next events, for showing. They are not verified."""
        with self._explained():
            return list(self._links(events.c.session_id == session_id, events.c.seq.between(after + 1, after + limit)))

    def position(self) -> int:
        with self.transaction() as connection:
            return connection.scalar(sa.select(sa.func.max(events.c.id))) or 0

    def news(self, position: int) -> tuple[int, set[tuple[str, str]]]:
        """The new position, and the session and kind of each event since this one."""
        query = sa.select(events.c.id, events.c.session_id, events.c.kind).where(events.c.id > position)
        with self.transaction() as connection:
            rows = connection.execute(query).all()
        return max((row.id for row in rows), default=position), {(row.session_id, row.kind) for row in rows}

    def length(self, session_id: str) -> int:
        with self._explained():
            return self._tail(session_id).seq

    def lengths(self) -> dict[str, int]:
        """How many events each session has, oldest session first."""
        own = events.alias()
        length = sa.select(sa.func.max(own.c.seq)).where(own.c.session_id == events.c.session_id).scalar_subquery()
        query = sa.select(events.c.session_id, length).where(events.c.kind == SessionCreated.kind).order_by(events.c.id)
        with self.transaction() as connection:
            return {session_id: count for session_id, count in connection.execute(query)}  # noqa: C416

    @contextmanager
    def transaction(self) -> Iterator[sa.Connection]:
        with self._explained(), self._engine.begin() as connection:
            yield connection

    @contextmanager
    def lease(self, name: str, patience: float = 0) -> Iterator[None]:
        """The right to execute for a session or on a host. It ends with its holder's process, and never before."""
        deadline = time.monotonic() + patience
        with ExitStack() as stack:
            while not self._take_lease(name, stack):
                if time.monotonic() >= deadline:
                    raise Conflict(f"Another process is running session {name}. Let it finish, and look again.")
                time.sleep(0.05)
            yield

    def _take_lease(self, name: str, stack: ExitStack) -> bool:
        with self._explained(), suppress(BlockingIOError):
            stack.enter_context(locked(private_folder(self.home / "leases") / name, wait=False))
            return True
        return False

    def close(self) -> None:
        self._engine.dispose()

    def _tail(self, session_id: str) -> Head:
        with self._engine.connect() as connection:
            row = connection.execute(_TAIL, {"session_id": session_id}).first()
        if row and not isinstance(row.seq, int):
            raise chain.Broken(session_id, 1, "an event with no proper number was added")
        return Head(*row) if row else chain.EMPTY

    def _links(
        self, *conditions: sa.ColumnElement[bool], order: sa.ColumnElement[int] = events.c.seq
    ) -> Iterator[Link]:
        with self._engine.connect() as connection:
            query = sa.select(*LINK_COLUMNS).where(*conditions).order_by(order)
            yield from map(Link._make, connection.execution_options(yield_per=64).execute(query))

    def _links_after(self, mirrored: Iterable[Link]) -> Iterator[Link]:
        return self._links(events.c.id > self._position_of(mirrored), order=events.c.id)

    def _position_of(self, mirrored: Iterable[Link]) -> int:
        """The id of the first of these events that has not been archived."""
        gone = set()
        for link in mirrored:
            if link.session_id in gone:
                continue
            same = (events.c.session_id == link.session_id, events.c.seq == link.seq, events.c.hash == link.hash)
            with self._engine.connect() as connection:
                if position := connection.scalar(sa.select(events.c.id).where(*same)):
                    return int(position)
            if not self.archive_record(link.session_id):
                raise ValueError("its last event is not in this journal")
            gone.add(link.session_id)
        return 0

    def _update_mirror(self) -> None:
        if problem := self._catch_up_mirror():
            self._warn(f"{problem}. The journal is whole, and the mirror catches up once that is mended.")

    def _catch_up_mirror(self) -> str | None:
        """Returns what is wrong, if it could not."""
        try:
            if self._mirror_path:
                mirror.catch_up(self._mirror_path, self._links_after)
        except (OSError, ValueError) as error:
            return f"The mirror {self._mirror_path} is behind: {error}"
        return None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sa.exc.DBAPIError) as error:
            cause = error.orig if isinstance(error, sa.exc.DBAPIError) else error
            if self._shared and not isinstance(error, OSError):
                place, remedy = "PostgreSQL", "Check the server and TRIAGE_DATABASE_URL"
            else:
                place, remedy = str(self.home), "Free some space there or check TRIAGE_HOME"
            why = str(cause).partition("\n")[0]
            raise JournalError(
                f"The journal in {place} cannot be used: {why}. Nothing runs without it. {remedy}, then resume."
            ) from error

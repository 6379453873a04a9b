"""Who holds the lock that others wait for, and transactions that were left open."""

from collections.abc import Sequence
from dataclasses import replace

from triage.checks.engine import Cause, Reading, together
from triage.checks.facts.postgres_rows import Lock, Prepared, Session
from triage.checks.repairs.postgres import literal
from triage.checks.rulebook.databases import DB_BLOCKED, DB_OLD_TRANSACTION, DB_REFUSES_WRITES
from triage.checks.rules.databases.postgres.inside import Inside, programs_behind
from triage.core.text import duration, plural, some
from triage.core.values import value_class

_LONG_WAIT = 5  # seconds
_PAUSED = 2  # a program that is at work does not sit on a lock for so long
_FORGOTTEN = 600
_FORGOTTEN_PREPARED = 30
_GAVE_UP = r"canceling statement due to (?:lock|statement) timeout"


@value_class
class _Holder:
    transaction: Session | Prepared
    waiters: Sequence[Session]  # directly, or behind another that waits
    locks: Sequence[Lock]

    @property
    def idle_for(self) -> int:
        if isinstance(self.transaction, Prepared):
            return self.transaction.age
        return self.transaction.state_age if self.transaction.is_idle_in_transaction else 0


def examine(inside: Inside) -> Reading[None]:
    prepared = (yield from inside.cluster.ask(Prepared)).seen
    holders = yield from _holders(inside, prepared)
    blocking = [holder for holder in holders if _blocks(holder, inside)]
    blocking.sort(key=lambda holder: -len(holder.waiters))
    inside.report(DB_BLOCKED, (yield from _each_blamed(blocking, inside)))
    forgotten = [holder for holder in holders if _is_forgotten(holder) and not _blocks(holder, inside)]
    inside.report(DB_OLD_TRANSACTION, (yield from _each_blamed(forgotten, inside)))


def _holders(inside: Inside, prepared: Sequence[Prepared]) -> Reading[list[_Holder]]:
    """Those that wait for no lock themselves, and either keep others waiting or do nothing."""
    behind: dict[int, list[Session]] = {}
    for session in inside.sessions:
        for pid in session.blocked_by:
            behind.setdefault(pid, []).append(session)
    suspects: list[Session | Prepared] = [
        session
        for session in inside.sessions
        if not session.blocked_by and (session.pid in behind or _is_paused(session))
    ]
    suspects += [transaction for transaction in prepared if transaction.age >= _PAUSED]
    databases = list(dict.fromkeys(suspect.database for suspect in suspects))
    held: dict[int | str, list[Lock]] = {}
    for locks in (yield from together(inside.cluster.ask(Lock, database) for database in databases)):
        for lock in locks.seen:
            held.setdefault(lock.gid or lock.pid, []).append(lock)
    holders = []
    for suspect in suspects:
        if isinstance(suspect, Session):
            holders.append(_Holder(suspect, _queue(behind, behind.get(suspect.pid, [])), held.get(suspect.pid, [])))
            continue
        locks_held = held.get(suspect.gid, [])
        first = [waiter for waiter in behind.get(0, []) if _may_wait_for(waiter, suspect, locks_held, held)]
        holders.append(_Holder(suspect, _queue(behind, first), locks_held))
    return holders


def _is_paused(session: Session) -> bool:
    return session.is_idle_in_transaction and session.state_age >= _PAUSED


def _may_wait_for(
    waiter: Session, prepared: Prepared, locks: Sequence[Lock], held: dict[int | str, list[Lock]]
) -> bool:
    """The server does not say which prepared transaction blocks, so it is one that has a table in common."""
    wanted = {lock.relation for lock in held.get(waiter.pid, [])}
    return waiter.database == prepared.database and (not wanted or any(lock.relation in wanted for lock in locks))


def _queue(behind: dict[int, list[Session]], first: Sequence[Session]) -> list[Session]:
    found = {session.pid: session for session in first}
    pending = list(first)
    while pending:
        for session in behind.get(pending.pop().pid, []):
            if session.pid not in found:
                found[session.pid] = session
                pending.append(session)
    return list(found.values())


def _blocks(holder: _Holder, inside: Inside) -> bool:
    if any(waiter.state_age >= _LONG_WAIT for waiter in holder.waiters):
        return True
    if holder.idle_for < _PAUSED:
        return False
    if any(lock.stops_writes for lock in holder.locks) or (holder.waiters and holder.idle_for >= _LONG_WAIT):
        return True
    # Clients that have given up leave no queue.
    has_written = any(lock.mode != "AccessShareLock" for lock in holder.locks)
    return has_written and any(entry.line.age <= holder.idle_for + 1 for entry in inside.logged(_GAVE_UP))


def _is_forgotten(holder: _Holder) -> bool:
    return holder.idle_for >= (_FORGOTTEN_PREPARED if isinstance(holder.transaction, Prepared) else _FORGOTTEN)


def _each_blamed(holders: Sequence[_Holder], inside: Inside) -> Reading[list[Cause]]:
    """The first is followed to its program."""
    causes = [_blamed(holder, inside) for holder in holders]
    sessions = [holder.transaction for holder in holders[:1] if isinstance(holder.transaction, Session)]
    if sessions and (program := (yield from programs_behind(inside.cluster, sessions))):
        causes[0] = replace(causes[0], detail=f"Its client is {program}. {causes[0].detail}")
    return causes


def _blamed(holder: _Holder, inside: Inside) -> Cause:
    transaction = holder.transaction
    locks = [lock for lock in holder.locks if lock.stops_writes] or holder.locks
    held = some(list(dict.fromkeys(f"{lock.mode} on {lock.relation}" for lock in locks)), 3)
    summary = f"{transaction}, holds {held}" if held else str(transaction)
    evidence = [quote for row in (transaction, *locks[:2], *holder.waiters[:2]) for quote in row.evidence]
    detail = f"Its transaction is in the database {transaction.database}. {_queue_in_words(holder.waiters)}"
    if isinstance(transaction, Prepared):
        gid = literal(transaction.gid)
        advice = (
            f"Ask its coordinator how it ended. Then, in {transaction.database}, run `COMMIT PREPARED {gid}`, "
            f"or `ROLLBACK PREPARED {gid}`, which loses its changes. A restart does not end it."
        )
        return Cause(summary, evidence, advice, detail)
    advice = (
        f"Have {transaction.role or 'its owner'} commit or roll back. Or run "
        f"`SELECT pg_terminate_backend({transaction.pid})`, which loses all that it has done in the last "
        f"{duration(transaction.transaction_age)} and not committed."
    )
    waits_for_a_standby = transaction.waits_for.endswith("SyncRep")
    causes = [DB_REFUSES_WRITES.on(inside.cluster.name)] if waits_for_a_standby else []
    return Cause(summary, evidence, advice, detail, causes)


def _queue_in_words(waiters: Sequence[Session]) -> str:
    if not waiters:
        return "Nobody waits for it just now."
    longest = max(waiters, key=lambda waiter: waiter.state_age)
    return f"It keeps {plural(len(waiters), 'session')} waiting; the longest is {longest}."

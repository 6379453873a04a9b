"""Who holds the lock that others wait for, and transactions that were left open."""

from collections.abc import Sequence
from dataclasses import replace

from triage.checks.engine import Cause, Reading, gather, together
from triage.checks.facts.mysql_rows import Lock, Session, Wait
from triage.checks.facts.store_clients import programs_at
from triage.checks.rulebook.databases import DB_BLOCKED, DB_OLD_TRANSACTION
from triage.checks.rules.databases.mysql.inside import Inside
from triage.core.regex import Regex
from triage.core.text import plural, some

_LONG_WAIT = 5  # seconds
_PAUSED = 2  # a program that is at work does not sit on a lock for so long
_FORGOTTEN = 600
_GAVE_UP = r"Lock wait timeout exceeded|Lost connection to \w* ?server during query|max_statement_time exceeded"
_WHOLE_SERVER = Regex(r"Waiting for (?:backup|global read|commit) lock")
_WANTS_IT_ALONE = Regex(r"(?i)[? ]*(?:ALTER|DROP|RENAME|TRUNCATE|CREATE|OPTIMIZE|LOCK|FLUSH|BACKUP)\b")
_READ_LOCK = "the global read lock of FLUSH TABLES WITH READ LOCK or a backup"
_PREPARED = (
    "`XA RECOVER` names it. Ask its coordinator how it ended, and run `XA COMMIT`, or `XA ROLLBACK`, which loses its "
    "changes. A restart does not end it."
)


def examine(inside: Inside) -> Reading[None]:
    waits = (yield from inside.server.ask(Wait)).seen if any(own.rows_locked for own in inside.sessions) else []
    waiting = {wait.waiter for wait in waits} | {own.id for own in inside.sessions if own.waits_for_a_table}
    free = [session for session in inside.clients if session.id not in waiting]
    causes = yield from _on_rows(inside, waits, waiting)
    causes += yield from _on_tables(inside, free, are_explained=bool(causes))
    causes = causes or (yield from _with_no_queue(inside, free))
    inside.report(DB_BLOCKED, causes)
    forgotten = [own for own in free if own.is_idle and own.is_in_transaction and own.state_age >= _FORGOTTEN]
    if forgotten and not causes:
        oldest = max(forgotten, key=lambda session: session.state_age)
        others = [Cause(str(session), session.evidence) for session in forgotten if session is not oldest]
        inside.report(DB_OLD_TRANSACTION, [(yield from _blamed(inside, [oldest], _rows_of(oldest), [])), *others])


def _on_rows(inside: Inside, waits: Sequence[Wait], waiting: set[int]) -> Reading[list[Cause]]:
    sessions = {session.id: session for session in inside.sessions}
    behind: dict[int, list[Wait]] = {}
    for wait in waits:
        if wait.holder not in waiting and wait.waiter in sessions:
            behind.setdefault(wait.holder, []).append(wait)
    causes = []
    for holder_id, own in sorted(behind.items(), key=lambda item: -len(item[1])):
        waiters, holder = [sessions[wait.waiter] for wait in own], sessions.get(holder_id)
        held = f"row locks on {some(sorted({wait.table for wait in own}), 3)}"
        if not holder_id:
            causes.append(Cause(f"a prepared XA transaction holds {held}", own[0].evidence, _PREPARED, _queue(waiters)))
        elif holder and _is_too_long([holder], waiters):
            causes.append((yield from _blamed(inside, [holder], held, waiters)).citing(*own[0].evidence))
    return causes


def _on_tables(inside: Inside, free: Sequence[Session], *, are_explained: bool) -> Reading[list[Cause]]:
    """Metadata locks, LOCK TABLES and FLUSH TABLES WITH READ LOCK. The first to wait is nearest to the holder."""
    waiters = [session for session in inside.sessions if session.waits_for_a_table]
    if not waiters:
        return []
    first = max(waiters, key=lambda session: (session.state_age, bool(_WANTS_IT_ALONE.match(session.statement))))
    locks, in_use = yield from gather(inside.server.ask(Lock), inside.server.tables_in_use())
    holders = _recorded_holders(first, free, locks.seen) or _likely_holders(inside, first, free)
    if not _is_too_long(holders, waiters) or (are_explained and not holders):
        return []
    if _WANTS_IT_ALONE.match(first.statement):
        held = f"a metadata lock that `{first.statement}` waits for"
    elif _WHOLE_SERVER.fullmatch(first.state):
        held = _READ_LOCK
    else:
        held = f"a lock on {some(list(in_use), 3) or 'a table'}, as after LOCK TABLES"
    return [(yield from _blamed(inside, holders, held, waiters))]


def _recorded_holders(waiter: Session, free: Sequence[Session], locks: Sequence[Lock]) -> list[Session]:
    wanted = {lock.table for lock in locks if lock.id == waiter.id and not lock.is_granted}
    holding = {lock.id for lock in locks if lock.is_granted and lock.table in wanted}
    return [session for session in free if session.id in holding]


def _likely_holders(inside: Inside, waiter: Session, free: Sequence[Session]) -> list[Session]:
    """Where the server keeps no record: those that were there before the wait began, and could hold such a lock."""
    older = [own for own in free if max(own.state_age, own.transaction_age or 0) >= waiter.state_age - 1] or free
    if _WANTS_IT_ALONE.match(waiter.statement):
        likely = [own for own in older if own.is_in_transaction or not own.is_idle]
    elif _WHOLE_SERVER.fullmatch(waiter.state):
        likely = _allowed_to_flush(inside, older)
    else:  # the idle sessions of the waiter's own account are mostly its pool
        likely = [own for own in older if own.account != waiter.account or not own.is_idle]
    return list(likely or older)


def _with_no_queue(inside: Inside, free: Sequence[Session]) -> Reading[list[Cause]]:
    """Clients that have given up, or were restarted, leave none."""
    idle = [session for session in free if session.is_idle and session.state_age >= _PAUSED]
    if (flushers := _allowed_to_flush(inside, idle)) and (proof := (yield from inside.server.global_read_lock())):
        return [(yield from _blamed(inside, flushers, _READ_LOCK, [])).citing(*proof)]
    errors = inside.heard.from_clients(_GAVE_UP)
    if errors:
        idle = [session for session in idle if session.state_age >= errors[-1].line.age - 1]
    elif inside.case.suspected or inside.server.name in DB_BLOCKED.subjects_in(inside.case.earlier):
        idle = [session for session in idle if session.state_age >= _LONG_WAIT]
    else:
        return []
    if locking := [session for session in idle if session.rows_locked or session.rows_changed]:
        causes = yield from together(_blamed(inside, [own], _rows_of(own), []) for own in locking)
    elif idle and (tables := (yield from _locked_while_idle(inside))):
        causes = [(yield from _blamed(inside, idle, f"{some(tables, 3)} under LOCK TABLES", []))]
    else:
        return []
    if errors:
        causes[0] = replace(causes[0].citing(*errors[-1].evidence), detail=f"{causes[0].detail} {errors[-1]}")
    return causes


def _locked_while_idle(inside: Inside) -> Reading[list[str]]:
    return list((yield from inside.server.tables_in_use())) if all(own.is_idle for own in inside.clients) else []


def _allowed_to_flush(inside: Inside, sessions: Sequence[Session]) -> list[Session]:
    allowed = {account.name for account in inside.accounts if account.may_flush}
    return [session for session in sessions if session.account in allowed]


def _is_too_long(holders: Sequence[Session], waiters: Sequence[Session]) -> bool:
    is_certain_and_idle = len(holders) == 1 and holders[0].is_idle and holders[0].state_age >= _PAUSED
    return is_certain_and_idle or any(waiter.state_age >= _LONG_WAIT for waiter in waiters)


def _rows_of(session: Session) -> str:
    if not session.rows_locked and not session.rows_changed:
        return "an old snapshot"
    return f"locks on {plural(max(session.rows_locked, session.rows_changed), 'row')}"


def _blamed(inside: Inside, holders: Sequence[Session], held: str, waiters: Sequence[Session]) -> Reading[Cause]:
    evidence = [quote for session in (*holders[:3], *waiters[:2]) for quote in session.evidence]
    programs = yield from programs_at([holder.client for holder in holders], inside.server.service)
    detail = (f"Its client is {programs}. " if programs else "") + _queue(waiters)
    if len(holders) != 1:
        suspects = f"one of {plural(len(holders), 'session')}" if holders else "a session that is not known"
        advice = (
            "performance_schema.metadata_locks or MariaDB's plugin metadata_lock_info would say which. Have its owner "
            "end it. `KILL ID` loses what that session has not committed."
        )
        named = f"They are {some([f'({holder})' for holder in holders])}. " if holders else ""
        return Cause(f"{suspects} holds {held}", evidence, advice, named + detail)
    (holder,) = holders
    advice = (
        f"Have {holder.account} commit, roll back or UNLOCK TABLES. Or run `KILL {holder.id}`, which loses what it has "
        f"not committed ({plural(holder.rows_changed, 'changed row')}). If it is a backup, that is then spoilt."
    )
    return Cause(f"{holder}, holds {held}", evidence, advice, detail)


def _queue(waiters: Sequence[Session]) -> str:
    if not waiters:
        return "Nobody waits for it just now."
    longest = max(waiters, key=lambda waiter: waiter.state_age)
    state = f' ("{longest.state}")' if longest.waits_for_a_table else ""
    return f"It keeps {plural(len(waiters), 'session')} waiting; the longest is {longest}{state}."

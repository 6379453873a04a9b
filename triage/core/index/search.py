"""The questions that the index answers, each at a cost that does not grow with the journal."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, TypedDict

import sqlalchemy as sa

from triage.core.index.entries import searchable
from triage.core.index.tables import backups, remediations, sessions
from triage.core.journal.schema import archived, events

_LARGEST_LIMIT = 2**62


class Filter(TypedDict, total=False):
    host: str | None  # in any letter case; `*` and `?` are wildcards
    since: datetime | None  # these two are about when it started
    until: datetime | None
    outcome: str | None
    statuses: Collection[str]
    advice_id: str | None
    waiting_first: bool
    limit: int | None


def summaries(wanted: Filter) -> sa.Select[Any]:
    """Newest first."""
    query = sa.select(sessions.c.summary).where(*_place_and_time(wanted, sessions.c.host, sessions.c.started))
    if outcome := wanted.get("outcome"):
        query = query.where(sessions.c.outcome == outcome)
    if statuses := wanted.get("statuses"):
        query = query.where(sessions.c.status.in_(statuses))
    if advice_id := wanted.get("advice_id"):
        query = query.where(sessions.c.advice_id == advice_id)
    if wanted.get("waiting_first"):
        order = sessions.c.attention
    else:
        order = sessions.c.started if wanted.get("since") or wanted.get("until") else sessions.c.number
    return _limited(query.order_by(order.desc()), wanted)


def kept_backups(wanted: Filter) -> sa.Select[Any]:
    """Newest first. Of the filter, the host, the times and the limit apply."""
    query = sa.select(backups.c.backup).where(*_place_and_time(wanted, backups.c.host, backups.c.proposed))
    return _limited(query.order_by(backups.c.proposed.desc()), wanted)


def last_sweep_of(host: str) -> sa.Select[Any]:
    return _sessions_on(host).where(sessions.c.swept).limit(1)


def last_to_find(key: str, host: str) -> sa.Select[Any]:
    holds_it = sessions.c.finding_keys.contains(f"\n{searchable(key)}\n", autoescape=True)
    return _sessions_on(host).where(holds_it).limit(1)


def remediations_from(prefix: str) -> sa.Select[Any]:
    """Each as `REMEDIATION SESSION`."""
    both = remediations.c.remediation_id + " " + remediations.c.session_id
    return sa.select(both).where(_begins_with(remediations.c.remediation_id, prefix))


def advice_ids_from(prefix: str) -> sa.Select[Any]:
    return sa.select(sessions.c.advice_id).where(_begins_with(sessions.c.advice_id, prefix)).distinct()


def session_ids_from(prefix: str) -> sa.CompoundSelect[Any]:
    """This one and the next are for the journal itself."""
    columns = events.c.session_id, archived.c.session_id
    return sa.union(*(sa.select(column).where(_begins_with(column, prefix)) for column in columns))


def last_archived() -> sa.Select[Any]:
    return sa.select(archived.c.session_id).order_by(archived.c.last_id.desc()).limit(1)


def _sessions_on(host: str) -> sa.Select[Any]:
    return (
        sa.select(sessions.c.session_id).where(sessions.c.host == searchable(host)).order_by(sessions.c.number.desc())
    )


def _begins_with(hexadecimal: sa.Column[str], prefix: str) -> sa.ColumnElement[bool]:
    """A range, since neither database would use an index for LIKE."""
    return hexadecimal.between(searchable(prefix), searchable(prefix) + "g")


def _place_and_time(wanted: Filter, host: sa.Column[str], time: sa.Column[float]) -> list[sa.ColumnElement[bool]]:
    conditions = []
    if name := searchable(wanted.get("host") or "").strip():
        pattern = name.translate(str.maketrans({"*": "%", "?": "_", "%": "/%", "_": "/_", "/": "//"}))
        conditions.append(host.like(pattern, escape="/") if {"*", "?"} & set(name) else host == name)
    if since := wanted.get("since"):
        conditions.append(time >= since.timestamp())
    if until := wanted.get("until"):
        conditions.append(time <= until.timestamp())
    return conditions


def _limited(query: sa.Select[Any], wanted: Filter) -> sa.Select[Any]:
    if (limit := wanted.get("limit")) is None:
        return query
    return query.limit(sa.literal(min(limit, _LARGEST_LIMIT), sa.BigInteger))

"""The questions that the index answers, each at a cost that does not grow with the journal."""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime
from typing import Any, TypedDict

import sqlalchemy as sa

from triage.core.errors import UsageError
from triage.core.index.entries import searchable
from triage.core.index.tables import backups, remediations, sessions
from triage.core.journal.schema import archived, events
from triage.core.models import SshTarget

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
    query = sa.select(sessions.c.summary).where(_is_on(sessions.c.host, wanted.get("host")))
    if since := wanted.get("since"):
        query = query.where(sessions.c.started >= since.timestamp())
    if until := wanted.get("until"):
        query = query.where(sessions.c.started <= until.timestamp())
    if outcome := wanted.get("outcome"):
        query = query.where(sessions.c.outcome == outcome)
    if statuses := wanted.get("statuses"):
        query = query.where(sessions.c.status.in_(statuses))
    if advice_id := wanted.get("advice_id"):
        query = query.where(sessions.c.advice_id == advice_id)
    if wanted.get("waiting_first"):
        query = query.order_by(sessions.c.attention.desc())
    elif since or until:  # by number alone, a search that finds few would read every row
        query = query.order_by(sessions.c.started.desc(), sessions.c.number.desc())
    else:
        query = query.order_by(sessions.c.number.desc())
    return _limited(query, wanted.get("limit"))


def kept_backups(host: str | None, limit: int | None) -> sa.Select[Any]:
    """Those of the newest session first."""
    query = sa.select(backups.c.backup).where(_is_on(backups.c.host, host))
    return _limited(query.order_by(backups.c.number.desc(), backups.c.place), limit)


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
    """This one and the next two are for the journal itself."""
    columns = events.c.session_id, archived.c.session_id
    return sa.union(*(sa.select(column).where(_begins_with(column, prefix)) for column in columns))


def last_archived() -> sa.Select[Any]:
    return sa.select(archived.c.session_id).order_by(archived.c.last_id.desc()).limit(1)


def archived_with(remediation_prefix: str) -> sa.Select[Any, Any]:
    """It reads every record, so it is for an id that is nowhere else."""
    holds_it = (" " + archived.c.remediations).contains(f" {searchable(remediation_prefix)}", autoescape=True)
    return sa.select(archived.c.session_id, archived.c.remediations).where(holds_it)


def _sessions_on(host: str) -> sa.Select[Any]:
    return (
        sa.select(sessions.c.session_id).where(sessions.c.host == searchable(host)).order_by(sessions.c.number.desc())
    )


def _begins_with(hexadecimal: sa.Column[str], prefix: str) -> sa.ColumnElement[bool]:
    """A range, since neither database would use an index for LIKE."""
    return hexadecimal.between(searchable(prefix), searchable(prefix) + "g")


def _is_on(column: sa.Column[str], host: str | None) -> sa.ColumnElement[bool]:
    if not (name := searchable(host or "").strip()):
        return sa.true()
    if "*" not in name and "?" not in name:
        with suppress(UsageError):  # as it was given to `run`, perhaps with a user and a port
            if (bare := SshTarget.at(name).name) != name:
                return column.in_([name, bare])
        return column == name
    pattern = name.translate(str.maketrans({"*": "%", "?": "_", "%": "/%", "_": "/_", "/": "//"}))
    return column.like(pattern, escape="/")


def _limited(query: sa.Select[Any], limit: int | None) -> sa.Select[Any]:
    return query if limit is None else query.limit(sa.literal(min(limit, _LARGEST_LIMIT), sa.BigInteger))

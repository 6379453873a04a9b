"""Keeps each host's standing level with its sightings.

Each sighting's row holds the standing after it. So a new one costs one step of the fold, and a change to an old one
is followed only as far as it makes a difference.
"""

from collections.abc import Collection, Sequence
from contextlib import closing

from triage.core.index.entries import searchable
from triage.core.index.sightings import Sighting
from triage.core.index.tables import HOSTS, SESSIONS, SIGHTINGS
from triage.core.journal.database import Connection
from triage.core.models import Model
from triage.core.text import inert_json

_ON_HOST = f"FROM {SIGHTINGS} WHERE host = :host"
_ARCHIVED = ""  # in place of a session's id


def known_hosts(connection: Connection, session_ids: Collection[str]) -> dict[str, str]:
    """The host of each of these sessions, as the index has it so far."""
    rows = connection.run(f"SELECT session_id, sighting FROM {SIGHTINGS} WHERE session_id IN (:ids)", ids=session_ids)
    return {session_id: Sighting.model_validate_json(sighting).host for session_id, sighting in rows}


def replace_sightings(connection: Connection, session_ids: Collection[str], sightings: Sequence[Sighting]) -> None:
    """The folding is left to `fold_sightings`, so that only those who ask about hosts pay for it."""
    columns = ("session_id", "host", "position", "sighting")
    of_these = f"FROM {SIGHTINGS} WHERE session_id IN (:ids)"
    old = set(map(tuple, connection.run(f"SELECT {', '.join(columns)} {of_these}", ids=session_ids)))
    new = {(_owner(one), searchable(one.host), one.position, _stored(one)) for one in sightings}
    if removed := [dict(zip(columns[:3], row, strict=False)) for row in old - new]:
        connection.run_for_each(f"DELETE {_ON_HOST} AND position = :position AND session_id = :session_id", removed)
        following = f"SELECT min(position) {_ON_HOST} AND position > :position"
        unfold = f"UPDATE {SIGHTINGS} SET folded = FALSE WHERE host = :host AND position = ({following})"
        connection.run_for_each(unfold, removed)
    connection.insert(SIGHTINGS, [dict(zip(columns, row, strict=True), folded=False) for row in new - old])
    if archived := [{"host": searchable(one.host), "owner": _ARCHIVED} for one in sightings if one.is_archived]:
        theirs = f"{_ON_HOST} AND session_id = :owner"  # only the last says anything, and the rest would pile up
        connection.run_for_each(f"DELETE {theirs} AND position < (SELECT max(position) {theirs})", archived)
    if hosts := [{"host": host} for host in {row[1] for row in old ^ new}]:
        outdate = f"INSERT INTO {HOSTS} VALUES (:host, FALSE, NULL) ON CONFLICT (host) DO UPDATE SET folded = FALSE"
        connection.run_for_each(outdate, hosts)


def unfolded_hosts(connection: Connection, limit: int) -> list[str]:
    return connection.column(f"SELECT host FROM {HOSTS} WHERE folded = FALSE LIMIT {limit}")


def fold_sightings(connection: Connection, host: str) -> None:
    while start := connection.scalar(f"SELECT min(position) {_ON_HOST} AND folded = FALSE", host=host):
        _fold_from(connection, host, start)
    latest = connection.scalar(f"SELECT standing {_ON_HOST} ORDER BY position DESC LIMIT 1", host=host)
    has_a_session = connection.scalar(f"SELECT 1 FROM {SESSIONS} WHERE host = :host LIMIT 1", host=host)
    if latest and has_a_session:
        update = f"UPDATE {HOSTS} SET folded = TRUE, standing = :standing WHERE host = :host"
        connection.run(update, host=host, standing=latest)
    else:  # all of them have been archived
        connection.run(f"DELETE FROM {HOSTS} WHERE host = :host", host=host)


def _fold_from(connection: Connection, host: str, start: int) -> None:
    from triage.core.index.standing import Standing

    previous = f"SELECT standing {_ON_HOST} AND position < :start ORDER BY position DESC LIMIT 1"
    standing = Standing.model_validate_json(connection.scalar(previous, host=host, start=start) or "{}")
    onward = f"SELECT position, sighting, standing {_ON_HOST} AND position >= :start ORDER BY position"
    folded = []
    with closing(connection.stream(onward, host=host, start=start)) as rows:
        for position, sighting, was in rows:
            standing = standing.after(Sighting.model_validate_json(sighting))
            folded.append({"host": host, "position": position, "standing": _stored(standing)})
            if folded[-1]["standing"] == was:
                break
    update = f"UPDATE {SIGHTINGS} SET folded = TRUE, standing = :standing WHERE host = :host AND position = :position"
    connection.run_for_each(update, folded)


def _owner(sighting: Sighting) -> str:
    return _ARCHIVED if sighting.is_archived else sighting.session_id


def _stored(value: Model) -> str:
    return inert_json(value.model_dump_json(exclude_defaults=True))

"""Moves a journal from SQLite to PostgreSQL. The bytes stay the same, so its signed heads still hold."""

import sqlalchemy as sa

from triage.core.journal.schema import archived, events, tokens
from triage.core.journal.store import Journal


def copy(source: Journal, destination: Journal) -> None:
    """All or nothing. What the destination already has is left out, so it can be run again."""
    known = set(destination.session_ids())
    with source.transaction() as old, destination.transaction() as new:
        known.update(new.scalars(sa.select(archived.c.session_id)))
        stored = sa.select(*(column for column in events.c if column.name != "id")).order_by(events.c.id)
        for table, query in ((events, stored), (archived, sa.select(archived))):
            for rows in old.execution_options(yield_per=1000).execute(query).mappings().partitions():
                if missing := [dict(row) for row in rows if row["session_id"] not in known]:
                    new.execute(table.insert(), missing)
        names = set(new.scalars(sa.select(tokens.c.name)))
        for token in old.execute(sa.select(tokens)).mappings():
            if token["name"] not in names:
                new.execute(tokens.insert(), dict(token))

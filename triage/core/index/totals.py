"""Sums over all sessions, kept as they change, so that to ask for them costs the same in any journal."""

import json
from collections import Counter
from collections.abc import Collection, Mapping

from triage.core.index.tables import TALLIES, TOTALS
from triage.core.journal.database import Connection
from triage.core.state import State

Tally = Counter[str]  # by names such as `sessions running`, `changes verified` and `tokens input`


def tally_of(state: State) -> Tally:
    tally = Counter([f"sessions {state.status}", *(f"changes {change.status}" for change in state.changes)])
    for used in state.tokens:
        tally.update({f"tokens {kind.removesuffix('_tokens')}": count for kind, count in used.usage})
    return tally


def replace_tallies(connection: Connection, session_ids: Collection[str], tallies: Mapping[str, Tally]) -> None:
    difference: Tally = Counter()
    for tally in tallies.values():
        difference.update(tally)
    for stored in connection.column(f"SELECT tally FROM {TALLIES} WHERE session_id IN (:ids)", ids=session_ids):
        difference.subtract(json.loads(stored))
    connection.run(f"DELETE FROM {TALLIES} WHERE session_id IN (:ids)", ids=session_ids)
    connection.insert(TALLIES, [{"session_id": name, "tally": json.dumps(tally)} for name, tally in tallies.items()])
    if changed := [{"name": name, "count": count} for name, count in difference.items() if count]:
        add = f"ON CONFLICT (name) DO UPDATE SET total = {TOTALS}.total + excluded.total"
        connection.run_for_each(f"INSERT INTO {TOTALS} VALUES (:name, :count) {add}", changed)

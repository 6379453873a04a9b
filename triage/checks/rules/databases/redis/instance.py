"""One Redis or Valkey instance, from inside if it lets Triage in."""

from triage.checks.engine import Case, Reading, separately
from triage.checks.facts.redis import Greeting
from triage.checks.facts.store_clients import heard_about
from triage.checks.rules.databases.redis import clients, limits, memory, outside, persistence, replication
from triage.checks.rules.databases.redis.inside import Inside

_AREAS = (memory, persistence, replication, clients, limits)


def examine_instance(case: Case, greeting: Greeting) -> Reading[None]:
    if greeting.info is None:
        yield from outside.examine(case, greeting)
        return
    inside = Inside(case, greeting.instance, greeting.info, (yield from heard_about(greeting.instance.service)))
    yield from separately(area.examine(inside) for area in _AREAS)

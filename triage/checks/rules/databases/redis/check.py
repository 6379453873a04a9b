"""The check of each running Redis or Valkey."""

from triage.checks.engine import Case, Check, Reading, separately
from triage.checks.facts.redis import greetings


def examine(case: Case) -> Reading[None]:
    if running := (yield from greetings(case)):
        from triage.checks.rules.databases.redis.instance import examine_instance

        yield from separately(examine_instance(case, greeting) for greeting in running)


CHECK = Check("redis", examine, r"redis|valkey|cache|session|queue|misconf")

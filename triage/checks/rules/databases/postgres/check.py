"""The check of each running PostgreSQL cluster."""

from triage.checks.engine import Case, Check, Reading, separately
from triage.checks.facts.postgres import greetings


def examine(case: Case) -> Reading[None]:
    if running := (yield from greetings(case)):
        from triage.checks.rules.databases.postgres.cluster import examine_cluster

        yield from separately(examine_cluster(case, greeting) for greeting in running)


CHECK = Check("postgres", examine, r"postgres|pgsql|psql|database|\bdb\b|sql|\bwal\b|replica|lock")

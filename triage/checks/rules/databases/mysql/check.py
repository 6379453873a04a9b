"""The check of each running MariaDB or MySQL."""

from triage.checks.engine import Case, Check, Reading, separately
from triage.checks.facts.mysql import greetings


def examine(case: Case) -> Reading[None]:
    if running := (yield from greetings(case)):
        from triage.checks.rules.databases.mysql.server import examine_server

        yield from separately(examine_server(case, greeting) for greeting in running)


CHECK = Check("mysql", examine, r"maria|database|\bdb\b|sql|binlog|replica|lock|hang|time[sd]? ?out")

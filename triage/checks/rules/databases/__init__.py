"""The inside of the stores that run here."""

from triage.checks.rules.databases.mysql import check as mysql
from triage.checks.rules.databases.postgres import check as postgres
from triage.checks.rules.databases.redis import check as redis

CHECKS = (postgres.CHECK, mysql.CHECK, redis.CHECK)

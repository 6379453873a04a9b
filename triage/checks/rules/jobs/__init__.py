"""Scheduled work: cron, timers and log rotation."""

from triage.checks.engine import Check
from triage.checks.rules.jobs import cron, logrotate, timers

_JOBS = r"cron|job|timer|schedul|nightly|hourly|daily|weekly|every |backup|report|never r[au]n|not run|n't run"

CHECKS = (
    Check("cron jobs", cron.examine, _JOBS),
    Check("timers", timers.examine, _JOBS),
    Check("log rotation", logrotate.examine, r"rotat"),
)

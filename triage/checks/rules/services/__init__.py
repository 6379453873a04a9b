"""Services under systemd and other managers, and their configuration."""

from triage.checks.rules.services import config_test, logs, supervised, units

CHECKS = (units.CHECK, supervised.CHECK, config_test.CHECK, logs.CHECK)

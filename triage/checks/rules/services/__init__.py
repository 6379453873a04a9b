"""Services under systemd and other managers, and their configuration."""

from triage.checks.rules.services import config_test, formats, units

CHECKS = (units.CHECK, config_test.CHECK)
FORMATS = (*formats.FORMATS, config_test.FORMAT)

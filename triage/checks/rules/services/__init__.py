"""Services under systemd and other managers, and their configuration."""

from triage.checks.engine.check import Check, Format
from triage.checks.rules.services import config_test, formats, units

CHECKS: tuple[Check, ...] = (units.CHECK, config_test.CHECK)
FORMATS: tuple[Format, ...] = (*formats.FORMATS, config_test.FORMAT)

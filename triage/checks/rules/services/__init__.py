"""Services under systemd and other managers, and their configuration."""

from triage.checks.engine.check import Check, Format
from triage.checks.rules.services import config_test

CHECKS: tuple[Check, ...] = (config_test.CHECK,)
FORMATS: tuple[Format, ...] = (config_test.FORMAT,)

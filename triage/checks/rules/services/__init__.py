"""Services under systemd and other managers, and their configuration."""

from triage.checks.engine.check import Check, Format

CHECKS: tuple[Check, ...] = ()
FORMATS: tuple[Format, ...] = ()

"""A system that is mounted, and not running."""

from triage.checks.engine.check import Check

CHECKS: tuple[Check, ...] = ()

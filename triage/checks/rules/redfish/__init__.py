"""A machine as its BMC sees it."""

from triage.checks.engine.check import Check

CHECKS: tuple[Check, ...] = ()

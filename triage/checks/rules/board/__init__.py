"""The board, and what the kernel has logged."""

from triage.checks.engine.check import Check, Format

CHECKS: tuple[Check, ...] = ()
FORMATS: tuple[Format, ...] = ()

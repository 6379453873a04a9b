"""The board, and what the kernel has logged."""

from triage.checks.engine.check import Check, Format
from triage.checks.rules.board import kernel_log, sensors

CHECKS: tuple[Check, ...] = (sensors.CHECK, *kernel_log.CHECKS)
FORMATS: tuple[Format, ...] = (*sensors.FORMATS, kernel_log.FORMAT)

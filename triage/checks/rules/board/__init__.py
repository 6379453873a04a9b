"""The board, and what the kernel has logged."""

from triage.checks.rules.board import kernel_log, sensors

CHECKS = (sensors.CHECK, *kernel_log.CHECKS)

"""Filesystems: their space, their mounts and fstab."""

from triage.checks.engine.check import Check, Format

CHECKS: tuple[Check, ...] = ()
FORMATS: tuple[Format, ...] = ()

"""Filesystems: their space, their mounts and fstab."""

from triage.checks.engine.check import Check, Format
from triage.checks.rules.disks import deleted_files, fstab, mounts, next_boot, read_only, space

CHECKS: tuple[Check, ...] = (space.CHECK, mounts.CHECK, next_boot.CHECK)
FORMATS: tuple[Format, ...] = (space.FORMAT, *fstab.FORMATS, read_only.FORMAT, deleted_files.FORMAT)

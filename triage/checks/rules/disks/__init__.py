"""Filesystems: their space, their mounts and fstab."""

from triage.checks.rules.disks import mounts, next_boot, space

CHECKS = (space.CHECK, mounts.CHECK, next_boot.CHECK)

"""A system that is mounted, and not running."""

from triage.checks.rules.offline import fstab, kernels, last_boot, layout, loader, packages, space

CHECKS = tuple(module.CHECK for module in (layout, fstab, space, packages, kernels, loader, last_boot))

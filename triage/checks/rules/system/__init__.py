"""The running system: memory, processor, processes, limits, packages, permissions and logins."""

from triage.checks.rules.system import descriptors, load, logins, memory, modes, overview, packages, tasks

CHECKS = (
    overview.CHECK,
    memory.CHECK,
    load.CHECK,
    tasks.CHECK,
    descriptors.CHECK,
    packages.CHECK,
    modes.CHECK,
    logins.CHECK,
)

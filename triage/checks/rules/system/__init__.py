"""The running system: memory, processor, processes, limits, packages, permissions and logins."""

from triage.checks.engine.check import Check, Format
from triage.checks.rules.system import memory

CHECKS: tuple[Check, ...] = (memory.CHECK,)
FORMATS: tuple[Format, ...] = (*memory.FORMATS,)

"""Docker's and Podman's containers."""

from triage.checks.engine.check import Check, Format
from triage.checks.rules.containers import states, store

CHECKS: tuple[Check, ...] = (states.CHECK,)
FORMATS: tuple[Format, ...] = (states.FORMAT, store.FORMAT)

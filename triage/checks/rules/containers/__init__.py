"""Docker's and Podman's containers."""

from triage.checks.rules.containers import states, store

CHECKS = (states.CHECK,)
FORMATS = (states.FORMAT, store.FORMAT)

"""Docker's and Podman's containers."""

from triage.checks.rules.containers import states

CHECKS = (states.CHECK,)

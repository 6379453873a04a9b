"""Docker's and Podman's containers."""

from triage.checks.engine.check import Check, Format

CHECKS: tuple[Check, ...] = ()
FORMATS: tuple[Format, ...] = ()

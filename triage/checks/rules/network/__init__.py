"""Links, routes, the firewall, names and the clock."""

from triage.checks.engine.check import Check, Format

CHECKS: tuple[Check, ...] = ()
FORMATS: tuple[Format, ...] = ()

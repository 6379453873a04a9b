"""Web sites, their upstreams and their certificates."""

from triage.checks.engine.check import Check, Format
from triage.checks.rules.web import certificates

CHECKS: tuple[Check, ...] = (certificates.CHECK,)
FORMATS: tuple[Format, ...] = (certificates.FORMAT,)

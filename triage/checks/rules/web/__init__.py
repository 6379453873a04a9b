"""Web sites, their upstreams and their certificates."""

from triage.checks.engine.check import Check, Format
from triage.checks.rules.web import certificates, clients, error_log, sites

CHECKS: tuple[Check, ...] = (sites.CHECK, certificates.CHECK)
FORMATS: tuple[Format, ...] = (error_log.FORMAT, clients.FORMAT, certificates.FORMAT)

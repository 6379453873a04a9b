"""Web sites, their upstreams and their certificates."""

from triage.checks.rules.web import certificates, error_log, sites

CHECKS = (sites.CHECK, certificates.CHECK)
FORMATS = (error_log.FORMAT, certificates.FORMAT)

"""Web sites, their upstreams and their certificates, and the bans in their way."""

from triage.checks.rules.web import bans, certificates, sites

CHECKS = (sites.CHECK, bans.CHECK, certificates.CHECK)

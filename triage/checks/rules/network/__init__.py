"""Links, routes, the firewall, names and the clock."""

from triage.checks.engine.check import Check, Format
from triage.checks.rules.network import clients, clock, firewall, links, names, routes

CHECKS: tuple[Check, ...] = (links.CHECK, routes.CHECK, routes.CONNTRACK, firewall.CHECK, names.CHECK, clock.CHECK)
FORMATS: tuple[Format, ...] = (*clock.FORMATS, *links.FORMATS, clients.FORMAT)

"""Links, routes, the firewall, names and the clock."""

from triage.checks.rules.network import clock, firewall, links, names, routes

CHECKS = (links.CHECK, routes.CHECK, routes.CONNTRACK, firewall.CHECK, names.CHECK, clock.CHECK)

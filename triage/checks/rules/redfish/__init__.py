"""A machine as its BMC sees it."""

from triage.checks.engine import Check
from triage.checks.rules.redfish import machine

# One check, since whether to power a machine on depends on all its parts.
CHECKS = (Check("bmc", machine.examine, emergency=True),)

"""Mail that does not leave."""

from triage.checks.engine import Check
from triage.checks.rules.mail import check

CHECKS = (Check("mail", check.examine, r"mail|smtp|postfix|exim|\bbounc|inbox|newsletter|\brelay"),)

"""Finds secrets in text and masks them, leaving the rest of each line as it was.

`names` and `looks` judge a name and a value. `settings`, `nested` and `nearby` find the values that belong to a name,
and `places` and `shapes` those that have none.

Every pattern starts at a keyword or at the start of a run, and never backtracks far, so cost stays linear.
"""

from triage.core.redaction.redactor import Redactor
from triage.core.redaction.syntax import MARKER

__all__ = ["MARKER", "Redactor"]

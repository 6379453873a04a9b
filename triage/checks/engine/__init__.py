"""How a check is written and run. It knows no subject: no mount, unit or drive.

This is the vocabulary of facts and rules. `sweep` and `explain` run them.
"""

from triage.checks.engine.cause import Cause, Step
from triage.checks.engine.check import Case, Check, Format, Unrecognised
from triage.checks.engine.output import Fact, Incomplete, Output, lines_of
from triage.checks.engine.reading import (
    Reading,
    command,
    first_of,
    gather,
    read,
    read_all,
    read_batched,
    separately,
    together,
    unless_incomplete,
)
from triage.checks.engine.rule import Rule

__all__ = [
    "Case",
    "Cause",
    "Check",
    "Fact",
    "Format",
    "Incomplete",
    "Output",
    "Reading",
    "Rule",
    "Step",
    "Unrecognised",
    "command",
    "first_of",
    "gather",
    "lines_of",
    "read",
    "read_all",
    "read_batched",
    "separately",
    "together",
    "unless_incomplete",
]

"""Diagnose a sick Linux machine, and repair it with a person's approval.

Triage's interface is its command line and the JSON that it prints. Only what is exported here is a Python API: the
means to write a check of your own, and to test it. docs/extending.md shows them at work.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from triage.app.replay import replay
    from triage.checks.engine import Case, Cause, Check, Reading, Rule, command, read
    from triage.core.models import Category, EditStep, Impact, Verification

__version__ = "0.1.0"
__all__ = [
    "Case",
    "Category",
    "Cause",
    "Check",
    "EditStep",
    "Impact",
    "Reading",
    "Rule",
    "Verification",
    "__version__",
    "command",
    "read",
    "replay",
]

_MODULES = {
    "app.replay": ("replay",),
    "checks.engine": ("Case", "Cause", "Check", "Reading", "Rule", "command", "read"),
    "core.models": ("Category", "EditStep", "Impact", "Verification"),
}


def __getattr__(name: str) -> object:
    """Every command imports this package, so each name loads only when it is asked for."""
    for module, names in _MODULES.items():
        if name in names:
            return vars(import_module(f"triage.{module}"))[name]
    raise AttributeError(f"module 'triage' has no attribute {name!r}")

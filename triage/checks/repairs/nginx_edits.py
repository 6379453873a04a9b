"""Changing a directive of a running nginx."""

import re

from triage.checks.engine import Cause, Reading
from triage.checks.facts.nginx import Directive
from triage.checks.facts.texts import text_of
from triage.checks.repairs import edits
from triage.core.models import EditStep

RELOAD = "nginx -t", "nginx -s reload"


def changed(directive: Directive, old: str, new: str) -> Reading[EditStep | None]:
    """Replaces a part of its arguments."""
    file = yield from text_of(directive.path)
    if not file.output.is_whole:
        return None
    number = directive.line.number
    pattern = rf"(\b{re.escape(directive.name)}\s[^;]*?){re.escape(old)}"
    return edits.rewrite(file, {number: re.sub(pattern, lambda found: found[1] + new, file.line(number), count=1)})


def corrected(cause: Cause, directive: Directive, old: str, new: str) -> Reading[Cause]:
    edit = yield from changed(directive, old, new)
    return cause.mended(f"Change {old} to {new} in {directive.where}", edit, *RELOAD, verify=edits.is_made(edit))

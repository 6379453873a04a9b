"""What PostgreSQL has lately refused or failed to do, from its log."""

import re
from collections.abc import Sequence

from triage.checks.engine import Reading
from triage.checks.facts.log import Line
from triage.checks.facts.service_logs import recent_logs
from triage.checks.facts.services import Service
from triage.core.regex import Regex
from triage.core.values import value_class

_LATELY = 900  # seconds
_ENTRY = Regex(r"\b(?P<level>LOG|WARNING|ERROR|FATAL|PANIC|DETAIL|HINT|CONTEXT|STATEMENT):  (?:[0-9A-Z]{5}: )?")
_CLIENT = Regex(r"(?<!\S)([^\s@]++)@([^\s@]++) |\buser=([^\s,]++),db=([^\s,]++)")


@value_class
class Entry:
    level: str  # empty for what a program that it ran has printed
    text: str
    role: str  # this and the database are known only if log_line_prefix has them
    database: str
    line: Line


def entries_of(service: Service) -> Reading[list[Entry]]:
    logs = yield from recent_logs(service)
    return parse_entries([line for log in logs for line in log.lines if line.age <= _LATELY])


def parse_entries(lines: Sequence[Line]) -> list[Entry]:
    entries = []
    for line in lines:
        printed = line.printed[:2000].rstrip()
        if not (found := _ENTRY.search(printed)) or _could_be_forged(line, found):
            entries.append(Entry("", line.message, "", "", line))
            continue
        client = _CLIENT.search(printed, 0, found.start())
        role, database = filter(None, client.groups()) if client else ("", "")
        entries.append(Entry(found["level"], printed[found.end() :], role, database, line))
    return entries


def _could_be_forged(line: Line, level: re.Match[str]) -> bool:
    """A client's text goes on after a tab, and the name that it logs in with stands before the true level."""
    text = level.string[level.end() :]
    quotes_another_server = text.startswith("could not connect to ")
    return line.message.startswith("\t") or (_ENTRY.search(text) is not None and not quotes_another_server)

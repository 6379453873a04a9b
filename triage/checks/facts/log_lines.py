"""The one parser of what servers and applications log, to a file or through the journal, syslog or an engine."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from triage.checks.engine import Output
from triage.checks.facts.log import Line
from triage.checks.facts.log_levels import field, fields_in, level_in, level_of, message_in
from triage.checks.facts.log_stamps import Now, Stamped, time_in, unstamped
from triage.core.regex import Regex

JUST_NOW = 0.001  # the least age, since 0 means that it is not known
TIME = "time ts timestamp @timestamp asctime datetime time_iso8601 time_local t.$date t StartUTC"
_LONGEST = 2000  # of a message; it bounds the cost of every pattern
_ANY_TIME = Now(1_700_000_000)
_COLOUR = Regex(r"(?:\x1b|#033)\[[\d;]*+m|[\0\r\ufeff]")
TRACEBACK = "Traceback (most recent call last)"
_CHAINED = ("During handling of the above", "The above exception was")
_ADDITION = Regex(
    r"(?:\S++ )?(?:DETAIL|HINT|STATEMENT|CONTEXT|QUERY|LOCATION):  |(?:PHP )?Stack trace:|PHP ++\d++\. |#\d++ [/{\[]"
    rf"|Caused by: |{'|'.join(_CHAINED)}|\[(?:stacktrace|previous exception)\]"
)
_REQUEST_TIME = Regex(r"\[\d\d/\w{3}/[^\]]{10,30}\]")
_CLASS_NAME = Regex(r"[a-z]\w*+\.[\w.$]++(?::|$)")


@dataclass
class _Entry:
    """The one that a writer may still add to."""

    level: str = ""
    has_own_stamp: bool = False
    in_traceback: bool = False
    is_chained: bool = False  # Python has announced a further traceback
    length: int = 0


def parse_log(
    output: Output, now: Now | None = None, part: Iterable[str] | None = None, *, wrapped: bool = False
) -> list[Line]:
    """Of all the output, or of some of its lines. A log is free text, so every line but a blank one is kept.

    A message keeps the word for its level. Without `now`, no age is known. `wrapped` is as for `unstamped`.
    """
    lines: list[Line] = []
    entries: dict[str, _Entry] = {}
    age, by = 0.0, ""
    for printed in output.seen_lines() if part is None else part:
        stamped, level = _understood(_COLOUR.sub("", printed), now or _ANY_TIME, wrapped)
        if not stamped.message.strip():
            continue
        if stamped.time is not None or not stamped.message[0].isspace():  # journalctl indents a message's further lines
            by = stamped.by
        if now and stamped.time is not None:
            age = (now.time - stamped.time) or JUST_NOW
        entry = entries.get(by)
        continues = entry is not None and _continues(entry, stamped, level)
        if entry is None or not continues:
            entry = entries[by] = _Entry(level, stamped.has_own_stamp)
        entry.length += 1
        entry.is_chained = stamped.message.startswith(_CHAINED)
        entry.in_traceback = TRACEBACK in stamped.message or (entry.in_traceback and stamped.message[0].isspace())
        lines.append(Line(stamped.message[:_LONGEST].rstrip(), printed, output, age, entry.level, continues, by))
    return lines


def entries_in(lines: Sequence[Line]) -> list[list[Line]]:
    """Each line that stands alone, with those that continue it."""
    entries: list[list[Line]] = []
    latest: dict[str, list[Line]] = {}
    for line in lines:
        if line.continues and line.by in latest:
            latest[line.by].append(line)
        else:
            latest[line.by] = [line]
            entries.append(latest[line.by])
    return entries


def _understood(line: str, now: Now, wrapped: bool) -> tuple[Stamped, str]:
    stamped = unstamped(line, now, wrapped=wrapped)
    if not (fields := fields_in(stamped.message)):
        level = level_of(stamped.message[:_LONGEST])
        if level == "request" and stamped.time is None and (stamp := _REQUEST_TIME.search(line)):
            return replace(stamped, time=time_in(stamp[0], now)), level
        return stamped, level
    level = level_in(fields)
    message = stamped.message if level == "request" else message_in(fields) or stamped.message
    time = stamped.time or time_in(field(fields, TIME), now)
    return Stamped(message, time, stamped.by, has_own_stamp=True), level or level_of(message[:_LONGEST])


def _continues(entry: _Entry, stamped: Stamped, level: str) -> bool:
    message, is_error = stamped.message, entry.level in ("error", "fatal")
    if _ADDITION.match(message):
        return True
    if stamped.has_own_stamp or level == "request":
        return False
    if message.startswith(TRACEBACK):
        return is_error and (entry.length == 1 or entry.is_chained)
    if message[0].isspace() or entry.in_traceback:
        return True
    if is_error and entry.length == 1 and _CLASS_NAME.match(message):
        return True
    return is_error and entry.has_own_stamp and not level

"""What servers put before a message: the time, and who speaks."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from triage.checks.engine import Reading, read
from triage.core.regex import Regex
from triage.core.values import value_class

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_HOURS_EAST = {"Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9}
_HOURS_EAST |= {"EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
_DAY = r"(?P<day>\d\d?)"
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})"
_YEAR = r"(?P<year>\d{4})"
_TIME = r"(?P<time>\d\d?:\d\d:\d\d)(?:[.,:](?P<fraction>\d{1,9}))?"
_ZONE = (
    r"(?: ?(?P<zone>Z\b|[+-]\d\d(?::?\d\d)?\b|(?:UTC|GMT|MSK|[A-Z]{1,2}[SD]T|[CEW]ET)\b|[A-Z][a-z]++/[\w/-]++(?=\])))?"
)
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?"
_FORMS = (
    rf"{_WEEKDAY}{_YEAR}[-/](?P<month>\d\d)[-/]{_DAY}(?:T| ++){_TIME}{_ZONE}",
    rf"{_WEEKDAY}{_MONTH} ++{_DAY} {_TIME}(?:(?: [A-Z]{{3,4}})? (?P<year>20\d\d)\b)?",  # syslog, Apache, date
    rf"{_WEEKDAY}{_DAY}[-/ ]{_MONTH}[-/ ]{_YEAR}[ :]{_TIME}{_ZONE}",  # PHP, Redis, Tomcat, access logs
    rf"(?P<year>\d\d)(?P<month>\d\d)(?P<day>\d\d) ++{_TIME}",  # old MySQL
    r"(?P<seconds>1\d{9})(?:\.(?P<fraction>\d{1,9}))?(?=[ \]]|$)",
)
# Redis puts its pid first, Ruby and a few others the level, and Compose the container's name.
_BEFORE = r"(?:[\w.-]++ ++\| )?(?:\d++:[MCSX] |[DIWEF], |(?P<level>\[?[A-Z]{4,8}\]?) ++)?\[?"
_STAMPS = [Regex(rf"{_BEFORE}{form}(?: #\d++)?\]?:? ?") for form in _FORMS]
_SPEAKER = Regex(
    r"(?![A-Z]{3,8} )\w[\w.-]*+ (?P<by>(?![A-Z]{3,8}:)[\w(/][\w.@/()\\-]*+(?::[\w.@-]++)*)(?P<pid>\[\d++\])?:(?: |$)"
)
_PROCESS = Regex(
    r"\[\d++(?:-\d++)?\]:? (?:\[\d++-\d++\] )?(?:[\w\[\].-]*+@[\w\[\].-]*+ )?|(?:0x)?[\da-f]++ (?=\[[A-Z])|- (?=\w)"
)
_WORKER = Regex(r"(?<=\]) (?:\d++#\d++:(?: \*\d++)?|\[pid \d++(?::tid \d++)?\])")
_DAY_SECONDS = 86400


@value_class
class Now:
    """The target's clock."""

    time: float  # in seconds since 1970
    offset: int = 0  # seconds east of UTC, for a stamp that names no zone


@value_class
class Stamped:
    message: str
    time: float | None = None  # of the outermost stamp
    by: str = ""
    has_own_stamp: bool = False  # one that the program wrote, and not the journal or an engine


def target_time() -> Reading[Now | None]:
    clock = yield from read("date '+%s %z'", about="the time")
    if not (found := re.fullmatch(r"(\d{1,11}) ([+-]\d{4})\s*+", clock.seen)):
        clock.mark_unanswered()
        return None
    return Now(int(found[1]), _offset_in(found[2]))


def unstamped(line: str, now: Now, *, wrapped: bool = False) -> Stamped:
    """`wrapped` says that the first stamp is a container engine's."""
    if not (outer := _stamp_in(line)):
        return Stamped(line)
    time, rest, by = _time_of(outer, now), _after(outer), ""
    speaker = _SPEAKER.match(rest)
    if speaker and not wrapped and (speaker["pid"] or _is_syslogs(outer)):
        rest, by = rest[speaker.end() :], speaker["by"]
    inner = _stamp_in(rest) if by or wrapped or outer[0].endswith("Z ") else None
    has_own_stamp = inner is not None or not (by or wrapped)
    if has_own_stamp:
        rest = _after(inner) if inner else rest
        process = _PROCESS.match(rest)
        rest = _WORKER.sub("", rest[process.end() :] if process else rest, count=1)
    return Stamped(rest, time, by, has_own_stamp)


def time_in(stamp: object, now: Now) -> float | None:
    """Of a stamp that stands alone, as in a field of JSON."""
    if re.fullmatch(r"1\d{12}", str(stamp)):
        return int(str(stamp)) / 1000
    found = _stamp_in(str(stamp))
    return _time_of(found, now) if found else None


def _stamp_in(line: str) -> re.Match[str] | None:
    return next(filter(None, (form.match(line) for form in _STAMPS)), None)


def _after(stamp: re.Match[str]) -> str:
    rest = stamp.string[stamp.end() :]
    return f"{stamp['level']} {rest}" if stamp["level"] else rest


def _is_syslogs(stamp: re.Match[str]) -> bool:
    return re.match(r"\w{3} (?:[ \d]?\d [\d:]{8} $|\d{4}-)|[\d-]{10}T[\d:.]++[+-]|\d{10}\.", stamp[0]) is not None


def _time_of(stamp: re.Match[str], now: Now) -> float | None:
    parts = stamp.groupdict("")
    fraction = float(f"0.{parts['fraction']}0")
    if "seconds" in parts:
        return int(parts["seconds"]) + fraction
    month = int(parts["month"]) if parts["month"].isdecimal() else _MONTHS.index(parts["month"]) + 1
    hour, minute, second = map(int, parts["time"].split(":"))
    try:
        wall = datetime(_year(parts["year"], month, now), month, int(parts["day"]), hour, minute, second, tzinfo=UTC)
    except ValueError:
        return None
    return wall.timestamp() + fraction - _offset_of(parts.get("zone", ""), wall, now)


def _year(written: str, month: int, now: Now) -> int:
    if written:
        return int(written) if len(written) == 4 else 2000 + int(written)
    tomorrow = datetime.fromtimestamp(now.time + _DAY_SECONDS, UTC)  # syslog leaves the year out
    return tomorrow.year if month <= tomorrow.month else tomorrow.year - 1


def _offset_of(zone: str, wall: datetime, now: Now) -> float:
    if zone.startswith(("+", "-")):
        return _offset_in(zone)
    if zone in _HOURS_EAST:
        return _HOURS_EAST[zone] * 3600
    if "/" not in zone:
        return now.offset
    try:
        return wall.timestamp() - wall.replace(tzinfo=ZoneInfo(zone)).timestamp()
    except (LookupError, ValueError, OSError):
        return now.offset


def _offset_in(zone: str) -> int:
    digits = zone[1:].replace(":", "").ljust(4, "0")
    seconds = int(digits[:2]) * 3600 + int(digits[2:]) * 60
    return -seconds if zone.startswith("-") else seconds

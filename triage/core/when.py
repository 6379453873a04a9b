"""A moment in the past, or an age, as people type it."""

import re
from datetime import date, datetime, time, timedelta

from triage.core.errors import UsageError
from triage.core.text import one_line

_EXAMPLES = "Write it as in 1h, 3d, tue, yesterday, 2026-03-01 or '2026-03-01 14:30'."
_AGE = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?([a-z]+)(?: ago)?")
_UNITS = {
    "seconds": 1,
    "secs": 1,
    "minutes": 60,
    "mins": 60,
    "hours": 3600,
    "hrs": 3600,
    "days": 86400,
    "weeks": 604800,
}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_AND_TIME = re.compile(r"(\d{4}-\d\d-\d\d|[a-z]++)?[ t]?(\d\d?:\d\d[\d:.]*+ ?(?:z|[-+][\d:]++)?)?")


def moment_of(when: str, now: datetime) -> datetime:
    """A day or a time is taken in the zone of `now`. A weekday is the latest one, which may be today."""
    try:
        moment = _parsed(" ".join(when[:100].lower().split()), now)
    except (ValueError, OverflowError, OSError):
        raise UsageError(f"`{one_line(when, 60)}` is not a time. {_EXAMPLES}") from None
    if moment.year < 1971 or moment - now > timedelta(days=1):  # the target's zone may be a day ahead
        raise UsageError(f"`{one_line(when, 60)}` is not between 1971 and now. {_EXAMPLES}")
    return moment


def seconds_of(age: str) -> float:
    seconds = _seconds(" ".join(age[:100].lower().split()))
    if seconds is None:
        raise UsageError(f"`{one_line(age, 60)}` is not an age. Write it as in 90d, 12w, 12h, 30min or 0s.")
    return seconds


def _seconds(text: str) -> float | None:
    if age := _AGE.fullmatch(text):
        for unit, seconds in _UNITS.items():
            if unit.startswith(age[2]):
                return float(age[1]) * seconds
    return None


def _parsed(when: str, now: datetime) -> datetime:
    if (seconds := _seconds(when)) is not None:
        return datetime.fromtimestamp(now.timestamp() - seconds, now.tzinfo)
    if not when or not (parts := _DAY_AND_TIME.fullmatch(when)):
        raise ValueError(when)
    clock = time.fromisoformat(re.sub(r"^\d:", r"0\g<0>", parts[2] or "00:00").replace(" ", "").upper())
    moment = datetime.combine(_day(parts[1] or "today", now.date()), clock, clock.tzinfo or now.tzinfo)
    if moment > now and not parts[1]:
        return moment - timedelta(days=1)
    if moment > now and parts[1] != "today" and parts[1].isalpha():
        return moment - timedelta(days=7)
    return moment


def _day(word: str, today: date) -> date:
    if word in ("today", "yesterday"):
        return today if word == "today" else today - timedelta(days=1)
    for number, weekday in enumerate(_WEEKDAYS):
        if len(word) >= 3 and weekday.startswith(word):
            return today - timedelta(days=(today.weekday() - number) % 7)
    return date.fromisoformat(word)

"""One change, and the stretch of the target's time in which changes are looked for."""

import re
import time
from contextlib import suppress
from dataclasses import field
from datetime import datetime, timedelta, timezone, tzinfo
from typing import TypeVar
from zoneinfo import ZoneInfo

from triage.checks.engine import Reading, read
from triage.core.models import Evidence, Gap
from triage.core.values import value_class

T = TypeVar("T")

CLOCK = "date '+%s %z'; readlink /etc/localtime"
DAY = 86400


@value_class
class Change:
    at: float  # in seconds since 1970, by the target's clock
    kind: str  # package, file, service, boot, login, sudo, triage or difference
    what: str  # a clause, with no full stop
    name: str = ""  # the package, path or unit
    crowd: str = ""  # what is said after their number, if many such come at once
    evidence: tuple[Evidence, ...] = ()
    count: int = 1  # of the changes that it sums up


@value_class
class Period:
    """From `since` until now."""

    now: float
    zone: tzinfo
    lead: float = 0  # of the target's clock over this machine's, in seconds
    since: float = 0
    gaps: list[Gap] = field(default_factory=list)  # those that an output does not show by itself

    def local(self, at: float) -> datetime:
        return datetime.fromtimestamp(at, self.zone)

    def stamp(self, at: float) -> str:
        return f"{self.local(at):%Y-%m-%d %H:%M}"

    def moment(self, stamp: str) -> float:
        """From ISO 8601 or syslog's form, which is the target's time unless it says otherwise. Raises ValueError."""
        if stamp[:1].isdigit():
            parsed = datetime.fromisoformat(stamp)
            return parsed.replace(tzinfo=parsed.tzinfo or self.zone).timestamp()
        day = datetime.strptime(f"2000 {stamp}", "%Y %b %d %H:%M:%S").replace(tzinfo=self.zone)  # a leap year
        tomorrow = self.local(self.now + DAY)
        is_this_year = (day.month, day.day) <= (tomorrow.month, tomorrow.day)
        return day.replace(year=tomorrow.year if is_this_year else tomorrow.year - 1).timestamp()

    def lacks(self, what: str, why: str) -> None:
        self.gaps.append(Gap(check=what, reason=why))

    def lacks_before(self, what: str, oldest: float) -> None:
        """For a read that reached its limit of lines."""
        if oldest > self.since:
            self.lacks(what, f"There are so many that those before {self.stamp(oldest)} were not read.")


def all_time() -> Reading[Period | None]:
    """None if the target does not tell the time."""
    clock = yield from read(CLOCK, about="the time")
    if not (told := re.match(r"(\d{1,11}) ([-+])([01]\d)([0-5]\d)\n(?:.*zoneinfo/(.+))?", clock.seen)):
        clock.mark_unanswered("coreutils")
        return None
    now, offset = int(told[1]), timedelta(hours=int(told[2] + told[3]), minutes=int(told[2] + told[4]))
    # Only the zone's name says what the offset was before the clocks last changed.
    with suppress(LookupError, ValueError, OSError):
        if told[5] and datetime.fromtimestamp(now, zone := ZoneInfo(told[5])).utcoffset() == offset:
            return Period(now, zone, now - time.time())
    return Period(now, timezone(offset), now - time.time())


def without_gaps(reading: Reading[T]) -> Reading[T]:
    """For a remark that only names what was seen, and is left out if nothing was."""
    try:
        probes = next(reading)
        while True:
            outputs = yield probes
            for output in outputs:
                output.accounted_for = True
            probes = reading.send(outputs)
    except StopIteration as finished:
        returned: T = finished.value
        return returned

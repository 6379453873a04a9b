"""An account as which cron may no longer run jobs."""

import re
from dataclasses import replace
from datetime import UTC, date, datetime

from triage.checks.engine import Cause, Reading, command, read
from triage.checks.facts.log_stamps import Now
from triage.core.models import Verification
from triage.core.regex import Regex

_DATE = Regex(r"^(Last password change|Password expires|Account expires)\s*+: (\w{3} \d\d, \d{4})$", re.MULTILINE)
_AS_PRINTED = "%b %d, %Y"


def aged_out(cause: Cause, user: str, now: Now) -> Reading[Cause | None]:
    """None if its password has been renewed since. An account that was closed stays so."""
    shown = yield from read(command("chage", "-l", user), about="the age of a password")
    dates, today = _dates_in(shown.seen), datetime.fromtimestamp(now.time, UTC).date()
    changed, expires = dates.get("Last password change"), dates.get("Password expires")
    if not changed or dates.get("Account expires", date.max) <= today:
        return cause
    if not expires or expires > today:
        return None if re.search(r"(?i)token|password", cause.summary) else cause
    cause = replace(cause, summary=f"{cause.summary} (its password expired on {expires})")
    return cause.mended(
        f"Start the term of {user}'s password anew, which leaves time to change it",
        command("chage", "-d", today, user),
        verify=Verification(command=shown.command, expect=f": {today:{_AS_PRINTED}}"),
        undo_commands=[command("chage", "-d", changed, user)],
    )


def _dates_in(listing: str) -> dict[str, date]:
    return {
        name: datetime.strptime(day, _AS_PRINTED).replace(tzinfo=UTC).date() for name, day in _DATE.findall(listing)
    }

"""Deleting by age, which is only for files whose name or folder says that they are meant to expire."""

from fnmatch import fnmatchcase

from triage.checks.engine import Cause, Reading, command, lines_of, read, read_all
from triage.checks.facts.folder_sizes import Size
from triage.checks.facts.space import Usage
from triage.checks.rules.disks.culprit import DATA_FILE, freeing
from triage.core.regex import Regex
from triage.core.text import plural

_KEPT = Regex(r"(?i)^/$|mail|postfix|exim|mqueue|queue|backup|archive|upload|record|/\.git|mysql|postgres|pgsql|pg_wal")
_EXPIRING = Regex(r"(?i)/(?:[^/]*[._-])?(?:sess(?:ions?)?|caches?|thumb(?:nail)?s)(?:[._-][^/]*)?(?:/|$)")
_TEMPORARY = Regex(r"/(?:te?mp|scratch)(?:/|$)")
_EXPIRING_NAMES = ("sess_*", "sess-*", "*.sess", "*.session", "*.cache", "*.tmp", "*.temp")
_MOST_MEASURED = 200_000  # files. So many are worth deleting, whatever the rest may come to
_WHY = "Session, cache and temporary files are meant to expire, and nothing has expired these. Newer ones stay."


def with_expiry(cause: Cause, usage: Usage, folder: Size) -> Reading[Cause]:
    if _KEPT.search(folder.path):
        return cause
    find = command("find", folder.path, "-xdev", "-type", "f")
    sample = yield from read(f"{find} | head -n 200")
    names = [path.rpartition("/")[2] for path in lines_of(sample.seen)]
    if pattern := _common_pattern(names):
        return (yield from _expired(cause, usage, folder, f"{find} -name {command(pattern)}", pattern, (30, 7, 1)))
    if not sample.is_whole or any(map(DATA_FILE.search, names)):
        return cause
    if _EXPIRING.search(folder.path):
        return (yield from _expired(cause, usage, folder, find, "temporary", (30, 7, 1)))
    if _TEMPORARY.search(folder.path) and usage.inodes:
        return (yield from _expired(cause, usage, folder, f"{find} -size -64k", "temporary", (30, 7)))
    return cause


def _common_pattern(names: list[str]) -> str | None:
    for pattern in _EXPIRING_NAMES:
        if sum(fnmatchcase(name, pattern) for name in names) > len(names) / 2:
            return pattern
    return None


def _expired(cause: Cause, usage: Usage, folder: Size, find: str, kind: str, ages: tuple[int, ...]) -> Reading[Cause]:
    """Takes the greatest age that frees most of what the least would. Each measure is a lower bound."""
    searches = {days: f"{find} -mmin +{days * 1440}" for days in ages}
    measure = "| wc -l" if usage.inodes else f"-printf '%k\\n' | head -n {_MOST_MEASURED}"
    answers = yield from read_all(*(f"{search} {measure}" for search in searches.values()))
    figures = [[int(word) for word in answer.seen.split() if word.isdecimal()] for answer in answers]
    gains = dict(zip(ages, map(sum, figures), strict=True))
    most = max(gains.values())
    if not most or (most < folder.amount / 5 and max(map(len, figures)) < _MOST_MEASURED):
        return cause
    days = next(days for days in ages if gains[days] >= 0.8 * most)
    title = f"Delete the {kind} files in {folder.path} that are older than {plural(days, 'day')}"
    return freeing(cause, usage, gains[days], title, f"{searches[days]} -delete", why=_WHY)

"""The settings and programs that changed, going by the times of their files. No file is opened."""

import math
import posixpath
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from triage.checks.engine import Output, Reading, command, lines_of, read, together
from triage.checks.facts.changes.change import Change, Period
from triage.checks.facts.paths import is_plain, is_shared, lineage
from triage.checks.facts.processes import grouped
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.text import one_line, some

_SETTINGS = ("/etc", "/var/spool/cron", "/usr/local/etc", "/usr/local/bin", "/usr/local/sbin")
_APPLICATIONS = ("/var/www", "/srv", "/opt")
_NO_APPLICATION = Regex(r"/(?:proc|sys|dev|run|tmp|usr/s?bin|var/(?:run|tmp|log|cache|spool))(?:/|$)")
# These folders are not entered, but a new owner or mode of their own counts.
_DATA_FOLDERS = (
    r".*/(\.git|\.?cache|__pycache__|node_modules|logs?|te?mp|sessions?|uploads?|media|data|storage|spool|queue"
    r"|backups?|pg_[a-z]+|base|global|containerd|overlay2?|.*[[:cntrl:]].*)"
)
_CHANGES_BY_ITSELF = Regex(
    r"(?:[-~]|\.(?:cache|lock|pid|sock|sw[po]|tmp|pyc|dpkg-new)|[./_-]log(?:[.-]\d++)?(?:\.gz)?|/nohup\.out)$"
    r"|^/etc/(?:adjtime|mtab|\.updated|machine-id|\.etckeeper|blkid\.tab|lvm/(?:archive|backup)|pve/\.|cups/subscr)"
    r"|^/var/spool/cron/at|/(?:pg_[a-z]++|base|global)$"
)
_CODE_OR_SETTING = Regex(
    r"\.(?:conf|cfg|cnf|ini|toml|ya?ml|env|properties|php|py|rb|pl|sh|[cm]?js|ts|jar|war|so|html?|css|pem|crt|key)$"
    r"|/\.(?:env|ht)[^/]*+$|(?:conf|config|settings)\.\w++$"
)
_DATA = Regex(
    r"\.(?:db|sqlite3?|rdb|aof|ibd|dat|csv|jsonl|out|gz|zip|tar|dump|sql|jpe?g|png|pdf)(?:-\w++)?$|\d{6}[^/]*+$"
    r"|(?:stat[eu]?s?|heartbeat|stamp|count(?:er)?|metrics|history|data|last[\w-]{0,20})(?:\.\w++)?$"
)
_ROW = Regex(r"(\d{1,11}(?:\.\d++)?) (-?\d{1,11}(?:\.\d++)?) ([a-zA-Z]) ([0-7]{1,4}) (\d++) ([^/]+) (/.*)")
# To look up the names of a file's owners takes find longer than all else that it does, so root's are spelt out.
_PRINT_A_ROW = r"\( -uid 0 -gid 0 -printf '%C@ %T@ %y %m 0 root:root %p\n' -o -printf '%C@ %T@ %y %m %U %u:%g %p\n' \)"
_END = "0 end"  # it sorts last, so it is missing if the search was too slow or found too much
_SECONDS = 6
_BATCH = 50  # folders in one search
_MOST_FILES = 5000
_AT_ONCE = 2  # seconds
_FIRST_PERSON = 1000  # lower user ids are those of services


class _Row(NamedTuple):
    changed: float
    written: float
    type: str
    mode: str
    uid: int
    owner: str
    path: str
    line: str

    @property
    def was_written(self) -> bool:
        return self.changed - self.written < _AT_ONCE


def changed_files(period: Period, folders: Iterable[str] = ()) -> Reading[list[Change]]:
    """In the usual places, and in these folders."""
    further = _further(folders)
    batches = [further[start : start + _BATCH] for start in range(0, len(further), _BATCH)]
    searches: list[Sequence[str]] = [_SETTINGS, _APPLICATIONS, *batches]
    found = yield from together(changed_under(period, roots) for roots in searches)
    return [change for changes in found for change in changes]


def changed_under(period: Period, roots: Sequence[str], most: int = _MOST_FILES) -> Reading[list[Change]]:
    minutes = math.ceil((period.now - period.since) / 60) + 1
    shut = r".*/(\.git|.*[[:cntrl:]].*)" if roots[0] in _SETTINGS else _DATA_FOLDERS
    search = (
        f"timeout {_SECONDS} {command('find', '-H', *roots)} /dev/null -xdev -maxdepth 10 -regextype posix-extended "
        f"-path /dev/null -printf '{_END}\\n' -o \\( -type d -regex '{shut}' -prune -o -true \\) "
        f"-cmin -{minutes} ! -name '*[[:cntrl:]]*' {_PRINT_A_ROW} | sort -rn | head -n {most}"
    )
    listing = yield from read(search, about=f"files in {some(roots, 5)}", timeout=2 * _SECONDS)
    _note_what_is_missing(period, listing, most)
    changes, odd_lines = _parsed(listing.command, listing.seen)
    for line in odd_lines:
        listing.mark_unparsed(line)
    return [change for change in changes if change.at >= period.since]


def _further(folders: Iterable[str]) -> list[str]:
    """Those that no other search covers."""
    wanted = {path for path in folders if is_plain(path) and not is_shared(path) and not _NO_APPLICATION.match(path)}
    covered = {*wanted, *_SETTINGS, *_APPLICATIONS}
    return sorted(path for path in wanted if covered.isdisjoint(lineage(path)[:-1]))


def _note_what_is_missing(period: Period, listing: Output, most: int) -> None:
    lines = lines_of(listing.seen)
    if not listing.is_whole:
        return
    if len(lines) == most and (oldest := _ROW.fullmatch(lines[-1])):
        period.lacks_before(listing.about, float(oldest[1]))
    elif _END not in lines and re.search(r"BusyBox|unrecognized|not found", listing.stderr):
        period.lacks(listing.about, "This needs GNU find. Install findutils.")
    elif not lines and listing.stderr and listing.seconds < _SECONDS:
        period.lacks(listing.about, f"The search failed ({one_line(lines_of(listing.stderr)[-1], 160)}).")
    elif _END not in lines:
        period.lacks(listing.about, f"They are too many to go through in {_SECONDS} s, so some were not seen.")
    elif listing.denied:
        period.lacks(listing.about, "Some folders are closed to this user; run with --sudo.")


@lru_cache(maxsize=8)  # every failed service asks about the same listing
def _parsed(asked: str, listing: str) -> tuple[list[Change], list[str]]:
    rows, odd_lines = [], []
    for line in lines_of(listing):
        if found := _ROW.fullmatch(line):
            changed, written, kind, mode, uid, owner, path = found.groups()
            rows.append(_Row(float(changed), float(written), kind, mode, int(uid), owner, path, line))
        elif line != _END:
            odd_lines.append(line)
    within = grouped(rows, lambda row: posixpath.dirname(row.path))
    changes = [
        Change(row.changed, "file", what, row.path, _crowd(row), (Evidence(command=asked, quote=row.line[:400]),))
        for row in rows
        if (what := _what_happened(row, within.get(row.path, [])))
    ]
    return changes, odd_lines


def _what_happened(row: _Row, within: Sequence[_Row]) -> str:
    """Nothing, if it is no change of a setting or a program."""
    if row.type not in "fdl" or _CHANGES_BY_ITSELF.search(row.path):
        return ""
    if row.type == "d":
        return _what_happened_to_folder(row, within)
    if row.was_written and _is_data(row):
        return ""
    return f"{row.path} was changed" if row.was_written or row.type == "l" else _new_attributes(row)


def _what_happened_to_folder(row: _Row, within: Sequence[_Row]) -> str:
    is_explained = any(entry.changed > row.changed - _AT_ONCE for entry in within)
    if row.was_written:
        holds_settings = row.path.startswith(("/etc/", "/var/spool/cron/")) and not row.path.endswith("/.git")
        return f"{row.path} is new, or had something removed" if holds_settings and not is_explained else ""
    # On an overlay, as in a container, the first change of a file also touches each folder above it.
    is_usual = (row.uid, row.mode) == (0, "755") or (0 < row.uid < _FIRST_PERSON and row.mode == "700")
    return "" if is_explained and is_usual else _new_attributes(row)


def _new_attributes(row: _Row) -> str:
    """A rename, or a copy that keeps the time of writing, leaves the same trace as chown and chmod."""
    return f"{row.path} was put in place or got a new owner or mode (now {row.owner}, {row.mode})"


def _is_data(row: _Row) -> bool:
    if row.path.startswith(_SETTINGS) or row.type == "l" or _CODE_OR_SETTING.search(row.path):
        return False
    is_a_services_own = 0 < row.uid < _FIRST_PERSON and not int(row.mode, 8) & 0o100
    return is_a_services_own or _DATA.search(row.path) is not None


def _crowd(row: _Row) -> str:
    depth = 3 if row.path.startswith(("/var/", "/usr/", "/home/")) else 2
    folders = lineage(row.path)[:-1][:depth] or ["/"]
    return f"files in {folders[-1]} were changed"

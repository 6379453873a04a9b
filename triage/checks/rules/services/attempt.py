"""A unit, with what was logged when it last went wrong."""

import posixpath
import re
from collections.abc import Sequence
from itertools import takewhile

from triage.checks.engine import Cause, Reading, command, gather, read
from triage.checks.facts.files import stat_files, stat_globs
from triage.checks.facts.journal import Entry
from triage.checks.facts.log import Line
from triage.checks.facts.log_lines import parse_log
from triage.checks.facts.log_stamps import target_time
from triage.checks.facts.paths import is_plain, paths_in
from triage.checks.facts.permissions import Account, account_named, account_of
from triage.checks.facts.servers import Installation, installation_of, path_set_by
from triage.checks.facts.service_logs import WITHOUT_ROWS
from triage.checks.facts.unit_files import SYSTEM_PROGRAM, sources_of
from triage.checks.facts.units import Unit
from triage.core.regex import Regex
from triage.core.values import value_class

_ENDED = Regex(r": (?:Failed with result|Deactivated successfully|Succeeded\.|Unit entered failed state)")
_BEGUN = Regex(r"^Start(?:ing|ed) |Failed to load env")
_SPEAKER = Regex(r"^\s*+(?:File \"/.*|at .*|/\S++: (?:line )?\d++: )")
_RELATIVE_PATH = Regex(r"(?:denied|directory): '([^/'][^']*+)'|(?:create|open) ([\w.][\w./-]*+):")
_REDIRECT = Regex(
    r"^Standard(?:Error|Output)=(?:append|file|truncate):(/\S++)|2>>? ?(/[\w./-]++)|>>? ?(/[\w./-]++) 2>&1",
    re.MULTILINE,
)
_MOST_OWN_WORDS = 12
_LAST_MOMENTS = 120  # seconds; what a long run logged earlier did not end it
_SLACK = 2  # seconds by which the stamps of a log and of the journal may differ


@value_class
class Attempt:
    unit: Unit
    entries: Sequence[Entry]
    root: bool  # whether Triage is

    @property
    def installation(self) -> Installation | None:
        return installation_of(self.unit)

    @property
    def user(self) -> str:
        """Many packaged units start as root, and the server then drops to its own user."""
        installed = self.installation
        return self.unit["User"] or (installed and installed.server.user) or "root"

    def account(self) -> Reading[Account | None]:
        return account_of(self.unit) if self.user == self.unit.user else account_named(self.user)

    def said(self, pattern: str, *, by_systemd: bool = False) -> Entry | None:
        """The latest entry that matches."""
        for entry in reversed(self.entries):
            if (entry.is_systemds or not by_systemd) and re.search(pattern, entry.text):
                return entry
        return None

    @property
    def own_words(self) -> list[Entry]:
        """The last things that the program logged, latest first."""
        own = [entry for entry in reversed(self.entries) if not entry.is_systemds and re.search(r"\w", entry.text)]
        return own[:_MOST_OWN_WORDS]

    @property
    def crashed(self) -> bool:
        """Whether the run failed by itself, and not because it was being stopped or started too often."""
        failed = self.said(r"Failed with result '(?!start-limit-hit)", by_systemd=True)
        return failed is not None and not self.said(r"^Stopping ", by_systemd=True)

    def worth_a_start(self, cause: Cause) -> Cause:
        """For a cause that has passed. The fix has no steps but the start with which every fix ends."""
        return cause.mended(f"Start {self.unit.name}")

    def paths_named_in(self, entry: Entry) -> list[str]:
        """The likeliest first. The script or the frame of a traceback that speaks is not among them."""
        text = _SPEAKER.sub("", entry.text)
        relative = (posixpath.normpath(f"{self.unit.folder}/{''.join(name)}") for name in _RELATIVE_PATH.findall(text))
        return [*reversed(list(paths_in(text))), *filter(is_plain, relative)]


def last_run(entries: Sequence[Entry]) -> list[Entry]:
    """The last run that ended. Errors of earlier runs may have been put right since."""
    previous: list[Entry] = []
    current: list[Entry] = []
    has_ended = False
    for entry in entries:
        # A run's output can arrive after systemd's word on its end, so only the next start closes it.
        if has_ended and entry.is_systemds and _BEGUN.search(entry.text):
            previous, current, has_ended = current, _said_just_before(entry, current), False
        elif entry.is_systemds and _ENDED.search(entry.text):
            has_ended = True
        current.append(entry)
    return current if has_ended or not previous else previous


def _said_just_before(start: Entry, entries: Sequence[Entry]) -> list[Entry]:
    """A quick program can speak before systemd has logged that it started."""
    if not start.text.startswith("Started "):
        return []
    latest_first = takewhile(lambda entry: not entry.is_systemds and start.time - entry.time <= 1, reversed(entries))
    return list(latest_first)[::-1]


def logged_elsewhere(unit: Unit) -> Reading[list[Entry]]:
    """The last lines of the file to which a service sends its errors in place of the journal."""
    paths = ["".join(groups) for file in (yield from sources_of(unit)) for groups in _REDIRECT.findall(file.content)]
    for path in reversed(paths):
        if is_plain(path) and not SYSTEM_PROGRAM.match(path):
            tail = yield from read(command("tail", "-n", 8, path), timeout=5)
            return [Entry(0, path, Line(line[:1000], line, tail)) for line in tail.lines]
    return []


def in_its_own_log(attempt: Attempt) -> Reading[list[Entry]]:
    """What a packaged server wrote to its file during the attempt, and the journal does not have."""
    installed, times = attempt.installation, [entry.time for entry in attempt.entries]
    if not installed or not installed.server.logs or not times:
        return []
    since = max(min(times), max(times) - _LAST_MOMENTS) - _SLACK
    named = yield from path_set_by(installed, installed.server.log_option)
    usual, chosen, now = yield from gather(
        stat_globs(installed.paths(installed.server.logs)), stat_files([named]), target_time()
    )
    written = [file for file in (chosen or usual).values() if file.is_regular and file.modified >= since]
    if not written or not now:
        return []
    path = max(written, key=lambda file: file.modified).path
    tail = yield from read(f"{command('tail', '-n', 60, path)} | {WITHOUT_ROWS}", timeout=5)
    lines = [line for line in parse_log(tail, now) if installed.name != "postfix" or "fatal:" in line.message]
    # If none is new, its stamps are in another zone.
    new = [line for line in lines if line.age and now.time - line.age >= since] or lines[-8:]
    journal = "\n".join(entry.text for entry in attempt.entries)
    return [Entry(0, path, line) for line in new if line.message.strip() not in journal]

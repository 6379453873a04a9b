"""The packages that dpkg has not finished, and the updater that is at work."""

import re
from collections.abc import Mapping

from triage.checks.engine import Fact, Output, Reading, read
from triage.checks.facts.files import File
from triage.checks.facts.processes import Process, Processes
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

PACMAN_LOCK = "/var/lib/pacman/db.lck"
_UNFINISHED = "dpkg-query -W -f '${db:Status-Abbrev} ${Package}\\n' | grep -v '^.[icn] '"
_PROSE = r"(?:it|in|hi) [a-z]++(?! ++\d)"
_ROW = Regex(rf"(?!{_PROSE})[uihrp](?P<state>[HUFWticn][ R]) *+(?P<name>[a-z0-9][\w.+:-]*).*")
# Two or three flags and a gap, or the version and architecture at the start of a row's wrapped half.
_LIKE_A_ROW = Regex(r"[uihrp][A-Za-z](?:R|  |\s*+$)|\s*+\d\S*+ ++(?:all|amd64|arm\w+|i386)\b")
_UPDATERS = Regex(
    r"dpkg|apt|apt-get|aptitude|unattended-upgrades?|dnf(?:5|-3|-automatic)?|yum|rpm|zypper|pacman|apk|dracut"
)


@value_class
class Package:
    name: str
    state: str  # dpkg's letters for its status and its error
    evidence: tuple[Evidence, ...]

    @property
    def is_finished(self) -> bool:
        return self.state in ("i", "c", "n")

    @property
    def is_torn(self) -> bool:
        """Its files are only partly there, so to configure it is not enough."""
        return "H" in self.state or "R" in self.state


def unfinished_packages() -> Reading[Fact[list[Package]]]:
    states = yield from read(_UNFINISHED, about="packages")
    packages = parse_packages(states)
    if states.stderr and not packages.seen:
        states.mark_unanswered("dpkg")
    return packages


def parse_packages(listing: Output) -> Fact[list[Package]]:
    """From `dpkg -l`, or from dpkg-query with the same first two columns."""
    packages = []
    for line in listing.seen_lines():
        if row := _ROW.fullmatch(line):
            packages.append(Package(row["name"], row["state"].strip(), listing.quote(line)))
        elif _LIKE_A_ROW.match(line):
            listing.mark_unparsed(line)
    return Fact(packages, [listing])


def pending_updates(files: Mapping[str, File]) -> list[File]:
    """Among these files, the journal that dpkg empties when a run ends."""
    return [file for path, file in files.items() if re.fullmatch(r"/var/lib/dpkg/updates/\d+", path)]


def updater(table: Processes) -> Process | None:
    """None shows that there is none only if the table is whole."""
    for process in table.values():
        if _UPDATERS.fullmatch(process.name) and process.state != "Z":
            return process
    return None

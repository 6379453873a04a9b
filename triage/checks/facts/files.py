"""The metadata of files. One that `stat` does not list may be hidden from this user: only `absent` proves it gone."""

from collections.abc import Iterable

from triage.checks.engine import Fact, Output, Reading, command, lines_of, read, read_batched
from triage.checks.facts.paths import is_nameable
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

_STAT = "stat -Lc '%A %a %U:%G %h %s %b %Y %n'"
# A directory service may give accounts such names as `domain users`.
_STAT_LINE = Regex(
    r"([-a-z])\S{9} ([0-7]{1,4}) ([^:]{1,256}):([^:/]{1,256}?) (\d{1,18}) (\d{1,20}) (\d{1,20}) (-?\d{1,11}) (/.*)"
)
_NO_SUCH_FILE = Regex(r"stat: .*? '(.*)': No such file or directory")
_CONTAINER_MARKS = ("/run/systemd/container", "/.dockerenv", "/run/.containerenv")
LANDMARKS = (
    f"{' '.join(_CONTAINER_MARKS)} / /etc /tmp /var/tmp /dev/null /etc/passwd /etc/group /etc/hosts /etc/resolv.conf "
    "/etc/nsswitch.conf /etc/sudoers /etc/sudoers.d/* /usr/bin/sudo /boot/vmlinuz-* /boot/init* "
    "/var/lib/dpkg/updates/* /var/lib/pacman/db.lck /etc/debian_version /etc/crontab /etc/cron.*/* "
    "/var/spool/cron/crontabs/*"
)


@value_class
class File:
    """With links followed."""

    path: str
    kind: str  # the first letter that `ls -l` shows
    mode: int
    owner: str
    group: str
    links: int
    size: int
    on_disk: int  # far less than the size, if it is sparse
    modified: int
    evidence: tuple[Evidence, ...]

    @property
    def is_folder(self) -> bool:
        return self.kind == "d"

    @property
    def is_regular(self) -> bool:
        return self.kind == "-"

    @property
    def executable(self) -> bool:
        return bool(self.mode & 0o111)

    @property
    def is_socket(self) -> bool:
        return self.kind == "s"

    def __str__(self) -> str:
        return f"{self.path} (owner {self.owner}:{self.group}, mode {self.mode:03o})"


def parse_files(listing: Output) -> dict[str, File]:
    files = {}
    for line in listing.seen_lines():
        if found := _STAT_LINE.fullmatch(line):
            kind, mode, owner, group, *numbers, path = found.groups()
            links, size, blocks, modified = map(int, numbers)
            evidence = listing.quote(line)
            files[path] = File(path, kind, int(mode, 8), owner, group, links, size, blocks * 512, modified, evidence)
        elif line.strip():
            listing.mark_unparsed(line)
    return files


def stat_files(paths: Iterable[str]) -> Reading[dict[str, File]]:
    """Those that can be seen, in the order given."""
    wanted = [path for path in dict.fromkeys(paths) if is_nameable(path)]
    listings = yield from read_batched(_STAT, wanted, timeout=5)
    found = {path: file for listing in listings for path, file in parse_files(listing).items()}
    return {path: found[path] for path in wanted if path in found}


def stat_globs(words: str) -> Reading[dict[str, File]]:
    """`words` go to the shell as they are, so they must not come from the target."""
    return (yield from listing_of(words)).seen


def listing_of(words: str) -> Reading[Fact[dict[str, File]]]:
    """`stat_globs`, for a rule that concludes something from a file that is not listed."""
    listing = yield from read(f"{_STAT} {words}")
    return Fact(parse_files(listing), [listing])


def absent(paths: Iterable[str]) -> Reading[dict[str, tuple[Evidence, ...]]]:
    """Those that surely do not exist, each with the proof."""
    proofs = {}
    for listing in (yield from read_batched(_STAT, filter(is_nameable, dict.fromkeys(paths)), timeout=5)):
        for line in lines_of(listing.stderr):
            if named := _NO_SUCH_FILE.fullmatch(line):
                proofs[named[1]] = listing.quote(line)
    return proofs


def exists(path: str) -> Reading[bool]:
    test = yield from read(command("test", "-e", path))
    return not test.stdout and test.ok  # asking for stdout keeps a timeout from passing for a no


def names_in(folder: str) -> Reading[list[str]]:
    return (yield from read(command("ls", "-1A", folder))).lines


def landmarks() -> Reading[dict[str, File]]:
    """The files whose mere presence or mode tells something. Several checks share this read."""
    return stat_globs(LANDMARKS)


def in_container() -> Reading[bool]:
    """If so, the load, memory, clock and kernel limits on view are the host's."""
    files = yield from landmarks()
    return any(mark in files for mark in _CONTAINER_MARKS)

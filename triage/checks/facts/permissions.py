"""Accounts, the way to a path, and where on that way an account is stopped."""

import posixpath
import re
from collections.abc import Iterable, Mapping

from triage.checks.engine import Output, Reading, command, gather, read, read_all
from triage.checks.facts.files import File, absent, stat_files
from triage.checks.facts.paths import is_nameable, lineage
from triage.checks.facts.texts import text_of
from triage.checks.facts.units import Unit
from triage.core.models import Evidence
from triage.core.regex import Regex
from triage.core.values import value_class

READ, WRITE, EXECUTE = 4, 2, 1
SHIFTS = {"u": 6, "g": 3, "o": 0}  # where the bits of each class lie in a mode
_BITS = {"r": READ, "w": WRITE, "x": EXECUTE}
_ACL_ENTRY = Regex(r"(?P<whom>(?:user|group|mask|other):[^:]*+):(?P<rights>[r-][w-][x-])(?:\s.*)?")

Acl = Mapping[str, int]  # rights by entry, such as `user:www-data`, `group:` or `mask:`


@value_class
class Account:
    user: str = "root"
    groups: tuple[str, ...] = ("root",)  # the first is its own
    unit: Unit | None = None  # the service that runs as it, whose settings a repair may add to

    def class_in(self, file: File) -> str:
        """u, g or o: the part of the file's mode that applies to it."""
        if file.owner == self.user:
            return "u"
        return "g" if file.group in self.groups else "o"

    def lacks(self, file: File, need: int, acl: Acl | None = None) -> int:
        """Those of the needed rights that it does not have."""
        if self.user == "root":
            return 0 if file.is_folder or file.executable else need & EXECUTE
        if acl and file.owner != self.user:
            as_user = [f"user:{self.user}"] if f"user:{self.user}" in acl else []
            as_member = [f"group:{group}" for group in self.groups if f"group:{group}" in acl]
            if file.group in self.groups:
                as_member.append("group:")
            if entries := as_user or as_member:
                return min(need & ~(acl.get(entry, 0) & acl.get("mask:", 0o7)) for entry in entries)
        return need & ~(file.mode >> SHIFTS[self.class_in(file)])


@value_class
class Way:
    """What lies on the way to a path. Each `File` has its real path, with links resolved."""

    path: str  # as it was written
    files: tuple[File, ...]  # all that exists of it, from the top down
    missing: str = ""  # the first part of `path` that does not exist
    dangling_to: str = ""  # where `missing` leads, if it is a link to nothing
    evidence: tuple[Evidence, ...] = ()  # that it is missing

    @property
    def nearest(self) -> File | None:
        """The last part that exists."""
        return self.files[-1] if self.files else None

    @property
    def end(self) -> File | None:
        """The file or folder at the path, if there is one."""
        return None if self.missing else self.nearest


@value_class
class Barrier:
    """A file or folder on which an account lacks some of the rights that it needs. As text, it is a clause."""

    file: File
    account: Account
    need: int
    acl: Acl | None = None
    acl_evidence: tuple[Evidence, ...] = ()

    @property
    def lacking(self) -> int:
        return self.account.lacks(self.file, self.need, self.acl)

    @property
    def evidence(self) -> tuple[Evidence, ...]:
        return (*self.file.evidence, *self.acl_evidence)

    def __str__(self) -> str:
        user, verb = self.account.user, "read"
        if self.lacking & WRITE:
            verb = "write to"
        elif self.lacking & EXECUTE:
            if not self.file.is_folder:
                return f"{self.file} is not executable by {user}"
            verb = "enter"
        return f"the user {user} may not {verb} {self.file}" + (", because of its ACL" if self.acl else "")


def letters(rights: int) -> str:
    return "".join(letter for letter, bit in _BITS.items() if rights & bit)


def account_named(user: str) -> Reading[Account | None]:
    """By name or number. None if there is no such user."""
    if user in ("root", "0"):
        return Account()
    if not re.fullmatch(r"\w[\w.-]*", user):
        return None
    groups = tuple((yield from read(command("id", "-Gn", user))).stdout.split())
    if groups and user.isdigit():
        user = (yield from read(command("id", "-un", user))).stdout.strip() or user
    return Account(user, groups) if groups else None


def account_names(database: str = "passwd") -> Reading[list[str]]:
    """Of the local users, or with `group` of the local groups."""
    return [line.partition(":")[0] for line in (yield from text_of(f"/etc/{database}")).lines]


def account_of(unit: Unit) -> Reading[Account | None]:
    """With the groups that the unit adds. None if its user does not exist, or is made anew at each start."""
    if unit["DynamicUser"] == "yes" or not (account := (yield from account_named(unit.user))):
        return None
    if account.user == "root":
        return Account(unit=unit)
    added = yield from read(command("systemctl", "show", "-p", "SupplementaryGroups", unit.name))
    own = unit["Group"] or account.groups[0]
    if own.isdigit():
        own = (yield from read(command("getent", "group", own))).stdout.partition(":")[0] or own
    return Account(account.user, (own, *account.groups[1:], *added.stdout.partition("=")[2].split()), unit)


def way_to(path: str) -> Reading[Way | None]:
    """None if Triage may not look, or cannot tell whether the path exists."""
    if not is_nameable(path):
        return None
    parts = lineage(path)
    files, proofs, resolved = yield from gather(
        stat_files(parts), absent(parts), read(command("readlink", "-m", *parts), timeout=5)
    )
    # BusyBox has no `readlink -m`. There, the folders above a link's target go unseen.
    resolves = resolved.ok and len(resolved.lines) == len(parts)
    real = dict(zip(parts, resolved.lines if resolves else parts, strict=True))
    missing = next((part for part in parts if part not in files), "")
    above = posixpath.dirname(missing)
    is_under_a_file = above in files and not files[above].is_folder
    if missing and missing not in proofs and not is_under_a_file:
        return None
    # A later part goes last even if the way has passed it before, as when a link leads back up.
    passed = [step for part in parts if part in files for step in lineage(real[part])]
    steps = [*dict.fromkeys(step for step in passed if step != passed[-1]), *passed[-1:]]
    if not files.keys() >= set(steps):
        files = yield from stat_files(steps)
    if not files.keys() >= set(steps):
        return None
    is_link = missing and real[missing] != posixpath.join(real.get(above, "/"), posixpath.basename(missing))
    met = tuple(files[step] for step in steps)
    return Way(path, met, missing, real[missing] if is_link else "", proofs.get(missing, ()))


def barriers(way: Way, account: Account, need: int, *, denied: bool = False) -> Reading[list[Barrier]]:
    """Each place that stops the account, from the top down. A missing path is to be made only if `need` has WRITE.

    `denied` says that access is known to fail. Only then is an ACL looked for where the modes allow it.
    """
    needs = {file: EXECUTE for file in way.files if file.is_folder}
    if way.nearest and (way.end or need & WRITE):
        needs[way.nearest] = needs.get(way.nearest, 0) | need
    by_mode = [file for file, rights in needs.items() if account.lacks(file, rights)]
    suspects = list(needs) if denied and account.user != "root" else by_mode
    if not suspects:
        return []
    listings = yield from _acl_listings(file.path for file in suspects)
    found = [_barrier_at(file, account, needs[file], listings.get(file.path)) for file in suspects]
    return [barrier for barrier in found if barrier and barrier.lacking]


def parse_acl(listing: Output) -> Acl:
    """From getfacl, for one file."""
    acl = {}
    for line in listing.lines:
        if entry := _ACL_ENTRY.fullmatch(line):
            acl[entry["whom"]] = sum(_BITS.get(letter, 0) for letter in entry["rights"])
        elif line.strip() and not line.startswith(("#", "default:")):
            listing.mark_unparsed(line)
    return acl


def _acl_listings(paths: Iterable[str]) -> Reading[dict[str, Output]]:
    """Of those that `ls` marks as having an ACL."""
    listing = yield from read(command("ls", "-ld", *paths))
    extended = [line[line.find(" /") + 1 :] for line in listing.lines if line[10:11] == "+"]
    listings = yield from read_all(*(command("getfacl", "-p", path) for path in extended), about="ACLs")
    return dict(zip(extended, listings, strict=True))


def _barrier_at(file: File, account: Account, need: int, listing: Output | None) -> Barrier | None:
    if listing is None:
        return Barrier(file, account, need)
    if not listing.ok:  # the ACL may well let it in
        listing.mark_unanswered("acl")
        return None
    entries = listing.quote_matching(rf"^(?:user:{re.escape(account.user)}|mask:):")
    return Barrier(file, account, need, parse_acl(listing), entries)

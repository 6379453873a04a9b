"""The least change that lifts one barrier. repairs/permissions.py puts these together."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from triage.checks.engine import Cause, Reading, Step, command, read
from triage.checks.facts.files import File
from triage.checks.facts.paths import is_plain, is_shared
from triage.checks.facts.permissions import EXECUTE, READ, SHIFTS, WRITE, Barrier, letters
from triage.checks.repairs.restarts import override
from triage.core.models import Verification
from triage.core.regex import Regex
from triage.core.values import value_class

_PRIVATE = Regex(
    r"/(?:root|boot|dev(?!/shm)|proc|sys)(?:/.*)?|/etc/ssl/private|.*/\.ssh(?:/.*)?"
    r"|/etc/(?:g?shadow|passwd|group|sudoers|ssh|security|pam\.d|cron|systemd).*"
    r"|/var/log/(?:syslog|auth\.log|secure|messages|journal|audit).*"
)
_OPEN_TO_ALL = ("/tmp", "/var/tmp", "/run/lock", "/dev/shm")
_POWERFUL_GROUPS = ("shadow", "sudo", "wheel", "disk", "docker", "lxd", "kmem")
_NO_SERVICE = ("root", "nobody", "nogroup", "UNKNOWN")  # an owner or group that says nothing of who uses a file
_CODE = Regex(r".*\.(?:sh|py|rb|pl|js|jar|so|conf|env)|.*/s?bin(?:/.*)?")  # which a service must not own
_MOST_NAMED_FILES = 20


@value_class
class Grant:
    steps: Sequence[Step]
    verify: Verification

    def mends(self, cause: Cause, title: str) -> Cause:
        return cause.mended(title, *self.steps, verify=self.verify)


def for_service(barrier: Barrier, goal: str) -> Reading[Grant | None]:
    """For what a service keeps or is configured with. `goal` is the path that it was after."""
    file, account = barrier.file, barrier.account
    need = barrier.need | READ if file.is_folder else barrier.need
    if need & WRITE and posixpath.dirname(goal) == file.path == "/var/log":
        owner = f"{account.user}:{account.groups[0]}"
        return Grant([command("touch", goal), command("chown", owner, goal)], _shows(goal, "%U", account.user))
    if _leaves_no_choice(barrier):
        return _only_choice(barrier, need)
    if _has_a_group_of_users(file) and _group_has(file, need):
        if not account.unit:
            return None
        groups = command("systemctl", "show", "-p", "SupplementaryGroups", account.unit.name)
        joined = override(account.unit, "SupplementaryGroups", file.group)
        return Grant(joined, Verification(command=groups, expect=file.group))
    if need & WRITE:
        return (yield from _handed_over(barrier, need))
    return _through_own_group(barrier, need)


def for_visitor(barrier: Barrier, *, public: bool) -> Grant | None:
    """For what belongs to someone else, who keeps it. Only what is `public` anyway is opened to every account."""
    file, need = barrier.file, barrier.need
    if _leaves_no_choice(barrier):
        return _only_choice(barrier, need)
    meant_for_a_group = file.group == "root" and _group_has(file, need)
    if public and not meant_for_a_group:
        return _chmod(file, "o", need)
    if _has_a_group_of_users(file):  # which would lose it by a chgrp
        return _acl_entry(barrier, need)
    if need == EXECUTE or (public and _group_has(file, WRITE)):
        return _chmod(file, "o", need)
    return _through_own_group(barrier, need)


def restoring(file: File, right: File) -> Grant:
    """`right` is the file with the owner and the mode that it should have."""
    steps = [command("chown", right.owner, file.path)] if right.owner != file.owner else []
    if right.mode != file.mode or right.mode & 0o4000:  # chown clears the setuid bit
        steps.append(command("chmod", f"{right.mode:o}", file.path))
    return Grant(steps, _shows(file.path, "%a %U", f"{right.mode:o} {right.owner}"))


def made_executable(file: File) -> Grant:
    """For its owner, and for whoever may read it."""
    return restoring(file, replace(file, mode=file.mode | 0o100 | (file.mode & 0o444) >> 2))


def is_private(path: str, user: str) -> bool:
    """Whether it is closed on purpose, so that no repair may open it to this user."""
    is_anothers_home = posixpath.dirname(path) == "/home" and path != f"/home/{user}"
    return is_anothers_home or _PRIVATE.fullmatch(path) is not None


def _shows(path: str, field: str, value: str) -> Verification:
    """The check that `stat` prints this value for a field, such as %U."""
    return Verification(command=command("stat", "-Lc", field, path), compare="line", expect=value)


def _leaves_no_choice(barrier: Barrier) -> bool:
    """Whether the answer is the same, whatever the file is wanted for."""
    file, account = barrier.file, barrier.account
    is_a_stranger = account.user != "root" and account.class_in(file) == "o"
    is_special = _is_refused(barrier) or (file.is_folder and is_shared(file.path))
    return is_special or not is_a_stranger or bool(barrier.acl) or _lost_its_execute_bits(barrier)


def _only_choice(barrier: Barrier, need: int) -> Grant | None:
    file, account = barrier.file, barrier.account
    if _is_refused(barrier):
        return None
    if file.path in _OPEN_TO_ALL and not barrier.acl:
        return restoring(file, replace(file, mode=0o1777))
    if file.is_folder and is_shared(file.path):
        lacks_only_entry = barrier.lacking & EXECUTE and not need & WRITE and not barrier.acl
        return _chmod(file, account.class_in(file), EXECUTE) if lacks_only_entry else None
    if _lost_its_execute_bits(barrier):
        return made_executable(file)
    if barrier.acl and file.owner != account.user:
        return _acl_entry(barrier, need)
    return _chmod(file, account.class_in(file), need)


def _is_refused(barrier: Barrier) -> bool:
    file, account = barrier.file, barrier.account
    would_give_power = file.group in _POWERFUL_GROUPS and account.class_in(file) == "o" and account.user != "root"
    return would_give_power or is_private(file.path, account.user)


def _lost_its_execute_bits(barrier: Barrier) -> bool:
    file = barrier.file
    is_readable = not barrier.account.lacks(file, READ, barrier.acl)
    return bool(barrier.need & EXECUTE) and not file.is_folder and not file.executable and is_readable


def _has_a_group_of_users(file: File) -> bool:
    return file.group not in (*_NO_SERVICE, file.owner)


def _group_has(file: File, rights: int) -> bool:
    return not rights & ~(file.mode >> SHIFTS["g"])


def _chmod(file: File, whom: str, rights: int) -> Grant:
    mode = file.mode | rights << SHIFTS[whom]
    return Grant([command("chmod", f"{whom}+{letters(rights)}", file.path)], _shows(file.path, "%a", f"{mode:o}"))


def _through_own_group(barrier: Barrier, need: int) -> Grant:
    file, group = barrier.file, barrier.account.groups[0]
    widened = [] if _group_has(file, need) else _chmod(file, "g", need).steps
    return Grant([command("chgrp", group, file.path), *widened], _shows(file.path, "%G", group))


def _acl_entry(barrier: Barrier, need: int) -> Grant:
    file, user = barrier.file, barrier.account.user
    others = dict(barrier.acl or {})
    own = others.pop(f"user:{user}", None)
    listing = command("getfacl", "-p", file.path)
    if own is not None and not barrier.account.lacks(file, barrier.need, others):
        entries = f"{listing} | grep -cE '^(user|group|mask|other):'"
        is_gone = Verification(command=entries, compare="=", expect=str(len(others)))
        return Grant([command("setfacl", "-x", f"u:{user}", file.path)], is_gone)
    rights = letters(need | (own or 0))
    entry = f"user:{user}:" + "".join(letter if letter in rights else "-" for letter in "rwx")
    is_there = Verification(command=listing, compare="line", expect=entry)
    return Grant([command("setfacl", "-m", f"u:{user}:{rights}", file.path)], is_there)


def _handed_over(barrier: Barrier, need: int) -> Reading[Grant | None]:
    file, account = barrier.file, barrier.account
    if re.match(r"/(?:usr|s?bin|lib|etc)/", file.path):
        return None  # root runs or obeys what is there
    if file.owner not in _NO_SERVICE and (yield from read(command("pgrep", "-u", file.owner))).exit_code != 1:
        return None  # unless its owner surely runs nothing, it may be another service's data
    inside = (yield from _changed_hands_with(file)) if file.is_folder else []
    data = [path for path in inside if is_plain(path) and not _CODE.fullmatch(path)]
    owner = f"{account.user}:{account.groups[0]}"
    if len(data) < _MOST_NAMED_FILES:
        step = command("chown", owner, file.path, *data)
    elif data == (yield from read(command("find", file.path, "-mindepth", 1))).lines:  # nothing else is in it
        step = command("chown", "-hR", owner, file.path)
    else:
        return None
    widened = _chmod(file, "u", need).steps if need & ~(file.mode >> SHIFTS["u"]) else []
    return Grant([step, *widened], _shows(file.path, "%U", account.user))


def _changed_hands_with(folder: File) -> Reading[list[str]]:
    owned = ["-nouser"] if folder.owner == "UNKNOWN" else ["-user", folder.owner]
    tests = [*owned, "(", "-type", "f", "-o", "-type", "d", ")", "!", "-perm", "-002"]  # chown would follow a link
    return (yield from read(command("find", folder.path, "-xdev", "-mindepth", 1, *tests))).lines

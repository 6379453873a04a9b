"""An upgrade that was cut short."""

from dataclasses import replace

from triage.checks.engine import Case, Check, Reading, gather
from triage.checks.facts.files import stat_globs
from triage.checks.facts.packages import PACMAN_LOCK, pending_updates, unfinished_packages
from triage.checks.repairs.packages import interrupted_dpkg, stale_pacman_lock
from triage.checks.rulebook.system import PACKAGES_INTERRUPTED
from triage.checks.rules.offline.layout import layout

_MARKS = f"/var/lib/dpkg/status /var/lib/dpkg/updates/* /usr/bin/dpkg /var/lib/pacman/local {PACMAN_LOCK}"


def examine(case: Case) -> Reading[None]:
    system, files = yield from gather(layout(case), stat_globs(_MARKS))
    if system.hides(case, "packages", "/var/lib/dpkg"):
        return
    where = f"Mount all of its filesystems, and work in `chroot {system.folder}`."
    if lock := files.get(PACMAN_LOCK):
        cause = stale_pacman_lock(lock)
        case.report(PACKAGES_INTERRUPTED.finding("pacman", replace(cause, advice=f"{where} {cause.advice}")))
    elif "/var/lib/dpkg/status" in files:
        unfinished, pending = (yield from unfinished_packages()).seen, pending_updates(files)
        if unfinished or pending:
            cause = interrupted_dpkg(unfinished, pending)
            # With /boot out of sight, a kernel's setup script would write to the wrong filesystem.
            if "/usr/bin/dpkg" not in files or system.out_of_sight("/boot"):
                cause = replace(cause, fix=None)
            case.report(PACKAGES_INTERRUPTED.finding("dpkg", replace(cause, advice=f"{where} {cause.advice}")))
    elif "/var/lib/pacman/local" not in files:
        case.unchecked("packages", "no dpkg or pacman database can be read. For rpm, run `dnf check` in a chroot.")


CHECK = Check("packages", examine, r"\b(?:apt|dpkg)|package|upgrade|install")

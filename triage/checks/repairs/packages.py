"""The causes of `packages.interrupted`, which a running system and a mounted one share."""

from collections.abc import Sequence

from triage.checks.engine import Cause, command
from triage.checks.facts.files import File
from triage.checks.facts.packages import Package
from triage.checks.rulebook.system import PACKAGES_INTERRUPTED
from triage.core.models import Verification
from triage.core.text import some

# Each package's status letter, less those of removed packages, with a run of `i` for installed squeezed into one.
_ALL_INSTALLED = Verification(
    command="dpkg-query -W -f '${db:Status-Abbrev}\\n' | cut -c 2 | tr -d 'cn\\n' | tr -s i", compare="line", expect="i"
)


def interrupted_dpkg(unfinished: Sequence[Package], pending: Sequence[File] = ()) -> Cause:
    """It takes one unfinished package, or one file of `pending_updates`. The cause always has advice."""
    evidence = [quote for package in unfinished[:4] for quote in package.evidence]
    if pending:
        evidence += pending[0].evidence
    if unfinished:
        summary, verify = f"{some([package.name for package in unfinished])} not fully installed", _ALL_INSTALLED
    else:
        summary = "work left in /var/lib/dpkg/updates"
        verify = Verification(command=command("test", "!", "-e", pending[-1].path))
    if torn := [package.name for package in unfinished if package.is_torn]:
        return Cause(summary, evidence, f"Run `apt-get install --reinstall {' '.join(torn)}`.")
    return Cause(summary, evidence, PACKAGES_INTERRUPTED.advice).mended(
        "Finish the interrupted installation",
        "DEBIAN_FRONTEND=noninteractive dpkg --force-confold --configure -a",
        why="This runs the setup scripts that are still due, and keeps your versions of configuration files.",
        effect="The packages will be configured, and their services may restart.",
        verify=verify,
        undo="What the setup scripts do cannot be undone.",
    )


def stale_pacman_lock(lock: File) -> Cause:
    advice = f"No pacman is running. Read /var/log/pacman.log, remove {lock.path}, and repeat the upgrade."
    return Cause(f"it left {lock.path} behind", lock.evidence, advice)

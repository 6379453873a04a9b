"""Whether the newest kernel could start."""

from triage.checks.engine import Case, Check, Reading
from triage.checks.facts.files import LANDMARKS, listing_of
from triage.checks.facts.kernels import kernels_among
from triage.checks.facts.packages import updater
from triage.checks.facts.processes import processes
from triage.checks.repairs.initramfs import defect_of, other_sizes, rebuild_command
from triage.checks.rulebook.boot import BOOT_INITRAMFS


def examine(case: Case) -> Reading[None]:
    files = yield from listing_of(LANDMARKS)
    if not (kernels := kernels_among(files.whole)):
        case.not_applicable("next boot", "There is no kernel in /boot.")
        return
    newest = kernels[-1]
    # Some machines boot without an initramfs, so it is missed only where the other kernels have theirs.
    needs_one = newest.initramfs or other_sizes(newest, kernels)
    if needs_one and (cause := defect_of(newest, kernels)) and not updater((yield from processes()).seen):
        rebuild = rebuild_command(newest, "/etc/debian_version" in files.whole)
        case.report(BOOT_INITRAMFS.finding(newest.version, cause, age="newest", run=f"Run {rebuild}"))


CHECK = Check("next boot", examine, r"boot|kernel|initr")

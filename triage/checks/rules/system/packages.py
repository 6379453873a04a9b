"""Upgrades that were cut short, and what keeps the package manager from running."""

import re
from dataclasses import replace

from triage.checks.engine import Case, Cause, Check, Fact, Format, Output, Reading, Unrecognised, gather, read, read_all
from triage.checks.facts.files import File, landmarks
from triage.checks.facts.packages import PACMAN_LOCK, parse_packages, pending_updates, unfinished_packages, updater
from triage.checks.facts.processes import Process, Processes, processes
from triage.checks.repairs.packages import interrupted_dpkg, stale_pacman_lock
from triage.checks.rulebook.system import PACKAGES_DAMAGED, PACKAGES_INTERRUPTED, PACKAGES_LOCKED, PACKAGES_UNMET
from triage.core.models import Evidence, Finding
from triage.core.text import duration, some

_LONGEST_UPGRADE = 6 * 3600
_COMPLAINT = (
    r"^(?:E: dpkg was interrupted|Errors were encountered while processing"
    r"|The following packages (?:are only half|have been unpacked but|are in a mess|have been triggered)).*"
)


def examine(case: Case) -> Reading[None]:
    files, table = yield from gather(landmarks(), processes())
    if working := updater(table.seen):
        if working.state == "T" or working.age > _LONGEST_UPGRADE:
            case.report(_locked(working, "the package database"))
        else:
            case.not_applicable("packages", f"{working} is at work on them.")
    elif lock := files.get(PACMAN_LOCK):
        case.report(PACKAGES_INTERRUPTED.finding("pacman", stale_pacman_lock(lock)))
    elif "/etc/debian_version" in files:
        case.report((yield from _dpkg_trouble(case, pending_updates(files), table)))
    elif case.suspected:
        case.report(_rpm_trouble((yield from read("dnf -C -q check", timeout=25))))


def _dpkg_trouble(case: Case, pending: list[File], table: Fact[Processes]) -> Reading[Finding | None]:
    unfinished = yield from unfinished_packages()
    if damage := _damaged(unfinished.sources[0]):
        return damage
    if not (unfinished.seen or pending or case.suspected):
        return None
    locks, check = yield from read_all("lslocks -n -u -o PID,PATH", "apt-get -s check", timeout=20)
    if obstacle := _held_lock(locks, table.seen) or _unmet(check):
        return obstacle
    if not (unfinished.seen or pending):
        return None
    cause = interrupted_dpkg(unfinished.seen, pending)
    nothing_is_hidden = all(source.is_whole for source in (table, unfinished, locks, check))
    return PACKAGES_INTERRUPTED.finding("dpkg", cause if nothing_is_hidden else replace(cause, fix=None))


def _damaged(states: Output) -> Finding | None:
    if not (said := re.search(r"^dpkg-query: error: (parsing file .*?):?$", states.stderr, re.MULTILINE)):
        return None
    states.accounted_for = True
    return PACKAGES_DAMAGED.finding("dpkg", Cause(f"error {said[1]}", states.quote(said[0])))


def _held_lock(locks: Output, table: Processes) -> Finding | None:
    held = re.search(r"^ *(\d+) +(/var/(?:lib|cache)/(?:dpkg|apt)/\S*lock\S*)", locks.seen, re.MULTILINE)
    if held and (holder := table.get(int(held[1]))):
        return _locked(holder, held[2], *locks.quote(held[0]))
    return None


def _locked(holder: Process, lock: str, *evidence: Evidence) -> Finding:
    detail = f"It started {duration(holder.age)} ago{' and is suspended' if holder.state == 'T' else ''}."
    cause = Cause(evidence=holder.evidence + evidence, detail=detail)
    return PACKAGES_LOCKED.finding(holder.name, cause, who=holder, lock=lock)


def _unmet(check: Output) -> Finding | None:
    if lines := re.findall(r"^ ?\S+ : (?:Pre)?(?:Depends|Breaks|Conflicts): .*", check.seen, re.MULTILINE):
        return PACKAGES_UNMET.finding("apt", Cause(" ".join(lines[0].split()), check.quote(*lines[:4])))
    return None


def _rpm_trouble(check: Output) -> Finding | None:
    if lines := re.findall(r"^\S+ (?:is a duplicate with|has missing requires) .*", check.seen, re.MULTILINE):
        advice = "See `dnf history`, then run `dnf remove --duplicates` or `dnf distro-sync`."
        return PACKAGES_INTERRUPTED.finding("dnf", Cause(lines[0], check.quote(*lines[:4]), advice))
    return None


def _judge(case: Case, output: Output) -> None:
    packages = parse_packages(output).seen
    if unmet := _unmet(output):
        case.report(unmet)
    elif unfinished := [package for package in packages if not package.is_finished]:
        case.report(PACKAGES_INTERRUPTED.finding("dpkg", interrupted_dpkg(unfinished)))
    elif complaint := output.quote_matching(_COMPLAINT, 1):
        names = re.findall(r"^ ([a-z0-9][\w.+:-]+)(?: |$)", output.stdout, re.MULTILINE)
        summary = f"{some(names)} not fully installed" if names else "it has work left"
        case.report(PACKAGES_INTERRUPTED.finding("dpkg", Cause(summary, complaint)))
    elif not packages and output.is_whole:
        raise Unrecognised


CHECK = Check("packages", examine, r"\b(?:apt|dpkg|dnf|yum|rpm)|package|upgrade|install")
FORMAT = Format(
    "dpkg",
    r"^dpkg(?:-query)? +(?:-l|--list|-C|--audit)",
    rf"{_COMPLAINT}|^Desired=Unknown/|^(?:i[iUFH]|rc)[ R] [a-z0-9]|^The following packages have unmet dependencies",
    _judge,
)

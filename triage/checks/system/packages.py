"""Upgrades that were cut short, and what keeps the package manager from running."""

import re
from collections.abc import Mapping

from triage.checks.base import Case, Check, Format, quote
from triage.checks.engine.thresholds import Thresholds
from triage.checks.reading import Reading, read, read_all
from triage.checks.system.files import File, both, landmarks
from triage.checks.system.processes import Process, processes
from triage.checks.system.wording import duration, fault, repair, some
from triage.core.events import Read
from triage.core.models import Evidence, Finding, Impact, Proposal

UNFINISHED = "dpkg-query -W -f '${db:Status-Abbrev} ${Package}\\n' | grep -v '^.[icn] '"
DPKG_ROW = re.compile(r"^[uihrp]([HUFWt][ R]|[icn]R) *+([a-z0-9][\w.+:-]*).*", re.MULTILINE)
_UPDATERS = re.compile(r"dpkg|apt|apt-get|aptitude|unattended-upgrades?|dnf.*|yum|rpm|zypper|pacman|apk|dracut")
_LONGEST_UPGRADE = 6 * 3600
_AVOID = "Do not delete lock files, or kill a package manager that is at work."


def updater(table: Mapping[int, Process]) -> Process | None:
    return next((it for it in table.values() if _UPDATERS.fullmatch(it.name) and it.state != "Z"), None)


def examine(case: Case) -> Reading[None]:
    files, table = yield from both(landmarks(), processes())
    if working := updater(table):
        if working.state == "T" or working.age > _LONGEST_UPGRADE:
            return case.report(_locked(working, "the package database", ()))
        return case.not_applicable("packages", f"{working} is at work on them.")
    if lock := files.get("/var/lib/pacman/db.lck"):
        advice = f"No pacman is running. Read /var/log/pacman.log, remove {lock.path}, and repeat the upgrade."
        case.report(interrupted_upgrade("pacman", f"it left {lock.path} behind", lock.evidence, advice))
    elif "/etc/debian_version" in files:
        yield from _dpkg(case, files, table)
    elif case.suspected:
        check = yield from read("dnf -C -q check", timeout=25)
        if lines := re.findall(r"^\S+ (?:is a duplicate with|has missing requires) .*", check.stdout, re.MULTILINE):
            advice = "See `dnf history`, then run `dnf remove --duplicates` or `dnf distro-sync`."
            case.report(interrupted_upgrade("dnf", lines[0], quote(check, *lines[:4]), advice))
    return None


def _dpkg(case: Case, files: Mapping[str, File], table: Mapping[int, Process]) -> Reading[None]:
    states = yield from read(UNFINISHED)
    rows = list(DPKG_ROW.finditer(states.stdout))
    journal = [it for path, it in files.items() if re.fullmatch(r"/var/lib/dpkg/updates/\d+", path)]
    if damage := re.search(r"^dpkg-query: error: (parsing file .*?):?$", states.stderr, re.MULTILINE):
        advice = "Compare it with /var/lib/dpkg/status-old and /var/backups/dpkg.status.0, and mend that place."
        title, why = f"dpkg's database is damaged: error {damage[1]}", "No package can be installed or upgraded."
        evidence = quote(states, damage[0])
        return case.report(fault("packages.damaged:dpkg", title, why, evidence, advice=advice, avoid=_AVOID))
    if states.timed_out or (states.stderr and not rows):
        case.unchecked("packages", states)
    if not (rows or journal or case.suspected):
        return None
    locks, check = yield from read_all("lslocks -n -u -o PID,PATH", "apt-get -s check", timeout=20)
    held = re.search(r"^ *(\d+) +(/var/(?:lib|cache)/(?:dpkg|apt)/\S*lock\S*)", locks.stdout, re.MULTILINE)
    if held and (holder := table.get(int(held[1]))):
        return case.report(_locked(holder, held[2], quote(locks, held[0])))
    if unmet := re.findall(r"^ \S+ : (?:Pre)?(?:Depends|Breaks|Conflicts): .*", check.stdout, re.MULTILINE):
        return case.report(_unmet(check, unmet))
    if rows or journal:
        case.report(unfinished_packages(states, rows, journal, fixable=True))
    return None


def unfinished_packages(states: Read, rows: list[re.Match[str]], journal: list[File], *, fixable: bool) -> Finding:
    evidence = quote(states, *(it[0] for it in rows[:4])) + (journal[0].evidence if journal else ())
    what = f"{some([it[2] for it in rows])} not fully installed" if rows else "work left in /var/lib/dpkg/updates"
    if torn := [it[2] for it in rows if "H" in it[1] or "R" in it[1]]:
        return interrupted_upgrade("dpkg", what, evidence, f"Run `apt-get install --reinstall {' '.join(torn[:20])}`.")
    fix = repair(
        "Finish the interrupted installation",
        "This runs the setup scripts that are still due, and keeps your versions of configuration files.",
        "DEBIAN_FRONTEND=noninteractive dpkg --force-confold --configure -a",
        effect="The packages will be configured, and their services may restart.",
        verify=f"{UNFINISHED} | wc -l" if rows else "ls /var/lib/dpkg/updates | wc -l",
        expect="0",
        undo="What the setup scripts do cannot be undone.",
    )
    advice = "Run `dpkg --configure -a`. If a setup script fails, mend what it complains of and run that again."
    return interrupted_upgrade("dpkg", what, evidence, advice, fix if fixable else None)


def interrupted_upgrade(
    tool: str, what: str, evidence: tuple[Evidence, ...], advice: str, fix: Proposal | None = None
) -> Finding:
    return fault(
        f"packages.interrupted:{tool}",
        f"A {tool} run was interrupted or failed: {what}",
        "Until it is finished, other packages and security updates cannot be installed.",
        evidence,
        advice=advice,
        avoid=_AVOID,
        fix=fix,
    )


def _unmet(output: Read, lines: list[str]) -> Finding:
    return fault(
        "packages.unmet:apt",
        f"A package has unmet dependencies: {' '.join(lines[0].split())}",
        "apt and dpkg will install nothing else until they are met.",
        quote(output, *lines[:4]),
        advice="See what `apt-get -s -f install` would add or remove, and run it without -s if you agree.",
        avoid="Do not use dpkg's --force-depends.",
    )


def _locked(holder: Process, what: str, evidence: tuple[Evidence, ...]) -> Finding:
    return fault(
        f"packages.locked:{holder.name}",
        f"{holder} holds {what}",
        f"It started {duration(holder.age)} ago{' and is suspended' * (holder.state == 'T')}. "
        "No other package can be installed until it ends.",
        (*holder.evidence, *evidence),
        Impact.DEGRADED,
        advice="See whether it waits for an answer or the network. Let it finish, or end it with a plain `kill`.",
        avoid=_AVOID,
    )


def _judge(output: Read, _: Thresholds) -> list[Finding] | None:
    text = output.stdout
    if unmet := re.findall(r"^ \S+ : (?:Pre)?Depends: .*", text, re.MULTILINE):
        return [_unmet(output, unmet)]
    if rows := list(DPKG_ROW.finditer(text)):
        return [unfinished_packages(output, rows, [], fixable=False)]
    if said := re.search(_COMPLAINT, text, re.MULTILINE):
        names = re.findall(r"^ ([a-z0-9][\w.+:-]+)(?: |$)", text, re.MULTILINE)
        what = f"{some(names)} not fully installed" if names else "it has work left"
        return [interrupted_upgrade("dpkg", what, quote(output, said[0]), "Run `dpkg --configure -a`.")]
    return [] if re.search(r"^(?:ii|rc|hi)  \S", text, re.MULTILINE) else None


_COMPLAINT = (
    r"^(?:E: dpkg was interrupted|Errors were encountered while processing"
    r"|The following packages (?:are only half|have been unpacked but|are in a mess|have been triggered)).*"
)
CHECK = Check("packages", examine, r"\b(?:apt|dpkg|dnf|yum|rpm)|package|upgrade|install")
FORMAT = Format(
    "dpkg",
    r"^dpkg(?:-query)? +(?:-l|--list|-C|--audit)",
    rf"{_COMPLAINT}|^Desired=Unknown/|^(?:i[iUFH]|rc)[ R] [a-z0-9]|^The following packages have unmet dependencies",
    _judge,
)

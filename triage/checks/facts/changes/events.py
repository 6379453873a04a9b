"""Services that started, stopped or failed, boots, logins and the use of sudo."""

import re
from collections.abc import Sequence
from dataclasses import replace

from triage.checks.engine import Output, Reading, gather, read
from triage.checks.facts.changes.change import Change, Period
from triage.checks.facts.journal import Entry, parse_journal
from triage.checks.facts.log import Line
from triage.checks.facts.processes import processes
from triage.core.regex import Regex

_MOST_LINES = 4000
_OF_UNITS = ": (Started|Stopped|Reloaded|Startup finished) |: Failed with result "
_JOB = Regex(r"(Started|Stopped|Reloaded) (?:(\S+\.[a-z]+)(?: - .*|\.)|(.+?)\.?)")
_FAILURE = Regex(r"(\S+): Failed with result '([\w-]++)'\.")
# What a login or a boot brings with it, and units that are no service.
_ROUTINE = Regex(
    r"(?:user(?:-runtime-dir)?|sshd?|getty|serial-getty|systemd-coredump)@|Session |User |target "
    r"|systemd-(?:timedated|hostnamed|localed)|Time & Date|\S+\.(?:scope|timer|path|socket|slice|target|mount)$"
)
_RESTART = 30  # seconds between the stop and the start
_LOGIN = Regex(r"(\S++) ++(system boot|\S++) ++(?:(\S++) ++)??(\d{4}-\d\d-\d\dT[\d:]{8}\S*+)")
_SUDO = Regex(r" *+(\S++) : (?:TTY=\S++ ; )?PWD=.*? ; USER=(\S++) ; (?:.*? ; )??COMMAND=(.*)")
_SUDO_IN_A_FILE = Regex(r"(\d{4}-\S++|\w{3} [ \d]\d \S++) \S++ sudo(?:\[\d++\])?: (.*)")
_TRIAGES_SHELL = Regex(r"/bin/sh -c .*echo; echo \S++ (?:exec|cat \|) /bin/sh -s")
_ONE_BOOT = 600  # seconds by which two accounts of it may differ


def unit_events(period: Period) -> Reading[list[Change]]:
    """With the end of each boot."""
    asked = f"{_journal(period, '_PID=1', 10 * _MOST_LINES)} | grep -E '{_OF_UNITS}' | tail -n {_MOST_LINES}"
    journal = yield from read(asked, about="starts and stops of services", timeout=15)
    entries = parse_journal(journal)
    if journal.missing or "No journal files" in journal.stderr:
        period.lacks(journal.about, "They are read from systemd's journal, and this user finds none.")
    elif journal.denied:
        journal.mark_unanswered()
    elif len(entries) == _MOST_LINES:
        period.lacks_before(journal.about, entries[0].time)
    return _with_restarts([change for entry in entries if (change := _unit_event(entry))])


def _journal(period: Period, match: str, most: int) -> str:
    return f"journalctl {match} --since @{int(period.since)} -n {most} -o short-unix --no-pager"


def _unit_event(entry: Entry) -> Change | None:
    if entry.text.startswith("Startup finished"):
        return Change(entry.time, "boot", "the machine booted", evidence=entry.evidence)
    if job := _JOB.fullmatch(entry.text):
        name, happened = job[2] or job[3], f"was {job[1].lower()}"
    elif failure := _FAILURE.fullmatch(entry.text):
        name, happened = failure[1], f"failed ({failure[2]})"
    else:
        return None
    if _ROUTINE.match(name):
        return None
    crowd = f"services were {job[1].lower()}" if job else ""
    return Change(entry.time, "service", f"{name} {happened}", name, crowd, entry.evidence)


def _with_restarts(changes: Sequence[Change]) -> list[Change]:
    kept: dict[int, Change] = {}
    stops: dict[str, int] = {}
    for index, change in enumerate(changes):
        kept[index] = change
        stop = stops.pop(change.name, None)
        if change.what.endswith(" stopped"):
            stops[change.name] = index
        elif stop is not None and change.what.endswith(" started") and change.at - kept[stop].at <= _RESTART:
            del kept[stop]
            kept[index] = replace(change, what=f"{change.name} was restarted", crowd="services were restarted")
    return list(kept.values())


def recorded_boots(period: Period, most: int) -> Reading[list[Change]]:
    listing = yield from read(f"last -n {most} --time-format iso reboot", about="boots", timeout=5)
    return parse_last(listing, period)


def last_boot(period: Period) -> Reading[list[Change]]:
    """By the age of the first process, which in a container is the container's."""
    first = (yield from processes()).seen.get(1)
    if not (first and first.age):
        return []
    return [Change(period.now - first.age, "boot", "the machine booted", evidence=first.evidence)]


def boots(period: Period) -> Reading[list[Change]]:
    recorded, last = yield from gather(recorded_boots(period, 200), last_boot(period))
    return [*recorded, *last]


def each_boot_once(changes: Sequence[Change]) -> list[Change]:
    """Several sources tell of the same boot. One that a source lists twice is two boots."""
    kept: list[Change] = []
    sources: set[str] = set()
    for boot in sorted((change for change in changes if change.kind == "boot"), key=lambda change: change.at):
        told_by = {quote.command for quote in boot.evidence}
        if not kept or boot.at - kept[-1].at > _ONE_BOOT or told_by & sources:
            kept.append(boot)
            sources = set()
        sources |= told_by
    return [*kept, *(change for change in changes if change.kind != "boot")]


def logins(period: Period) -> Reading[list[Change]]:
    """Those with a terminal. Triage's own have none."""
    listing = yield from read(f"last -w -n {_MOST_LINES} --time-format iso", about="logins", timeout=5)
    if not listing.ok:
        listing.mark_unanswered("util-linux (wtmpdb on Debian 13)")
    found = parse_last(listing, period)
    if len(found) == _MOST_LINES:
        period.lacks_before(listing.about, found[-1].at)
    return [change for change in found if change.kind == "login"]


def parse_last(listing: Output, period: Period) -> list[Change]:
    changes = []
    for line in listing.seen_lines():
        if not line.strip() or re.search(r"^\S++ (?:begins|has no entries)", line):
            continue
        try:
            changes += _login_in(line, listing, period)
        except ValueError:
            listing.mark_unparsed(line)
    return changes


def _login_in(line: str, listing: Output, period: Period) -> list[Change]:
    if not (row := _LOGIN.match(line)):
        raise ValueError(line)
    user, terminal, place, at = row[1], row[2], row[3], period.moment(row[4])
    if terminal == "system boot":
        return [Change(at, "boot", "the machine booted", evidence=listing.quote(line))]
    if terminal.startswith("ssh"):  # wtmpdb also records a connection with no terminal
        return []
    origin = f"from {place}" if place else f"on {terminal}"
    return [Change(at, "login", f"{user} logged in {origin}", user, evidence=listing.quote(line))]


def sudo_commands(period: Period) -> Reading[list[Change]]:
    """From the journal, or else from syslog's files."""
    asked = f"{_journal(period, '-t sudo', 3 * _MOST_LINES)} | grep -F COMMAND= | tail -n {_MOST_LINES}"
    log = yield from read(asked, about="the use of sudo", timeout=15)
    entries = parse_journal(log)
    if log.missing or log.denied or "No journal files" in log.stderr:
        files = "/var/log/auth.log.1 /var/log/auth.log /var/log/secure"
        asked = f"tail -qn {25 * _MOST_LINES} {files} | grep -aE ' sudo.*COMMAND=' | tail -n {_MOST_LINES}"
        log = yield from read(asked, about=log.about, timeout=15)
        entries = _parse_auth_log(log, period)
        if log.denied or log.stderr.count("No such file") == len(files.split()):
            period.lacks(log.about, "This user can read neither the journal nor auth.log; run with --sudo.")
    if len(entries) == _MOST_LINES:
        period.lacks_before(log.about, entries[0].time)
    return [change for entry in entries if (change := _sudo_command(entry))]


def _parse_auth_log(log: Output, period: Period) -> list[Entry]:
    entries = []
    for line in log.seen_lines():
        try:
            if row := _SUDO_IN_A_FILE.fullmatch(line):
                entries.append(Entry(int(period.moment(row[1])), "sudo", Line(row[2], line, log)))
        except ValueError:
            log.mark_unparsed(line)
    return entries


def _sudo_command(entry: Entry) -> Change | None:
    """None for an attempt that sudo refused."""
    if not (ran := _SUDO.fullmatch(entry.text[:1000])) or _TRIAGES_SHELL.match(ran[3]):
        return None
    return Change(entry.time, "sudo", f"{ran[1]} ran `{ran[3][:200]}` as {ran[2]}", ran[1], evidence=entry.evidence)

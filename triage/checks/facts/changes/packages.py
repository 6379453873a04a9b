"""The packages that were installed, upgraded or removed, from the logs of dpkg, dnf, yum and apk."""

import re
from dataclasses import replace
from datetime import tzinfo
from functools import lru_cache

from triage.checks.engine import Output, Reading, lines_of, read, read_all
from triage.checks.facts.changes.change import Change, Period
from triage.core.events import Read
from triage.core.regex import Regex

_ABOUT = "package changes"
_MOST_LINES = 4000
_ACTIONS = "' (install|upgrade|remove) |(Installed|Upgraded?|Updated|Downgraded?|Erased?): '"
_LATEST = f"grep -shE {_ACTIONS} /var/log/dpkg.log /var/log/yum.log /var/log/dnf.rpm.log | tail -n 200"
_ALL = (
    f"zgrep -hE {_ACTIONS} /var/log/dpkg.log* /var/log/yum.log /var/log/dnf.rpm.log* | sort -s -k 1,2 "
    f"| tail -n {_MOST_LINES}"
)
_APK = f"tail -n {_MOST_LINES} /var/log/apk.log"
# dnf5, zypper and rpm itself write to none of those logs.
_RPM = (
    "test ! -e /var/lib/dpkg/status && rpm -qa --qf '%{INSTALLTIME} %{NAME} %{VERSION}-%{RELEASE}\\n' "
    f"| sort -rn | head -n {_MOST_LINES}"
)
_DPKG_LINE = Regex(r"(\d{4}-\S++ \S++) (install|upgrade|remove) ([^\s:]++)\S*+ (\S++) (\S++)")
_DNF_LINE = Regex(r"(\d{4}-\S++|\w{3} [ \d]\d \S++) (?:[A-Z]++ )?([A-Z][a-z]++): (?:\d++:)?(\S++)")
_RPM_NAME = Regex(r"(.+)-((?:\d++:)?\d[^-]*+-[^-]+)\.\w++")
_APK_RUN = Regex(r"Running `.*` at (\d{4}-\S++ \S++)")
_APK_LINE = Regex(r"\( *+\d++/\d++\) (Installing|Upgrading|Downgrading|Purging) (\S++) \((?:(\S++) -> )?(\S+)\)")
_VERBS = {"ins": "installed", "upg": "upgraded", "upd": "upgraded", "dow": "downgraded"}
_ONE_RUN = 3600  # seconds


def changed_packages(period: Period) -> Reading[list[Change]]:
    logs, apk, rpm = yield from read_all(_ALL, _APK, _RPM, about=_ABOUT, timeout=10)
    logged, odd_lines = _parsed_once(logs.command, logs.seen, period.now, period.zone)
    for line in odd_lines:
        logs.mark_unparsed(line)
    if logged and len(lines_of(logs.seen)) == _MOST_LINES:
        period.lacks_before(_ABOUT, min(change.at for change in logged))
    last_logged = {change.name: change.at for change in logged}
    unlogged = [change for change in _parse_rpm(rpm) if change.at > last_logged.get(change.name, 0) + _ONE_RUN]
    changes = [*logged, *unlogged, *parse_apk_log(apk, period)]
    if logs.denied or apk.denied:
        period.lacks(_ABOUT, "The package manager's log is closed to this user; run with --sudo.")
    elif not changes and logs.is_whole:
        period.lacks(_ABOUT, "No log of dpkg, dnf, yum or apk names any package.")
    return [change for change in changes if change.at >= period.since]


@lru_cache(maxsize=2)  # every failed service asks about the same log
def _parsed_once(asked: str, printed: str, now: float, zone: tzinfo) -> tuple[list[Change], list[str]]:
    log = Output(Read(command=asked, stdout=printed))
    return parse_package_log(log, Period(now, zone)), log.unparsed_lines


def latest_packages(period: Period) -> Reading[list[Change]]:
    """The end of the present log, which costs little."""
    return parse_package_log((yield from read(_LATEST, about=_ABOUT, timeout=5)), period)


def parse_package_log(log: Output, period: Period) -> list[Change]:
    changes: list[Change] = []
    for line in log.seen_lines():
        try:
            if row := _DPKG_LINE.fullmatch(line):
                stamp, action, name, old, new = (word.replace("<none>", "") for word in row.groups())
                old = "" if action == "install" else old  # that of settings which a removal left behind
                changes.append(_change(period.moment(stamp), action, name, old, new, log, line))
            elif row := _DNF_LINE.fullmatch(line):
                _add_dnf_line(changes, period.moment(row[1]), row, log)
            elif " startup " not in line:
                log.mark_unparsed(line)
        except ValueError:
            log.mark_unparsed(line)
    return changes


def _add_dnf_line(changes: list[Change], at: float, row: re.Match[str], log: Output) -> None:
    """dnf logs the new version under `Upgrade`, and later the old one under `Upgraded`."""
    parts = _RPM_NAME.fullmatch(row[3])
    name, version = parts.groups() if parts else (row[3], "")
    if row[2] not in ("Upgraded", "Downgraded"):
        changes.append(_change(at, row[2], name, "", version, log, row[0]))
        return
    for index in reversed(range(len(changes))):
        if changes[index].name == name and at - changes[index].at < _ONE_RUN:
            changes[index] = replace(changes[index], what=changes[index].what.replace("d to ", f"d from {version} to "))
            return


def parse_apk_log(log: Output, period: Period) -> list[Change]:
    changes, at = [], 0.0
    for line in log.seen_lines():
        if run := _APK_RUN.fullmatch(line):
            try:
                at = period.moment(f"{run[1]}Z")
            except ValueError:
                log.mark_unparsed(line)
        elif at and (row := _APK_LINE.fullmatch(line)):
            changes.append(_change(at, row[1], row[2], row[3] or "", row[4], log, line))
    return changes


def _parse_rpm(listing: Output) -> list[Change]:
    changes = []
    for line in listing.seen_lines():
        if row := re.fullmatch(r"(\d{1,11}) (\S++) (\S++)", line):
            what, crowd = f"{row[2]} {row[3]} was installed or upgraded", "packages were installed or upgraded"
            changes.append(Change(int(row[1]), "package", what, row[2], crowd, listing.quote(line)))
        else:
            listing.mark_unparsed(line)
    return changes


def _change(at: float, action: str, name: str, old: str, new: str, log: Output, line: str) -> Change:
    verb = _VERBS.get(action[:3].lower(), "removed")
    if verb in ("installed", "removed"):
        what = f"{f'{name} {old or new}'.strip()} was {verb}"
    elif old == new:
        what = f"{name} {new} was installed again"
    else:
        what = f"{name} was {verb} from {old} to {new}" if old else f"{name} was {verb} to {new}"
    return Change(at, "package", what, name, f"packages were {verb}", log.quote(line))

"""Whether the clock is kept right."""

import re

from triage.checks.base import Case, Check, Format, is_missing, quote
from triage.checks.engine.thresholds import Thresholds
from triage.checks.reading import Reading, read_all
from triage.checks.system.files import both, in_container
from triage.checks.system.vitals import numbers, vitals
from triage.checks.system.wording import fault, repair
from triage.core.events import Read
from triage.core.models import Finding, Proposal

_KEY = "clock.unsynchronised:system"
_SETTLING_SECONDS = 600
_TOLERATED_SECONDS = 0.05
_SYNCHRONISED = r"^ *+(?:System clock synchronized: |NTP synchronized: |NTPSynchronized=)(yes|no)"
_SERVICE = r"^ *+(?:NTP service: |NTP enabled: |Network time on: |systemd-timesyncd.service active: |NTP=)(\S+)"
_SOURCES = r"^MS Name/IP address|^ ++remote ++refid ++st "


def examine(case: Case) -> Reading[None]:
    container, counters = yield from both(in_container(), vitals())
    if container:
        return case.not_applicable("clock", "a container has its host's clock")
    status, tracking = yield from read_all("timedatectl", "chronyc -n tracking", timeout=5)
    verdicts = [_tracking(tracking, case.thresholds), _status(status, case.thresholds)]
    if verdicts == [None, None]:
        return case.unchecked("clock", tracking if is_missing(status) else status, package="chrony")
    if min(numbers(counters, "/proc/uptime")[:1], default=_SETTLING_SECONDS) >= _SETTLING_SECONDS:
        case.report(*(verdicts[0] if verdicts[0] is not None else verdicts[1] or []))


def _adrift(why: str, output: Read, *lines: str, fix: Proposal | None = None) -> Finding:
    return fault(
        _KEY,
        f"The clock is not synchronised: {why}",
        "A drifting clock breaks certificates, logins by ticket or token, replication and the order of logs.",
        quote(output, *lines),
        advice="Run exactly one NTP client, check that its servers answer on UDP port 123, and let it slew the clock.",
        avoid="Do not step the time under a running database.",
        fix=fix,
    )


def _status(output: Read, _: Thresholds) -> list[Finding] | None:
    if not (state := re.search(_SYNCHRONISED, output.stdout, re.MULTILINE)):
        return None
    if state[1] == "yes":  # whatever the service line says: the client may be one that systemd does not manage
        return []
    service = re.search(_SERVICE, output.stdout, re.MULTILINE)
    if not service or service[1] == "n/a":
        return [_adrift("systemd knows of no NTP client", output, state[0])]
    if service[1] in ("active", "yes"):
        return [_adrift("the NTP client runs, but has no usable server", output, state[0], service[0])]
    fix = repair(
        "Turn the NTP client on",
        "It is installed but off. If the clock is far out it will jump once, so stop any database first.",
        "timedatectl set-ntp true",
        effect="The clock is synchronised within a few minutes.",
        verify="timedatectl | grep -E 'NTP service: active|(NTP enabled|time on|service active): yes'",
        undo="Turn it off again. The time stays corrected.",
        undo_commands=["timedatectl set-ntp false"],
    )
    return [_adrift("the NTP client is off", output, state[0], service[0], fix=fix)]


def _tracking(output: Read, _: Thresholds) -> list[Finding] | None:
    if not (leap := re.search(r"^Leap status *+: (.+)", output.stdout, re.MULTILINE)):
        return None
    if leap[1].startswith("Not"):
        return [_adrift("chrony has no usable server", output, leap[0])]
    offset = re.search(r"^System time *+: (\d+\.\d+) seconds (fast|slow).*", output.stdout, re.MULTILINE)
    if offset and float(offset[1]) > _TOLERATED_SECONDS:
        return [_adrift(f"it is {float(offset[1]):.2f} s {offset[2]}", output, offset[0])]
    return []


def _sources(output: Read, _: Thresholds) -> list[Finding] | None:
    """The tables of chronyc and ntpq, where a star marks the source in use."""
    if not (header := re.search(f"(?:{_SOURCES}).*", output.stdout, re.MULTILINE)):
        return None
    rows = [it for it in output.stdout[header.end() :].splitlines() if it.strip("= ")]
    if any(re.match(r"[\^=#]?\*|o\S+ ++\.\w+\. ", row) for row in rows):
        return []
    return [_adrift("none of its time sources is in use", output, *rows[:3] or [header[0]])]


CHECK = Check("clock", examine, r"clock|\btime\b|ntp|chrony|skew|drift")
FORMATS = (
    Format("timedatectl", r"^timedatectl\b", _SYNCHRONISED, _status),
    Format("chronyc tracking", r"^chronyc\b", r"^Leap status *+:", _tracking),
    Format("time sources", r"^(?:chronyc|ntpq)\b", _SOURCES, _sources),
)

"""Whether the clock is kept right."""

from collections.abc import Callable
from functools import partial

from triage.checks.engine import Case, Cause, Check, Format, Output, Reading, Unrecognised, gather, read_all
from triage.checks.facts.clock import SOURCES, SYNCHRONISED, Clock, parse_sources, parse_timedatectl, parse_tracking
from triage.checks.facts.files import in_container
from triage.checks.facts.vitals import vitals
from triage.checks.rulebook.network import CLOCK_UNSYNCHRONISED
from triage.core.models import Verification

_SETTLING_SECONDS = 600
_TOLERATED_SECONDS = 0.05
_CLIENT_IS_ON = "timedatectl | grep -E 'NTP service: active|(NTP enabled|time on|service active): yes'"


def examine(case: Case) -> Reading[None]:
    container, counters = yield from gather(in_container(), vitals())
    if container:
        case.not_applicable("clock", "a container has its host's clock")
        return
    status, tracking = yield from read_all("timedatectl", "chronyc -n tracking", timeout=5)
    uptime = counters.numbers("/proc/uptime")
    if not (clock := parse_tracking(tracking) or parse_timedatectl(status)):
        case.unchecked("clock", tracking if status.missing else status, package="chrony")
    elif not uptime or uptime[0] >= _SETTLING_SECONDS:
        _report(case, clock)


def _report(case: Case, clock: Clock) -> None:
    if abs(clock.seconds_fast) > _TOLERATED_SECONDS and clock.synchronised:
        summary = f"it is {abs(clock.seconds_fast):.2f} s {'fast' if clock.seconds_fast > 0 else 'slow'}"
        cause = Cause(summary, clock.evidence)
    elif clock.synchronised:  # whatever the service line says: the client may be one that systemd does not manage
        return
    elif clock.service in ("active", "yes"):
        cause = Cause("the NTP client runs, but has no usable server", clock.evidence)
    elif clock.service in ("inactive", "no"):
        cause = Cause("the NTP client is off", clock.evidence).mended(
            "Turn the NTP client on",
            "timedatectl set-ntp true",
            verify=Verification(command=_CLIENT_IS_ON),
            why="It is installed but off. If the clock is far out it will jump once, so stop any database first.",
            effect="The clock is synchronised within a few minutes.",
            undo="Turn it off again. The time stays corrected.",
            undo_commands=["timedatectl set-ntp false"],
        )
    else:
        cause = Cause("systemd knows of no NTP client", clock.evidence)
    case.report(CLOCK_UNSYNCHRONISED.finding("system", cause))


def _judge(parse: Callable[[Output], Clock | None], case: Case, output: Output) -> None:
    if not (clock := parse(output)):
        raise Unrecognised
    _report(case, clock)
    case.shows("system", clock.evidence, CLOCK_UNSYNCHRONISED)


CHECK = Check("clock", examine, r"clock|\btime\b|ntp|chrony|skew|drift")
FORMATS = (
    Format("timedatectl", r"^timedatectl\b", SYNCHRONISED, partial(_judge, parse_timedatectl)),
    Format("chronyc tracking", r"^chronyc\b", r"^Leap status *+:", partial(_judge, parse_tracking)),
    Format("time sources", r"^(?:chronyc|ntpq)\b", SOURCES, partial(_judge, parse_sources)),
)

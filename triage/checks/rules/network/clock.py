"""Whether the clock is kept right."""

from triage.checks.engine import Case, Cause, Check, Format, Output, Reading, Unrecognised, gather, read_all
from triage.checks.facts.clock import SOURCES, SYNCHRONISED, parse_sources, parse_timedatectl, parse_tracking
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
    if not parse_tracking(tracking) and not parse_timedatectl(status):
        case.unchecked("clock", tracking if status.missing else status, package="chrony")
    elif uptime and uptime[0] < _SETTLING_SECONDS:
        return
    elif parse_tracking(tracking):
        _judge_tracking(case, tracking)
    else:
        _judge_timedatectl(case, status)


def _judge_timedatectl(case: Case, output: Output) -> None:
    if not (clock := parse_timedatectl(output)):
        raise Unrecognised
    if clock.synchronised:  # whatever the service line says: the client may be one that systemd does not manage
        return
    if clock.service in ("active", "yes"):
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


def _judge_tracking(case: Case, output: Output) -> None:
    if not (clock := parse_tracking(output)):
        raise Unrecognised
    if not clock.synchronised:
        case.report(CLOCK_UNSYNCHRONISED.finding("system", Cause("chrony has no usable server", clock.evidence)))
    elif abs(clock.seconds_fast) > _TOLERATED_SECONDS:
        summary = f"it is {abs(clock.seconds_fast):.2f} s {'fast' if clock.seconds_fast > 0 else 'slow'}"
        case.report(CLOCK_UNSYNCHRONISED.finding("system", Cause(summary, clock.evidence)))


def _judge_sources(case: Case, output: Output) -> None:
    if not (clock := parse_sources(output)):
        raise Unrecognised
    if not clock.synchronised:
        case.report(CLOCK_UNSYNCHRONISED.finding("system", Cause("none of its time sources is in use", clock.evidence)))


CHECK = Check("clock", examine, r"clock|\btime\b|ntp|chrony|skew|drift")
FORMATS = (
    Format("timedatectl", r"^timedatectl\b", SYNCHRONISED, _judge_timedatectl),
    Format("chronyc tracking", r"^chronyc\b", r"^Leap status *+:", _judge_tracking),
    Format("time sources", r"^(?:chronyc|ntpq)\b", SOURCES, _judge_sources),
)

"""Timers that will never fire."""

import posixpath
from dataclasses import replace

from triage.checks.base import Case
from triage.checks.reading import Reading, read, together
from triage.checks.services.cause import Cause, command, run
from triage.checks.services.definition import invalid
from triage.checks.services.systemd import Unit, files_of, setting, show
from triage.core.models import Impact, Verification


def examine(case: Case) -> Reading[None]:
    paths = (yield from read("find /etc/systemd/system -maxdepth 2 -name '*.timer'")).stdout.splitlines()
    wanted = {posixpath.basename(it) for it in paths if ".wants/" in it}
    timers = yield from show(*sorted({posixpath.basename(it) for it in paths if "@." not in it}))
    yield from together(_judge(case, it, it.name in wanted) for it in timers if _is_idle(it))


def _is_idle(timer: Unit) -> bool:
    skipped = timer["ConditionResult"] == "no" and timer.number("ConditionTimestampMonotonic")
    return timer["ActiveState"] == "inactive" and timer["LoadState"] not in ("masked", "not-found") and not skipped


def _judge(case: Case, timer: Unit, wanted: bool) -> Reading[None]:
    cause = yield from invalid(timer)
    if not cause:
        place = setting((yield from files_of(timer)), "Unit")
        name = place[0].line(place[1]).partition("=")[2].strip() if place else f"{timer.name[:-6]}.service"
        absent = [it for it in (yield from show(name)) if it["LoadState"] != "loaded"]
        advice = f"If it is off on purpose, disable {timer.name} or accept this finding."
        if absent:
            cause = Cause(f"it starts {name}, which is {absent[0]['LoadState']}", advice=f"Put {name} right.")
        elif wanted:
            cause = Cause("it is enabled, but was stopped or never started", advice=advice).mended(
                f"Start {timer.name}"
            )
        else:
            advice = f"If it should run: `systemctl enable --now {timer.name}`. If not, accept this finding."
            cause = Cause("it is neither enabled nor started", advice=advice)
            # It may have been turned off for a reason, so it takes a complaint to turn it on.
            cause = cause.mended(f"Enable {timer.name}") if case.suspected else cause
    reload = [run("systemctl", "daemon-reload")] * (bool(cause.steps) or timer["NeedDaemonReload"] == "yes")
    start = run("systemctl", *(["start"] if wanted else ["enable", "--now"]), timer.name)
    case.report(
        replace(cause, evidence=timer.cite("Id", "ActiveState", "UnitFileState") + cause.evidence).finding(
            f"timer.idle:{timer.name}",
            f"{timer.name} will never fire",
            Impact.SERVICE_DOWN if case.suspected and wanted else Impact.DEGRADED,
            effect=f"{timer.name} fires on its schedule. If it is persistent, a missed run starts at once.",
            verify=Verification(command=command("systemctl", "is-active", timer.name), compare="line", expect="active"),
            then=[*reload, start],
        )
    )

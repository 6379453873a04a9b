"""The limits on how many processes and threads there may be."""

import re
from collections import Counter

from triage.checks.engine import Case, Cause, Reading, gather
from triage.checks.facts.processes import processes
from triage.checks.facts.texts import grep_files, grep_globs
from triage.checks.facts.vitals import vitals
from triage.checks.rulebook.processes import LIMIT_PIDS, PROCESS_ZOMBIES
from triage.checks.rulebook.services import UNIT_FAILED
from triage.core.models import Impact
from triage.core.text import plural

_LIMITS = ("/proc/sys/kernel/pid_max", "/proc/sys/kernel/threads-max")
_REFUSED_FORKS = "/sys/fs/cgroup/system.slice/*/pids.events /sys/fs/cgroup/pids/system.slice/*/pids.events"


def find_shortage(case: Case) -> Reading[None]:
    counters, table = yield from gather(vitals(), processes())
    tasks = re.search(r" \d+/(\d+) ", counters.first("/proc/loadavg"))
    limit, path = min(((number, path) for path in _LIMITS for number in counters.numbers(path)), default=(0, ""))
    if not tasks or not limit or (used := int(tasks[1])) < limit * 0.8:
        return
    owners = Counter(process.subject for process in table.seen.values())
    owner = max(owners, key=owners.__getitem__, default="")
    cause = Cause(
        f"{owners[owner]:,} of them by {owner}" if owners[owner] >= 100 else "",
        counters.quote("/proc/loadavg") + counters.quote(path),
        detail=f"At the limit in {path}, no process or thread can start, not even a login.",
        caused_by=[PROCESS_ZOMBIES.on(owner)],
    )
    impact = Impact.FAILURE_IMMINENT if used >= limit * 0.9 else Impact.DEGRADED
    case.report(LIMIT_PIDS.finding("system", cause, impact=impact, usage=f"{used:,} of {limit:,.0f} PIDs are in use"))


def find_full_units(case: Case) -> Reading[None]:
    refused = yield from grep_globs(_REFUSED_FORKS, "^max [1-9]")
    groups = [path.removesuffix("/pids.events") for path in refused.lines]
    counts = yield from grep_files(f"{group}/pids.{name}" for group in groups for name in ("current", "max"))
    for group in groups:
        used, limit = counts.numbers(f"{group}/pids.current"), counts.numbers(f"{group}/pids.max")
        if not (used and limit) or used[0] < limit[0] * 0.9:
            continue
        unit, times = group.rpartition("/")[2], int(refused.numbers(f"{group}/pids.events")[0])
        cause = Cause(
            evidence=counts.quote(f"{group}/pids.current") + refused.quote(f"{group}/pids.events"),
            advice=f"If they leak, restart {unit}. If it needs them, raise TasksMax for this unit alone.",
            detail=f"It was refused a new process or thread {plural(times, 'time')}.",
            caused_by=[PROCESS_ZOMBIES.on(unit), UNIT_FAILED.on(unit)],
        )
        usage = f"{unit} runs {used[0]:.0f} tasks, and its TasksMax is {limit[0]:.0f}"
        case.report(LIMIT_PIDS.finding(unit, cause, impact=Impact.SERVICE_DOWN, usage=usage))

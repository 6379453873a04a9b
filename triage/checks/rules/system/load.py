"""More work than the processors or the disks can do."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from triage.checks.engine import (
    Case,
    Cause,
    Check,
    Format,
    Output,
    Reading,
    Unrecognised,
    gather,
    read,
    unless_incomplete,
)
from triage.checks.facts.files import in_container
from triage.checks.facts.load import (
    CPU_TIMES_HEADER,
    IOSTAT_HEADER,
    LOAD_MARK,
    STALL_MARK,
    VMSTAT_HEADER,
    Load,
    Sample,
    Stall,
    parse_cpu_times,
    parse_iostat,
    parse_load,
    parse_stalls,
    parse_top_times,
    parse_vmstat,
)
from triage.checks.facts.memory import parse_top_memory
from triage.checks.facts.processes import TOP_SUMMARY, Process, Processes, processes
from triage.checks.facts.vitals import cores, vitals
from triage.checks.rulebook.memory import MEMORY_THRASHING
from triage.checks.rulebook.processes import CPU_LOAD, CPU_STEAL, IO_SATURATED, PROCESS_BLOCKED
from triage.checks.rules.system.memory import report_pasted_memory, swapping, thrashing
from triage.checks.rules.system.runaway import report_runaways
from triage.checks.rules.system.tasks import unreaped
from triage.core.models import Evidence, Finding
from triage.core.text import plural, some

_MANY_CORES = 12  # assumed when a paste does not say, so that a large machine raises no false alarm
_WAITING_PERCENT = 30


def examine(case: Case) -> Reading[None]:
    counters, table, container = yield from gather(vitals(), processes(), in_container())
    source = None if container else counters.sources.get("/proc/loadavg")
    load = parse_load(source) if source else None
    is_high = load is not None and _exceeds(case, load, cores(counters))
    yield from unless_incomplete(report_runaways(case, table, closely=case.suspected or is_high))
    if container:
        case.not_applicable("load", "In a container, the load on view is the host's.")
        return
    waiting = [process for process in table.seen.values() if process.state == "D"]
    if load and is_high:
        case.report(_high_load(load, cores(counters), _culprits(case, table.seen, waiting)))
    if source:
        case.report(_stalled_on_storage(parse_stalls(source), waiting))
    if (is_high or case.suspected) and (sample := parse_vmstat((yield from read("vmstat 1 2")))):
        case.report(_stolen(sample))


def _pasted_load(case: Case, output: Output, assumed_cores: int) -> Finding | None:
    said = re.search(r"^(?:CPU\(s\): +)?(\d{1,4})$", output.stdout, re.MULTILINE)  # by nproc or lscpu
    count = int(said[1]) if said else len(set(re.findall(r"^%?Cpu\d+", output.stdout, re.MULTILINE)))
    load = parse_load(output)
    if not load or not _exceeds(case, load, count or assumed_cores):
        return None
    return _high_load(load, count, Cause(detail="" if count else "Compare it with the number of cores (`nproc`)."))


def _stolen(sample: Sample) -> Finding | None:
    if sample["st"] <= 10:
        return None
    return CPU_STEAL.finding("system", Cause(evidence=sample.evidence), percent=sample["st"])


def _waiting_for_storage(sample: Sample) -> Finding | None:
    if sample["wa"] < _WAITING_PERCENT:
        return None
    return _saturated("system", f"the processors wait for it {sample['wa']:.0f}% of the time", sample.evidence)


def _exceeds(case: Case, load: Load, core_count: int) -> bool:
    return min(load.now, load.lasting) > case.thresholds.load_per_core * core_count


def _high_load(load: Load, core_count: int, cause: Cause) -> Finding:
    on_what = f", on {plural(core_count, 'core')}" if core_count else ""
    return _overloaded(f"The load is {load.lasting:.1f} over 15 minutes{on_what}", cause.citing(*load.evidence))


def _overloaded(measure: str, cause: Cause) -> Finding:
    causes = [*cause.caused_by, MEMORY_THRASHING.on("system"), IO_SATURATED.on("system")]
    return CPU_LOAD.finding("system", replace(cause, caused_by=causes), measure=measure)


def _culprits(case: Case, table: Processes, waiting: list[Process]) -> Cause:
    running = [process for process in table.values() if process.state == "R" or process.cpu >= 50]
    if len(waiting) > len(running):
        label, culprits, causes = "Waiting on I/O", waiting, [PROCESS_BLOCKED.on("system")]
    else:
        label, culprits = "Busiest", sorted(running, key=lambda process: -process.cpu)
        causes = [runaway.key for runaway in case.findings]
    evidence = [quote for process in culprits[:3] for quote in process.evidence]
    detail = f"{label}: {some(list(map(str, culprits)), 3)}." if culprits else ""
    return Cause(evidence=evidence, detail=detail, caused_by=causes)


def _stalled_on_storage(stalls: Iterable[Stall], waiting: Sequence[Process] = ()) -> Finding | None:
    for stall in stalls:
        if stall.resource == "io" and stall.of_all_tasks and stall.percent >= _WAITING_PERCENT:
            who = f", among them {some(list(map(str, waiting)), 2)}" if waiting else ""
            measure = f"all tasks waited for it during {stall.percent:.0f}% of the last minute{who}"
            return _saturated("system", measure, stall.evidence)
    return None


def _saturated(subject: str, measure: str, evidence: Sequence[Evidence]) -> Finding:
    return IO_SATURATED.finding(subject, Cause(measure, evidence, caused_by=[MEMORY_THRASHING.on("system")]))


def _judge_uptime(case: Case, output: Output) -> None:
    if not re.search(LOAD_MARK, output.stdout, re.MULTILINE):
        raise Unrecognised
    case.report(_pasted_load(case, output, _MANY_CORES))
    if (load := parse_load(output)) and max(load.now, load.lasting) < 2:  # which even one core can bear
        case.shows("system", load.evidence, CPU_LOAD)


def _judge_top(case: Case, output: Output) -> None:
    """Only its summary. The table beneath that is judged as `ps` is."""
    times, memory = parse_top_times(output), parse_top_memory(output)
    if not (parse_load(output) or times or memory) and output.is_whole:
        raise Unrecognised
    none_is_idle = times is not None and "id" in times.figures and times["id"] + times["ni"] < 5
    case.report(_pasted_load(case, output, 2 if none_is_idle else _MANY_CORES))
    if times:
        case.report(_stolen(times), _waiting_for_storage(times))
    if memory:
        report_pasted_memory(case, memory)
    for line in re.findall(r"^(?:Tasks|Threads):.*", output.stdout, re.MULTILINE)[-1:]:
        if zombies := re.search(r" (\d{1,9}) zombie", line):
            case.report(unreaped("unknown", "Some parent", int(zombies[1]), Cause(evidence=output.quote(line))))
        else:
            output.mark_unparsed(line)


def _judge_vmstat(case: Case, output: Output) -> None:
    if sample := parse_vmstat(output):
        case.report(swapping(sample), _waiting_for_storage(sample), _stolen(sample))
        if sample["id"] < 3 and sample["r"] > 2 * _MANY_CORES:
            measure = f"{sample['r']:.0f} tasks want a processor, and none is idle"
            case.report(_overloaded(measure, Cause(evidence=sample.evidence)))
    elif output.is_whole:
        raise Unrecognised


def _judge_iostat(case: Case, output: Output) -> None:
    devices, times = parse_iostat(output), parse_cpu_times(output)
    if not (devices or times) and output.is_whole:
        raise Unrecognised
    for device, row in devices.items():
        wait = max(row["await"], row["r_await"], row["w_await"])
        if wait > 100 and row.figures.get("%util", 100) >= 50:  # a few slow requests to an idle disk mean little
            case.report(_saturated(device, f"a request to {device} takes {wait:.0f} ms", row.evidence))
    if times:
        case.report(None if case.findings else _waiting_for_storage(times), _stolen(times))


def _judge_pressure(case: Case, output: Output) -> None:
    if not (stalls := parse_stalls(output)) and output.is_whole:
        raise Unrecognised
    case.report(thrashing(stalls), _stalled_on_storage(stalls))
    for stall in stalls:
        if stall.resource == "cpu" and stall.percent >= 60:
            measure = f"Tasks waited for the processor during {stall.percent:.0f}% of the last minute"
            case.report(_overloaded(measure, Cause(evidence=stall.evidence)))


CHECK = Check("processor", examine, r"cpu|\bload\b|slow|sluggish|\blag|spin|busy|\bfans?\b")
FORMATS = (
    Format("top", r"^top\b", TOP_SUMMARY, _judge_top),
    Format("uptime", r"^(?:uptime|w)\b|/proc/loadavg", rf"(?:{LOAD_MARK})\d", _judge_uptime),
    Format("vmstat", r"^vmstat\b", VMSTAT_HEADER, _judge_vmstat),
    Format("iostat", r"^(?:iostat|mpstat|sar)\b", f"{IOSTAT_HEADER}|{CPU_TIMES_HEADER}", _judge_iostat),
    Format("/proc/pressure", r"/proc/pressure", STALL_MARK, _judge_pressure),
)

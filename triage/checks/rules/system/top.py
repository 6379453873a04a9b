"""Pasted `top`, which shows the load, the processors' time, the memory and the processes at once."""

import re

from triage.checks.engine import Case, Cause, Format, Output, Unrecognised
from triage.checks.facts.load import parse_load, parse_top_times
from triage.checks.facts.memory import parse_top_memory
from triage.checks.facts.processes import TOP_SUMMARY
from triage.checks.rules.system.load import MANY_CORES, pasted_load, stolen, waiting_for_storage
from triage.checks.rules.system.memory import shortage
from triage.checks.rules.system.tasks import unreaped


def _judge(case: Case, output: Output) -> None:
    """Its summary. The table beneath that is judged as `ps` is."""
    times, memory = parse_top_times(output), parse_top_memory(output)
    if not (parse_load(output) or times or memory) and output.is_whole:
        raise Unrecognised
    none_is_idle = times is not None and "id" in times.figures and times["id"] + times["ni"] < 5
    case.report(pasted_load(case, output, 2 if none_is_idle else MANY_CORES))
    if times:
        case.report(stolen(times), waiting_for_storage(times))
    if memory:
        case.report(shortage(case, memory))
    for line in re.findall(r"^(?:Tasks|Threads):.*", output.stdout, re.MULTILINE)[-1:]:
        if zombies := re.search(r" (\d{1,9}) zombie", line):
            case.report(unreaped("unknown", "Some parent", int(zombies[1]), Cause(evidence=output.quote(line))))
        else:
            output.mark_unparsed(line)


FORMAT = Format("top", r"^top\b", TOP_SUMMARY, _judge)

"""A fleet's run as metrics, in a file for node_exporter's textfile collector."""

import os
from collections.abc import Sequence
from pathlib import Path

from triage.app.report import Report
from triage.core.errors import TriageError, UsageError
from triage.core.files import full_path, writing_whole
from triage.core.models import Level
from triage.core.text import one_line
from triage.fleet.summary import Summary
from triage.fleet.survey import Skipped, is_unfinished, is_unreachable, level_of

_RANKS = ", ".join(f"{level.rank} {level}" for level in Level)


def checked_place(given: Path) -> Path:
    """So that a mistake is found before the hosts are swept."""
    path = Path(os.path.realpath(full_path(given)))
    if not (os.access(path.parent, os.W_OK | os.X_OK) and path.parent.is_dir()):
        raise UsageError(f"{path.parent} is not a folder that you may write in. Correct --prometheus.")
    if os.access(path, os.F_OK) and not path.is_file():
        raise UsageError(f"{given} is not a plain file. Give --prometheus a name such as triage.prom.")
    return path


def write(path: Path, summary: Summary, results: Sequence[Report | Skipped]) -> None:
    try:
        with writing_whole(path) as file:
            os.fchmod(file.fileno(), 0o644)  # node_exporter runs as a user of its own
            file.write(_metrics(summary, results))
    except OSError as error:
        raise TriageError(f"{path} cannot be written, and is as it was: {error.strerror}. Mend that.") from error


def _metrics(summary: Summary, results: Sequence[Report | Skipped]) -> bytes:
    from prometheus_client import CollectorRegistry, Gauge, generate_latest

    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"triage_{name}", meaning, labels, registry=registry)

    gauge("fleet_last_run_timestamp_seconds", "When the run ended.").set_to_current_time()
    gauge("fleet_outcome", f"The fleet's outcome: {_RANKS}.").set(summary.outcome.rank)
    hosts = gauge("fleet_hosts", "Hosts, by what came of them.", "outcome")
    for name in (*Level, "unreachable", "skipped"):
        hosts.labels(name).set(summary.outcomes.get(name, 0))
    outcome = gauge("host_outcome", f"A host's outcome: {_RANKS}.", "host")
    unreachable = gauge("host_unreachable", "1 if the host could not be reached.", "host")
    finished = gauge("host_finished", "1 if the host was examined to the end.", "host")
    gaps = gauge("host_gaps", "Checks that could not run, and are not accepted.", "host")
    finding = gauge("finding", "1 for each finding that is open, and is not accepted.", "host", "key", "level")
    for result in results:
        host = one_line(result.target)
        outcome.labels(host).set(level_of(result).rank)
        unreachable.labels(host).set(is_unreachable(result))
        finished.labels(host).set(not is_unfinished(result))
        if isinstance(result, Report) and result.overview:
            gaps.labels(host).set(sum(not gap.accepted for gap in result.not_checked))
    for group in summary.findings:
        for host in group.hosts:
            finding.labels(one_line(host), one_line(group.key, 200), group.level).set(1)
    return generate_latest(registry)

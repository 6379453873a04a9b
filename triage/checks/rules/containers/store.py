"""A store of images that has filled its filesystem, or holds much that nothing uses."""

from triage.checks.engine import Case, Cause, Format, Output, Reading, Unrecognised, command, read
from triage.checks.facts.containers import parse_reclaimable
from triage.checks.facts.paths import is_plain
from triage.checks.facts.space import DF_SPACE, parse_df
from triage.checks.repairs.images import with_pruning
from triage.checks.rulebook.containers import CONTAINER_STORE_FULL
from triage.core.models import Impact

_FOLDER = {"docker": "{{.DockerRootDir}}", "podman": "{{.Store.GraphRoot}}"}
_USUAL_PLACES = ("/var/lib/docker", "/var/lib/containers")  # the rules for disk space know these
_MUCH_TO_RECLAIM_GB = 50


def examine_store(case: Case, tool: str) -> Reading[None]:
    folder = (yield from read(command(tool, "info", "-f", _FOLDER[tool]), timeout=10)).stdout.strip()
    if not is_plain(folder) or folder.startswith(_USUAL_PLACES):
        return
    usages = parse_df((yield from read(f"{DF_SPACE} {command(folder)}", timeout=5)))
    if not usages or usages[0].percent < case.thresholds.disk_urgent_percent:
        return
    cause = Cause(f"{folder} is on a filesystem that is {usages[0].percent}% full", usages[0].evidence)
    case.report(CONTAINER_STORE_FULL.finding(tool, (yield from with_pruning(cause, tool, folder))))


def _judge_usage(case: Case, output: Output) -> None:
    if not (rows := parse_reclaimable(output)):
        raise Unrecognised
    if (spare := sum(rows.values())) >= _MUCH_TO_RECLAIM_GB:
        cause = Cause(f"it holds {spare:.0f} GB that nothing uses", output.quote(*rows))
        case.report(CONTAINER_STORE_FULL.finding("docker", cause, impact=Impact.DEGRADED))


FORMAT = Format("docker system df", r"^(?:docker|podman) system df", r"^TYPE ++TOTAL ++ACTIVE ++SIZE", _judge_usage)

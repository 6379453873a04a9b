"""A store of images that has filled its filesystem, or holds much that nothing uses."""

from triage.checks.engine import Case, Cause, Format, Output, Reading, Unrecognised, command, read, read_all
from triage.checks.facts.containers import parse_reclaimable
from triage.checks.facts.paths import is_plain
from triage.checks.facts.space import DF_SPACE, parse_df
from triage.checks.rulebook.containers import CONTAINER_STORE_FULL
from triage.core.models import Impact, Verification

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
    contents, dangling = yield from read_all(f"{tool} system df", f"{tool} images -q -f dangling=true", timeout=20)
    evidence = (*usages[0].evidence, *contents.quote(*parse_reclaimable(contents)))
    cause = Cause(f"{folder} is on a filesystem that is {usages[0].percent}% full", evidence)
    if dangling.ok and dangling.is_whole and dangling.lines:
        # The heading is counted too, so that a listing that fails does not pass for an empty one.
        count = f"{tool} images -f dangling=true --format 'table {{{{.ID}}}}' | grep -c ."
        cause = cause.mended(
            "Prune dangling images",
            f"{tool} image prune -f",
            verify=Verification(command=count, compare="<=", expect=str(len(dangling.lines))),
            why="They have no tag and no container uses them. Volumes, containers and tagged images stay.",
            effect=f"Their layers in {folder} are free again.",
            undo="They can only be built or pulled again.",
        )
    case.report(CONTAINER_STORE_FULL.finding(tool, cause))


def _judge_usage(case: Case, output: Output) -> None:
    if not (rows := parse_reclaimable(output)):
        raise Unrecognised
    if (spare := sum(rows.values())) >= _MUCH_TO_RECLAIM_GB:
        cause = Cause(f"it holds {spare:.0f} GB that nothing uses", output.quote(*rows))
        case.report(CONTAINER_STORE_FULL.finding("docker", cause, impact=Impact.DEGRADED))


FORMAT = Format("docker system df", r"^(?:docker|podman) system df", r"^TYPE ++TOTAL ++ACTIVE ++SIZE", _judge_usage)

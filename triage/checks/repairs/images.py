"""Pruning a full store of container images."""

from triage.checks.engine import Cause, Reading, read_all
from triage.checks.facts.containers import parse_reclaimable
from triage.core.models import Verification


def with_pruning(cause: Cause, tool: str, folder: str) -> Reading[Cause]:
    contents, dangling = yield from read_all(f"{tool} system df", f"{tool} images -q -f dangling=true", timeout=20)
    cause = cause.citing(*contents.quote(*parse_reclaimable(contents)))
    if not (dangling.ok and dangling.is_whole and dangling.lines):
        return cause
    # The heading is counted too, so that a listing that fails does not pass for an empty one.
    count = f"{tool} images -f dangling=true --format 'table {{{{.ID}}}}' | grep -c ."
    return cause.mended(
        "Prune dangling images",
        f"{tool} image prune -f",
        verify=Verification(command=count, compare="<=", expect=str(len(dangling.lines))),
        why="They have no tag and no container uses them. Volumes, containers and tagged images stay.",
        effect=f"Their layers in {folder} are free again.",
        undo="They can only be built or pulled again.",
    )

"""A user who has spent the allowance of inotify watches."""

import re
from collections import Counter

from triage.checks.engine import Case, Cause, Reading, read_all, read_batched
from triage.checks.facts.processes import Processes
from triage.checks.facts.texts import parse_excerpts
from triage.checks.repairs import edits
from triage.checks.rulebook.processes import LIMIT_INOTIFY
from triage.core.models import Verification

_LIMIT = "/proc/sys/fs/inotify/max_user_watches"
_SETTINGS = "/etc/sysctl.d/zz-inotify.conf"


def find_spent_watches(case: Case, table: Processes) -> Reading[None]:
    if not re.search(r"(?i)inotify|watch|ENOSPC|no space", case.symptom):
        return
    links, shown = yield from read_all("find /proc/[0-9]*/fd -lname anon_inode:inotify", f"grep -H . {_LIMIT}")
    setting = parse_excerpts(shown)
    if not setting.first(_LIMIT).isdecimal():
        return
    limit = int(setting.first(_LIMIT))
    descriptors = re.findall(r"^/proc/(\d+)/fd/(\d+)$", links.stdout, re.MULTILINE)
    owners = {f"/proc/{pid}/fdinfo/{number}": table[int(pid)] for pid, number in descriptors if int(pid) in table}
    counts = parse_excerpts(*(yield from read_batched("grep -sHc ^inotify", owners)))
    by_user: dict[str, Counter[str]] = {}
    for path in counts.lines:
        by_user.setdefault(owners[path].user, Counter())[path] = int(counts.first(path))
    for user, watches in by_user.items():
        if watches.total() >= limit * 0.95:
            largest = max(watches, key=watches.__getitem__)
            cause = _raising(Cause(evidence=counts.quote(largest) + setting.quote(_LIMIT)), limit)
            case.report(LIMIT_INOTIFY.finding(user, cause, used=watches.total(), limit=limit, who=owners[largest]))


def _raising(cause: Cause, limit: int) -> Cause:
    raised = f"fs.inotify.max_user_watches = {max(limit * 2, 65536)}"
    return cause.mended(
        "Raise the limit on inotify watches",
        edits.create(_SETTINGS, f"{raised}\n"),
        f"sysctl -p {_SETTINGS}",
        why="Each watch takes about 1 KiB of memory.",
        effect="New watches can be set. A program that gave up must be restarted.",
        verify=Verification(command="sysctl fs.inotify.max_user_watches", expect=raised),
        undo_commands=[f"sysctl -w fs.inotify.max_user_watches={limit}"],
    )

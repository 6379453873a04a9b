"""The site's own checks, around a change: one that passed before it must pass after it."""

import time

from triage.core.progress import Progress
from triage.remediation.workbench import Workbench

_ATTEMPTS = 3  # a service that was just started may need a moment


def passing(bench: Workbench) -> tuple[str, ...]:
    problems = bench.try_site_checks("Site checks, just before the change")
    return tuple(name for name, problem in problems.items() if not problem)


def after_change(bench: Workbench, progress: Progress) -> tuple[str, str]:
    """What the change broke, and what else there is to say of the checks. Either may be empty."""
    if not bench.site_checks:
        return "", ""
    must_pass = _must_pass(bench, progress)
    for _ in range(_ATTEMPTS):
        time.sleep(bench.transport.settle_seconds)  # also catches a service that starts and dies at once
        problems = bench.try_site_checks("Site checks, after the change")
        broken = [name for name in must_pass if problems.get(name)]
        if not (broken and bench.transport.settle_seconds):
            break
    failing = [name for name, problem in problems.items() if problem and name not in broken]
    return (
        " ".join(f"The site check {name} passed before, and now fails: {problems[name]}" for name in broken),
        f"Site checks that fail, as before: {', '.join(failing)}." if failing else "Every site check passes.",
    )


def _must_pass(bench: Workbench, progress: Progress) -> list[str]:
    """An undo may bring back a fault that the original had cured."""
    passed = progress.spent.site_checks_passing if progress.spent else ()
    if (undone := progress.remediation.undoes) and (spent := bench.session.state.remediations[undone].spent):
        return [name for name in passed if name in spent.site_checks_passing]
    return list(passed)

"""Listings and look-ups at 50,000 sessions, against the same at 50."""

import json
import os
import sys
from contextlib import ExitStack, closing
from functools import partial

from benchmarks.figures import processor_seconds, ratio, run
from tests.support.many_sessions import fill, originals
from tests.support.server import Server
from tests.support.sessions import driven
from triage.core.journal.store import Journal

FEW, MANY = 50, 50_000
LIMIT = 1.5


def triage(home, *arguments):
    return run("env", f"TRIAGE_HOME={home}", sys.executable, "-m", "triage", *arguments)


def measure(folder):
    copied = originals()
    for count in (FEW, MANY):
        os.environ["TRIAGE_HOME"] = home = str(folder / str(count))
        with closing(Journal(folder / str(count))) as journal:
            fill(journal, count - 1, *copied)
        indexing = processor_seconds(partial(triage, home, "journal", "reindex"))
        print(f"     indexing {count:,} sessions afresh: {indexing:.1f} s")
        with driven():  # a real one, for `report last`
            pass
    few, many = folder / str(FEW), folder / str(MANY)
    assert len(json.loads(triage(many, "sessions", "--json"))) == MANY

    for command in (
        "sessions --limit 20",
        "sessions --host web3 --since 1d --limit 20",
        "backups --limit 20",
        "report last",
    ):
        work, baseline = (partial(triage, home, *command.split()) for home in (many, few))
        yield ratio(f"`{command}`", work, baseline, LIMIT, clock=processor_seconds)
    for command, limit in (("sessions --json", 2), ("sessions", 3)):
        work, baseline = (partial(triage, home, *command.split()) for home in (many, few))
        yield ratio(f"`{command}`, every row into a pipe", work, baseline, limit, clock=processor_seconds)

    with ExitStack() as servers:
        callers = []
        for home in (many, few):
            os.environ["TRIAGE_HOME"] = str(home)
            callers.append(servers.enter_context(Server()).caller())
        for query in ("", "?limit=50", "?host=web3&status=completed&limit=50", "?outcome=urgent"):
            work, baseline = (partial(_fetch, caller, f"/sessions{query}") for caller in callers)
            yield ratio(f"GET /sessions{query}", work, baseline, LIMIT, rounds=200)


def _fetch(caller, path):
    caller.get(path).raise_for_status()

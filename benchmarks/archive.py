"""What a session takes on disk, and what archiving costs beside few sessions and beside many."""

import sys
from contextlib import closing

from benchmarks.figures import Figure, peak_memory, run, seconds
from triage.core.journal import chain
from triage.core.journal.store import Journal
from triage.core.session import new_id


def triage(home, *arguments):
    return ["env", f"TRIAGE_HOME={home}", sys.executable, "-m", "triage", *arguments]


def size(paths):
    return sum(path.stat().st_size for path in paths) / 1024


def fill(home, events, sessions):
    with closing(Journal(home)) as journal:
        for _ in range(sessions):
            journal.append(new_id(), chain.EMPTY, events)


def archive(home):
    """Its seconds and its memory."""
    peaks = []
    command = triage(home, "journal", "archive", "--older-than", "0s")
    return seconds(lambda: peaks.append(peak_memory(*command))), peaks[0]


def measure(folder):
    run(*triage(folder / "one", "run", "--mock", "--dry-run"))
    with closing(Journal(folder / "one")) as journal:
        events = [chain.decode(link).event for link in journal.verified(journal.session_ids()[0])]
    events = [event for event in events if not event.once]  # no two sessions may share those
    few, many = folder / "few", folder / "many"
    fill(few, events, 200)
    fill(many, events, 2000)
    stored = size(many.glob("journal.db*")) / 2000
    yield Figure("KiB of database for a mock session", stored, 60)
    (short, less), (long, more) = archive(few), archive(many)
    detail = f"{long:.1f} s against {short:.1f} s"
    yield Figure("archiving 2,000 sessions / 200", long / short, 12, detail)
    yield Figure("memory for that", more / less, 1.2, f"{more:.0f} MB against {less:.0f} MB")
    detail = f"and {size(many.glob('archive/*/*')) / 2000:.0f} KiB of archive"
    yield Figure("KiB of database for an archived session", size(many.glob("journal.db*")) / 2000, 1, detail)

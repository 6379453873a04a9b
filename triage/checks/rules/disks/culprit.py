"""What the search for the cause of a full filesystem starts from, and what it finds."""

from collections.abc import Mapping, Sequence

from triage.checks.engine import Case, Cause, Fact, command
from triage.checks.facts.mounts import Mounts, holding
from triage.checks.facts.space import DF_INODES, DF_SPACE, Usage
from triage.core.models import Verification
from triage.core.regex import Regex
from triage.core.text import size_in_words
from triage.core.values import value_class

DATA_FILE = Regex(r"\.(?:db|sqlite3?|ibd|frm|mdb|rdb|aof|wal|qcow2|vmdk|raw|img|sql|dump|bak)$|-wal$")
_GONE = "What is removed comes back only if a backup was taken."


@value_class
class Survey:
    case: Case
    mounts: Fact[Mounts]
    room: Mapping[str, int]  # free bytes, by mount point
    hung: Sequence[str]

    def is_on(self, path: str, usage: Usage) -> bool:
        there = holding(path, self.mounts.whole)
        return there is not None and there.device == self.mounts.whole[usage.target].device


@value_class
class Culprit:
    amount: int  # KiB or inodes, as df counts
    cause: Cause
    paths: Sequence[str] = ()


def freeing(cause: Cause, usage: Usage, amount: float, title: str, *steps: str, why: str, undo: str = _GONE) -> Cause:
    """Gives the cause a fix, whose check is that at least half of the expected amount came free."""
    df = f"{DF_INODES if usage.inodes else DF_SPACE} {command(usage.target)}"
    verify = Verification(command=df, compare="<", expect=f"{usage.used - amount / 2:.0f}", column=3)
    freed = f"{amount:,.0f} inodes" if usage.inodes else size_in_words(amount * 1024)
    effect = f"About {freed} on {usage.target} will be free again."
    return cause.mended(title, *steps, verify=verify, why=why, effect=effect, undo=undo)

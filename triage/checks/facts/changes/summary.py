"""Many changes at once, or one again and again, said in one line."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from triage.checks.facts.changes.change import Change
from triage.checks.facts.processes import grouped
from triage.core.regex import Regex
from triage.core.text import duration

_CROWD = {"package": 10, "service": 10, "file": 25}
_REPEATS = 5
_PAUSES = {"package": 120, "service": 10, "file": 3}  # seconds that still count as at once
# Of 300 packages, these are the ones to name.
_WEIGHTY = Regex(
    r"(?:linux-image-\d.*|kernel(?:-core)?|libc6|glibc|systemd|openssl|openssh-server|nginx|apache2|httpd|haproxy"
    r"|postfix|php[\d.]*-fpm|python3|nodejs|docker[.-]\w+|podman|postgresql-?\d*|(?:postgresql|mariadb|mysql|redis)-server)"
)


def summarised(changes: Iterable[Change]) -> list[Change]:
    """Oldest first."""
    crowds = grouped(sorted(changes, key=_time), lambda change: change.crowd).values()
    by_kind = grouped((change for crowd in crowds for change in _thinned(crowd)), lambda change: change.kind)
    # An upgrade touches a few files in each of many folders.
    files = [replace(change, crowd="files were changed") for change in sorted(by_kind.pop("file", []), key=_time)]
    kept = [*_thinned(files), *(change for others in by_kind.values() for change in others)]
    repeats = grouped(kept, lambda change: change.what).values()
    return sorted((change for same in repeats for change in _first_and_last(same)), key=_time)


def _time(change: Change) -> float:
    return change.at


def _thinned(alike: Sequence[Change]) -> Iterator[Change]:
    for burst in _bursts(alike):
        is_crowd = burst and burst[0].crowd and len({change.name for change in burst}) >= _CROWD[burst[0].kind]
        yield from [_as_one(burst)] if is_crowd else burst


def _bursts(changes: Sequence[Change]) -> Iterator[list[Change]]:
    burst: list[Change] = []
    for change in changes:
        if burst and change.at - burst[-1].at > _PAUSES.get(change.kind, 0):
            yield burst
            burst = []
        burst.append(change)
    yield burst


def _as_one(burst: Sequence[Change]) -> Change:
    last = burst[-1]
    latest_first = dict.fromkeys(change.name for change in reversed(burst))
    names = sorted(latest_first, key=lambda name: not _WEIGHTY.fullmatch(name))
    count = sum({change.name: change.count for change in burst}.values())
    named = names[: 3 if last.kind == "file" else 6]
    return replace(
        last, count=count, what=f"{count:,} {last.crowd}: {', '.join(named)} and {count - len(named):,} more"
    )


def _first_and_last(same: Sequence[Change]) -> Sequence[Change]:
    if len(same) < _REPEATS:
        return same
    first, last = same[0], same[-1]
    return [first, replace(last, what=f"{last.what} ({len(same):,} times in {duration(last.at - first.at)})")]

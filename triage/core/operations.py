"""The writes that a transport can carry out."""

from dataclasses import dataclass, field
from pathlib import Path

from triage.core.change import Coverage, Protection, Snapshot, Touched


@dataclass(frozen=True, slots=True)
class RunCommand:
    command: str
    time_limit: int = 0  # seconds. A step has none, since one that is cut halfway is worse than one that overruns


@dataclass(frozen=True, slots=True)
class ReplaceFile:
    """Swaps in new content whole, keeping the file's metadata, and only if it still has the expected hash."""

    path: str
    content: bytes = field(repr=False)
    expected_sha256: str | None  # None: it must not exist yet


@dataclass(frozen=True, slots=True)
class Ownership:
    path: str
    uid: int
    gid: int
    mode: int | None  # None for a link


@dataclass(frozen=True, slots=True)
class RestoreFiles:
    """Unpacks everything first, and replaces nothing unless all of it arrived."""

    remove: tuple[str, ...]  # children before their folders
    replace: tuple[str, ...]
    reset: tuple[Ownership, ...]
    staging: dict[str, str]  # where each path to replace is unpacked, unless it is a folder that exists
    swaps: tuple[str, ...]  # those that are then renamed into place, with all below them
    remove_first: bool = False  # to make room
    archive: Path | None = None  # on the operator's side, holding exactly the paths to replace, named as staged
    snapshots: tuple[Snapshot, ...] = ()  # or where to find them on the target


@dataclass(frozen=True, slots=True)
class ArmGuard:
    """Leaves a timer on the target that restores these paths and runs these commands, unless it is cancelled."""

    folder: str  # its file `state` says armed, and later reverted
    seconds: int
    paths: tuple[Touched, ...]
    commands: tuple[str, ...]
    commands_before: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class CancelGuard:
    """Fails if the revert has already begun."""

    folder: str


Operation = RunCommand | ReplaceFile | RestoreFiles | ArmGuard | CancelGuard


@dataclass(frozen=True, slots=True)
class PutBack:
    """Stands in a plan for a restore that can be worked out only once the steps have run."""

    protection: Protection

    def covers(self, operation: Operation) -> bool:
        match operation:
            case RunCommand():
                return any(operation.command in (taken.open, taken.close) for taken in self.protection.snapshots)
            case ReplaceFile():
                paths = [operation.path]
            case RestoreFiles():
                paths = [*operation.remove, *operation.replace, *(owned.path for owned in operation.reset)]
            case _:
                return False
        return all(map(Coverage(self.protection.touched).of, paths))


@dataclass(frozen=True, slots=True)
class Planned:
    what: str
    operation: Operation

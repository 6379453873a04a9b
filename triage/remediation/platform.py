"""What differs from one kind of machine to the next. `triage.platforms` has the kinds."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from triage.checks.engine import Check
from triage.core.change import ConfigTest, Guard, Protection, Snapshot, Step, Touched
from triage.core.gate import Catalog, Gate
from triage.core.models import Verification
from triage.core.values import value_class

if TYPE_CHECKING:
    from triage.checks.site.following import Trials
    from triage.remediation.effects import Effects
    from triage.remediation.workbench import Workbench


@value_class
class Allowances:
    """What the site and the session allow a read."""

    catalog: Catalog
    sudo: bool = True
    hosts: frozenset[str] = frozenset()  # those that it may address, beyond loopback


@value_class
class Tool:
    """Something that the sweep or a change depends on, for `triage doctor`."""

    name: str
    lookup: object  # a script for the transport, which fails if the tool is missing
    loss: str  # what then cannot be done


class Platform(ABC):
    """Every run makes one, so each part loads only when it is asked for."""

    gate: Gate
    drive_listing = ""  # a read that prints a line for each drive
    notice = ""  # the first line of a run
    has_sudo = False
    has_views = False
    without_rights = ""  # what an account that is not the machine's administrator misses, and what to do about it

    def __init__(self, allowances: Allowances) -> None:
        self.allowances = allowances

    @abstractmethod
    def checks(self) -> Sequence[Check]:
        """Its sweep, in the order of the report."""

    def hardware_checks(self) -> Sequence[Check]:
        return self.checks()

    def site_trials(self) -> "Trials | None":
        """How the operator's own checks are tried. They need a running system."""
        return None

    @abstractmethod
    def prompt(self) -> str:
        """The last part of the system prompt, which says what may be read here."""

    def wanted_tools(self) -> Sequence[Tool]:
        return ()

    @abstractmethod
    def changes(self, bench: "Workbench") -> "Changes": ...


class Surveyor(Protocol):
    """Adds what each step touches to some `Effects`, in the order of the steps."""

    def edit(self, path: str) -> None: ...

    def command(self, text: str) -> None: ...


class Hazards(Protocol):
    """What some commands call for: a refusal, the host's name, or the lock-out guard. Reads call for none."""

    @property
    def writes(self) -> bool:
        """Whether any of them is more than a read."""

    @property
    def dangers(self) -> list[str]:
        """A sentence for each way in which one is destructive."""

    @property
    def names_a_secret(self) -> bool: ...

    def access_at_stake(self, touched: Sequence[Touched]) -> str | None:
        """Which of the things that a login depends on they, or a change to these paths, would affect."""

    def protected_among(self, touched: Sequence[Touched], places: Sequence[str]) -> str | None:
        """The first of the places, which may hold wildcards, that they or these paths reach."""

    def protected_service_among(self, touched: Sequence[Touched], services: Sequence[str]) -> str | None: ...


class NoSnapshot(Exception):
    """Why some paths cannot be snapshotted."""


class Changes(ABC):
    """What a platform knows of changing a machine. The defaults offer no help, and never claim safety."""

    edits_keep_form = False  # whether a file's encoding, BOM and line endings stay even if the new text has others
    why_no_snapshot = "Triage takes none on this platform"
    why_no_guard = "this platform has none"

    def __init__(self, bench: "Workbench") -> None:
        self.bench = bench

    @abstractmethod
    def surveyor(self, effects: "Effects") -> Surveyor: ...

    @abstractmethod
    def hazards(self, commands: Sequence[str]) -> Hazards:
        """May look at the target, to see where their paths lead."""

    @abstractmethod
    def names_a_secret(self, command: str) -> bool:
        """By its text alone, whether or not it is a read."""

    @abstractmethod
    def is_full_path(self, path: str) -> bool: ...

    def is_ordinary(self, path: str) -> bool:
        """Whether what lies there can be edited, backed up and put back."""
        return True

    def refuse_if_unwritable(self, path: str, real: str) -> None:
        """Raises Refused if this user could not replace the file, before a person puts work into it."""
        return

    def completed(self, check: Verification) -> Verification:
        """With what it must print, where that goes without saying and its exit status would tell nothing."""
        return check

    def risk_of(self, commands: Sequence[str]) -> str:
        """Empty unless these commands act on services and on nothing else."""
        return ""

    def only_reloads(self, command: str) -> bool:
        """Whether it makes services read their files again and no more, so that it also suits an undo."""
        return False

    def obstacle_to_backup(self) -> str:
        return ""

    def left_out_of_backup(self) -> str:
        """A sentence, if a backup would not keep all of a file."""
        return ""

    def limits_of_restoring(self, paths: Sequence[str]) -> list[str]:
        """What putting back the content of these does not bring about."""
        return ["A process that holds a restored file open keeps the old one until it restarts."] if paths else []

    def snapshots(self, touched: Sequence[Touched], remediation_id: str) -> list[Snapshot]:
        raise NoSnapshot(self.why_no_snapshot)

    def guard(self, because: str, protection: Protection, commands: Sequence[str], remediation_id: str) -> Guard:
        """`commands` are those of the rollback."""
        return Guard(because=because, seconds=self.bench.policy.revert_after, obstacle=self.why_no_guard)

    def config_tests(self, steps: Sequence[Step], only_files: Sequence[bool]) -> tuple[list[ConfigTest], list[str]]:
        """The tests, and warnings for the card. `only_files` says of each step whether it only changes files."""
        return [], []

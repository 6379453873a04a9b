"""What an event may say of a host. These are stored in the index, so a change needs a new `tables.VERSION`."""

from datetime import datetime

from triage.core.models import Acceptance, Gap, Level, Model


class Cue(Model):
    """What it was in a symptom that led to a finding which a sweep without it would have missed."""

    symptom: str  # as a line
    words: tuple[str, ...]  # those of its words that the finding names
    points_at_the_check: bool


class Fault(Model):
    """An open finding, with what it takes to tell whether a later sweep could have seen it."""

    key: str
    title: str
    level: Level
    session_id: str  # the last to find it
    position: int
    check: str = ""  # empty for what a model found or a person reported
    way: str = ""
    blind_then: tuple[str, ...] = ()  # what its check could not read even when it found this
    cue: Cue | None = None
    dismissal: Acceptance | None = None

    @property
    def name(self) -> str:
        return name_of(self.key, self.title)

    @property
    def is_a_models(self) -> bool:
        return self.key.startswith("model:")


class Sweep(Model):
    at: datetime
    way: str  # by which the machine was reached, since each way has checks of its own
    only: tuple[str, ...] | None = None  # the checks that ran, unless all did
    symptom: str = ""
    suspected: tuple[str, ...] = ()  # the checks at which that points
    blind: dict[str, tuple[str, ...]] = {}  # noqa: RUF012  # for each check, what it could not read
    blind_spots: dict[str, tuple[Gap, ...]] = {}  # noqa: RUF012  # and its gaps that could hide an emergency

    def has_run(self, check: str) -> bool:
        return self.only is None or check in self.only

    def could_see(self, fault: Fault) -> bool:
        if not (fault.check and self.way == fault.way and self.has_run(fault.check)):
            return False
        return set(self.blind.get(fault.check, ())) <= set(fault.blind_then) and self._looks_as_deep(fault)

    def _looks_as_deep(self, fault: Fault) -> bool:
        if fault.cue is None:
            return True
        if fault.cue.points_at_the_check and fault.check not in self.suspected:
            return False
        symptom = self.symptom.lower()
        return bool(symptom) and all(word in symptom for word in fault.cue.words)


class Dismissal(Model):
    acceptance: Acceptance
    title: str  # of the finding, since its key may come to stand for another fault


class Sighting(Model):
    """One event's news of a host. What it leaves at the default, it says nothing of."""

    host: str
    session_id: str
    position: int  # the event's id, which orders it among those of other sessions
    sweep: Sweep | None = None
    found: tuple[Fault, ...] = ()
    gone: tuple[str, ...] = ()  # by name
    explained: tuple[str, ...] = ()  # keys that fired, but were folded into their cause
    is_a_new_machine: bool = False  # as each session on the mock has
    model_looked_from: int = 0  # a model has finished a look that began at this position
    doubts: tuple[str, ...] | None = None
    fears_danger: bool = False  # it has been mentioned in this session, and is still not ruled out there
    unreachable: str | None = None  # empty if the machine answered
    has_activity: bool = False  # the changes and errors were read
    accepted: Acceptance | None = None
    dismissed: Dismissal | None = None
    lost: str = ""  # why the session cannot be read
    is_archived: bool = False


def name_of(key: str, title: str) -> str:
    """A model numbers its findings afresh in each session."""
    return f"model:{title}" if key.startswith("model:") else key

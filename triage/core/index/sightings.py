"""What one session's events say of its host, step by step. A change to that needs a new `tables.VERSION`."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from triage.core import events as ev
from triage.core.change import Status
from triage.core.models import Acceptance, Finding, Gap, Level, Model
from triage.core.outcome import doubts_of
from triage.core.state import State, without_numbers
from triage.core.text import one_line

_LONGEST_TEXT = 300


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
    dismissal: Acceptance | None = None

    @property
    def name(self) -> str:
        return _name_of(self.key, self.title)


class Sweep(Model):
    at: datetime
    way: str  # by which the machine was reached, since each way has checks of its own
    only: tuple[str, ...] | None = None  # the checks that ran, unless all did
    blind: dict[str, tuple[str, ...]] = {}  # noqa: RUF012  # for each check, what it could not read
    blind_spots: tuple[Gap, ...] = ()  # the session's gaps that could hide an emergency


class Dismissal(Model):
    acceptance: Acceptance
    wording: str  # of the finding, since its key may come to stand for another fault


class Sighting(Model):
    """One event's news of a host. What it leaves at the default, it says nothing of."""

    host: str
    session_id: str
    position: int  # the event's id, which orders it among those of other sessions
    sweep: Sweep | None = None
    found: tuple[Fault, ...] = ()
    gone: tuple[str, ...] = ()  # by name
    explained: tuple[str, ...] = ()  # keys that fired, but were folded into their cause
    is_all: bool = False  # no other fault is open
    model_looked_from: int = 0  # a model has finished a look that began at this position
    doubts: tuple[str, ...] | None = None
    unreachable: str | None = None  # empty if the machine answered
    has_activity: bool = False  # the changes and errors were read
    accepted: Acceptance | None = None
    dismissed: Dismissal | None = None
    lost: str = ""  # why the session cannot be read
    is_archived: bool = False


def sightings_in(
    session_id: str, history: Sequence[ev.Recorded], final: State, ids: Mapping[int, int]
) -> list[Sighting]:
    """`ids` are the events' own, by their numbers in the session. There is one at least, so that the host is known."""
    witness = _Witness(session_id, final, ids)
    return list(witness.sightings(history)) or [witness.sighting(history[0])]


class _Witness:
    def __init__(self, session_id: str, final: State, ids: Mapping[int, int]) -> None:
        self._session_id, self._final, self._ids = session_id, final, ids
        self._state = State(final.created, final.started_at)
        self._first_sweep = 0
        self._has_failed = False

    def sightings(self, history: Sequence[ev.Recorded]) -> Iterator[Sighting]:
        for recorded in history[1:]:
            was_open = self._state.open_findings
            self._state.apply(recorded)
            if recorded.seq in self._ids and (news := self._news(recorded, was_open)):
                yield self.sighting(recorded, **news)

    def sighting(self, recorded: ev.Recorded, **news: Any) -> Sighting:
        host = one_line(self._final.created.target.name)
        return Sighting(host=host, session_id=self._session_id, position=self._ids[recorded.seq], **news)

    def _news(self, recorded: ev.Recorded, was_open: Sequence[Finding]) -> dict[str, Any]:
        match event := recorded.event:
            case ev.Connected() if not self._final.assessments:  # a sweep says so too
                return {"unreachable": ""}
            case ev.Assessed():
                return self._of_sweep(recorded, event)
            case ev.FindingRecorded() | ev.DangerWithdrawn():
                return self._difference(recorded, was_open)
            case ev.RemediationSettled():
                return self._of_change(recorded, event, was_open)
            case ev.ActivityRead():
                return {"has_activity": True}
            case ev.FindingAccepted():
                return {"accepted": event.acceptance}
            case ev.FindingDismissed() if finding := self._state.findings.get(event.acceptance.key):
                return {"dismissed": Dismissal(acceptance=event.acceptance, wording=wording_of(finding.title))}
            case ev.LookEnded() if event.problem:
                return {"unreachable": as_a_line(event.problem)}
            case ev.SessionEnded():
                return self._of_ending(event)
        return {}

    def _of_sweep(self, recorded: ev.Recorded, assessed: ev.Assessed) -> dict[str, Any]:
        self._first_sweep = self._first_sweep or self._ids[recorded.seq]
        self._has_failed = False
        is_simulated = self._final.created.target.kind == "mock"  # so each session has a new machine
        is_whole = bool(assessed.overview) and not assessed.after
        sweep = Sweep(
            at=recorded.at,
            way=self._way(),
            only=None if is_whole else assessed.checks,
            blind={check: names for check in assessed.gaps if (names := _unread(assessed, check))},
            blind_spots=tuple(gap for gap in self._final.gaps if gap.emergency and gap.applicable),
        )
        found = self._state.open_findings if is_simulated else assessed.findings
        return {
            "sweep": sweep,
            "found": tuple(self._fault(finding, recorded) for finding in found),
            "gone": assessed.cleared,
            "explained": tuple(sorted(set(assessed.fired) - {finding.key for finding in found})),
            "is_all": is_simulated,
            "doubts": tuple(doubts_of(self._final, unanswered=())),
            "unreachable": "",
        }

    def _difference(self, recorded: ev.Recorded, was_open: Sequence[Finding]) -> dict[str, Any]:
        before, now = _by_name(was_open), _by_name(self._state.open_findings)
        found = tuple(self._fault(finding, recorded) for name, finding in now.items() if finding != before.get(name))
        gone = tuple(name for name in before if name not in now)
        return {"found": found, "gone": gone} if found or gone else {}

    def _of_change(
        self, recorded: ev.Recorded, settled: ev.RemediationSettled, was_open: Sequence[Finding]
    ) -> dict[str, Any]:
        news = self._difference(recorded, was_open)
        progress, advice = self._state.remediations[settled.remediation_id], self._final.created.advice
        if progress.steps_begun and settled.status in (Status.FAILED, Status.OUTCOME_UNKNOWN):
            news["doubts"] = tuple(doubts_of(self._final, unanswered=()))  # no sweep may have followed it
        is_a_cure = settled.status is Status.VERIFIED and progress.check_failed_before
        if advice and is_a_cure and not progress.remediation.undoes:  # even if this session could not quote the finding
            cured = _by_name([finding for finding in advice.findings if finding.source == "model"])
            news["gone"] = (*news.get("gone", ()), *cured)
        return news

    def _of_ending(self, ended: ev.SessionEnded) -> dict[str, Any]:
        never_connected = ended.ending is ev.Ending.ERROR and self._state.identity is None
        if ended.ending is ev.Ending.TARGET_LOST or never_connected:
            self._has_failed = True
            return {"unreachable": as_a_line(ended.summary) or "It could not be reached."}
        news: dict[str, Any] = {}
        if ended.ending is ev.Ending.FINISHED and self._has_failed:  # it was resumed
            news["unreachable"], self._has_failed = "", False
        if ended.ending is ev.Ending.FINISHED and self._final.created.brain != "rules" and self._first_sweep:
            news["model_looked_from"] = self._first_sweep
        return news

    def _fault(self, finding: Finding, recorded: ev.Recorded) -> Fault:
        last = next((assessed for assessed in reversed(self._state.assessments) if finding.key in assessed.fired), None)
        known = self._state.acceptance_of(finding)
        return Fault(
            key=finding.key,
            title=as_a_line(finding.title),
            level=finding.level,
            session_id=self._session_id,
            position=self._ids[recorded.seq],
            check=finding.check,
            way=self._way(),
            blind_then=_unread(last, finding.check) if last else (),
            dismissal=known if known and known.dismissed else None,
        )

    def _way(self) -> str:
        identity = self._state.identity
        if identity and identity.mounted_at:
            return "offline"
        return "redfish" if self._final.created.target.kind == "redfish" else "shell"


def wording_of(title: str) -> str:
    return without_numbers(as_a_line(title))


def _name_of(key: str, title: str) -> str:
    """A model numbers its findings afresh in each session."""
    return f"model:{title}" if key.startswith("model:") else key


def _by_name(findings: Sequence[Finding]) -> dict[str, Finding]:
    return {_name_of(finding.key, as_a_line(finding.title)): finding for finding in findings}


def _unread(assessed: ev.Assessed, check: str) -> tuple[str, ...]:
    """One thing unread for another reason is another gap, where that could hide an emergency."""
    gaps = (gap for gap in assessed.gaps.get(check, ()) if gap.applicable)
    return tuple(f"{gap.key} {gap.kind_of_reason}" if gap.emergency else gap.key for gap in gaps)


def as_a_line(text: str) -> str:
    return one_line(" ".join(text.split()), _LONGEST_TEXT)

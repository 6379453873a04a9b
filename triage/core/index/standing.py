"""How a host stands: a fold over the sightings of all its sessions, in the order of the journal."""

from collections.abc import Iterator
from datetime import date, datetime
from typing import Any, NamedTuple

from triage.core.index.sightings import Fault, Sighting, Sweep, wording_of
from triage.core.models import SITE_CHECK, Acceptance, Gap, Level, Model
from triage.core.outcome import doubts_about

_RECENT_LOOKS = 12


class Verdict(NamedTuple):
    outcome: Level | None
    headline: str
    counting: list[Fault]  # the worst first


class Standing(Model):
    name: str = ""  # as its latest session spelt it
    session_id: str | None = None  # of the latest look
    looked_at: datetime | None = None
    activity_in: str | None = None  # a session that has read the changes and errors since
    faults: tuple[Fault, ...] = ()
    unseen: tuple[str, ...] = ()  # the names of those that the latest look could not check
    doubts: tuple[str, ...] = ()
    blind_spots: tuple[Gap, ...] = ()
    acceptances: tuple[Acceptance, ...] = ()  # the latest for each key, lapsed or not
    unreachable: str = ""
    lost: str = ""  # why a session later than the look cannot be read
    recent: tuple[Level | None, ...] = ()  # a look each, the oldest first
    before: tuple[Fault, ...] | None = None  # what was open until the latest look, if there was one before it

    def after(self, sighting: Sighting) -> "Standing":
        changes: dict[str, Any] = {"name": sighting.host, "faults": self._faults_after(sighting)}
        if sighting.sweep:
            changes |= self._swept(sighting, sighting.sweep, changes["faults"])
        if sighting.doubts is not None:
            changes["doubts"] = sighting.doubts
        if sighting.unreachable is not None:
            changes["unreachable"] = sighting.unreachable
        if sighting.has_activity:
            changes["activity_in"] = sighting.session_id
        if sighting.lost:
            changes["lost"] = sighting.lost
        if new := sighting.accepted:
            changes["acceptances"] = (*(known for known in self.acceptances if known.key != new.key), new)
        standing = self.model_copy(update=changes)
        if standing.looked_at and standing.session_id == sighting.session_id:
            outcome = standing.as_seen(standing.looked_at.astimezone().date()).outcome
            return standing.model_copy(update={"recent": (*standing.recent[:-1], outcome)})
        return standing

    def verdict(self, today: date) -> Verdict:
        """What has failed or been lost since the look never lowers its outcome, and never lets it pass for healthy."""
        seen = self.as_seen(today)
        since = "it could not be reached at the last attempt" if self.unreachable else self.lost
        if seen.counting or not since:
            return seen
        if seen.outcome is None:
            return Verdict(None, f"Its state is not known: {since}.", [])
        return Verdict(Level.ROUTINE, f"No fault was open at its last look, but {since}.", [])

    def as_seen(self, today: date) -> Verdict:
        counting = [fault for fault in self.faults if not self.acceptance_of(fault, today)]
        if counting:
            counting.sort(key=lambda fault: (-fault.level.rank, fault.key.startswith(f"{SITE_CHECK}:")))
            worst = counting[0]
            remark = " (the last look could not check this)" if worst.name in self.unseen else ""
            return Verdict(worst.level, worst.title.rstrip(".") + remark, counting)
        if self.looked_at is None:
            return Verdict(None, "It has not been looked at yet.", [])
        unanswered = [gap for gap in self.blind_spots if not self.acceptance_of(gap, today)]
        if doubts := [*doubts_about(unanswered), *self.doubts]:
            return Verdict(Level.ROUTINE, f"No fault is open, but {'; and '.join(doubts)}.", [])
        headline = "No fault is open but those that were accepted or dismissed." if self.faults else "No fault is open."
        return Verdict(Level.SELF_CARE, headline, [])

    def acceptance_of(self, subject: Fault | Gap, today: date) -> Acceptance | None:
        in_force = (known for known in self.acceptances if known.until is None or known.until >= today)
        if isinstance(subject, Gap):
            return next((known for known in in_force if known.covers(subject)), None)
        return subject.dismissal or next((known for known in in_force if _covers(known, subject)), None)

    def _swept(self, sighting: Sighting, sweep: Sweep, faults: tuple[Fault, ...]) -> dict[str, Any]:
        changes: dict[str, Any] = {
            "session_id": sighting.session_id,
            "looked_at": sweep.at,
            "activity_in": None,
            "blind_spots": sweep.blind_spots,
            "unseen": tuple(fault.name for fault in faults if fault.session_id != sighting.session_id),
            "lost": "" if sweep.only is None or sighting.session_id == self.session_id else self.lost,
        }
        if sighting.session_id != self.session_id:
            changes["recent"] = (*self.recent, None)[-_RECENT_LOOKS:]
            changes["before"] = self.faults if self.looked_at else None
        return changes

    def _faults_after(self, sighting: Sighting) -> tuple[Fault, ...]:
        faults = {fault.name: fault for fault in self._left_open_by(sighting)}
        faults |= {fault.name: fault for fault in sighting.found}
        if (dismissed := sighting.dismissed) and (fault := faults.get(dismissed.acceptance.key)):  # noqa: SIM102
            if _covers(dismissed.acceptance, fault) and wording_of(fault.title) == dismissed.wording:
                faults[fault.name] = fault.model_copy(update={"dismissal": dismissed.acceptance})
        return tuple(faults.values())

    def _left_open_by(self, sighting: Sighting) -> Iterator[Fault]:
        """A session says itself when one of its own findings is gone."""
        gone, explained = set(sighting.gone), set(sighting.explained)
        for fault in () if sighting.is_all else self.faults:
            is_outdated = fault.key in explained or _would_have_found(sighting, fault)
            if fault.name not in gone and (fault.session_id == sighting.session_id or not is_outdated):
                yield fault


def _covers(known: Acceptance, fault: Fault) -> bool:
    return known.key == fault.key and fault.level.rank <= known.level.rank


def _would_have_found(sighting: Sighting, fault: Fault) -> bool:
    """Only a model can look again for what a model found, and nothing can for what a person reported."""
    if fault.key.startswith("model:"):
        return fault.position < sighting.model_looked_from
    sweep = sighting.sweep
    if not (sweep and fault.check and sweep.way == fault.way):
        return False
    has_run = sweep.only is None or fault.check in sweep.only
    return has_run and set(sweep.blind.get(fault.check, ())) <= set(fault.blind_then)

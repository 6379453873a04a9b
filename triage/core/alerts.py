"""The part of a session's state that holds its alerts, and says when they are to be looked into."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from triage.core import events as ev

STORM_WINDOW = timedelta(minutes=15)
_LONGEST_PAUSE = 60  # seconds


def pause_after(recent_sweeps: int) -> timedelta:
    """It doubles for as long as new alerts keep coming, so that a storm of them shares a few sweeps."""
    return timedelta(seconds=min(2 ** (recent_sweeps - 1), _LONGEST_PAUSE) if recent_sweeps > 1 else 0)


@dataclass
class Alerts:
    waiting: list[ev.AlertFired] = field(default_factory=list)  # for a look
    in_hand: list[ev.AlertFired] = field(default_factory=list)  # their look has begun
    looks: list[ev.LookBegan] = field(default_factory=list)
    look_failed: bool = False  # and no whole sweep has been made since
    stale_before: int = 0  # a sweep reuses no read from before this event
    _waiting_since: datetime | None = None
    _looks_ended: list[datetime] = field(default_factory=list)

    @property
    def symptoms(self) -> list[str]:
        return [look.symptom for look in self.looks]

    @property
    def look_due(self) -> datetime | None:
        """None if every alert has had its look."""
        if not (self._waiting_since and (self.waiting or self.in_hand)):
            return None
        recent = [ended for ended in self._looks_ended if ended > self._waiting_since - STORM_WINDOW]
        if self.in_hand or not recent:
            return self._waiting_since
        return max(self._waiting_since, recent[-1] + pause_after(len(recent)))

    def apply(self, recorded: ev.Recorded) -> None:
        match event := recorded.event:
            case ev.AlertFired():
                if not (self.waiting or self.in_hand):
                    self._waiting_since = recorded.at + timedelta(seconds=event.held_for)
                self.waiting.append(event)
            case ev.LookBegan():
                self.in_hand, self.waiting = self.waiting[: event.alerts], self.waiting[event.alerts :]
                self.looks.append(event)
                self.stale_before = recorded.seq
            case ev.LookEnded():
                self._end_look(recorded, failed=bool(event.problem))
            case ev.SessionEnded() if self.in_hand:
                self._end_look(recorded, failed=True)
            case ev.Assessed(after=""):
                self.look_failed = False

    def _end_look(self, recorded: ev.Recorded, *, failed: bool) -> None:
        self.in_hand, self.look_failed, self.stale_before = [], failed, recorded.seq
        self._looks_ended.append(recorded.at)

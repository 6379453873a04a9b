"""Journals each alert once, in the session that is to look into it. The journal's unique names tell a repeat."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from triage.app.alert import Alert
from triage.app.alert_look import symptom_of
from triage.app.inventory import Host
from triage.app.operations import App
from triage.app.records import OPEN
from triage.core.alerts import STORM_WINDOW, pause_after
from triage.core.errors import Archived, Conflict, TriageError, UsageError
from triage.core.events import AlertFired, AlertResolved, Event, Notice
from triage.core.journal import chain
from triage.core.journal.database import Query
from triage.core.models import Capability
from triage.core.session import Session
from triage.core.text import one_line, plural, some
from triage.interview.danger import screen

log = logging.getLogger("triage")
_PATIENCE = 20  # seconds, for another request that has alerts for the same host
_WITHOUT_A_START = timedelta(days=1)  # for how long such an alert is taken for a repeat, unless it resolves
_AT_ONCE = 500  # names in one query
_YEAR_ONE = datetime.min.replace(tzinfo=UTC)
_DAMAGED = (chain.Broken, chain.Newer, Archived)


class Taken(NamedTuple):
    sessions: dict[str, str]  # by host
    ignored: list[str]


@dataclass(frozen=True)
class Intake:
    app: App
    hosts: dict[str, Host]
    on_taken: Callable[[Session], None]  # hears of each session that has got new alerts

    def take(self, by: str, alerts: Sequence[Alert], truncated: int = 0) -> Taken:
        """Returns once all are durable. After an error, the same call takes what is missing, and repeats nothing."""
        by_host: defaultdict[str, list[Alert]] = defaultdict(list)
        for alert in alerts:
            by_host[self._host_of(alert)].append(alert)
        ignored = [alert.text(self.app.wiring.redactor) for alert in by_host.pop("", []) if alert.status == "firing"]
        notes = list(_about_truncation(truncated))
        for note in notes:
            log.warning("%s", note.text)
        sessions, problems = {}, {}
        for name, its_alerts in by_host.items():
            try:
                if session_id := _HostIntake(self, self.hosts[name], by, notes).take(its_alerts):
                    sessions[name] = session_id
            except Conflict:
                problems[name] = "Another request has alerts for the same host in hand."
            except UsageError as error:  # the settings' fault, and not the sender's
                problems[name] = str(error)
        if problems:
            raise TriageError(
                f"The alerts for {some(list(problems))} were not taken. {next(iter(problems.values()))} "
                "Send the notification again; what was taken will not be repeated."
            )
        return Taken(sessions, ignored)

    def _host_of(self, alert: Alert) -> str:
        for name in alert.host_names():
            host = self.hosts.get(name) or self.app.wiring.inventory.find(name)
            if host and not host.obstacle and host.capability is not Capability.ADVISE_ONLY:
                return host.target.name
        return ""


def _about_truncation(truncated: int) -> Iterator[Notice]:
    if truncated > 0:
        yield Notice(
            text=f"Alertmanager truncated its notification, and left out {plural(truncated, 'alert')}. "
            "Set max_alerts to 0 in its receiver, so that Triage gets them all."
        )


class _HostIntake:
    def __init__(self, intake: Intake, host: Host, by: str, notes: Sequence[Notice]) -> None:
        self._app, self._on_taken = intake.app, intake.on_taken
        self._host, self._name, self._by, self._notes = host, host.target.name, by, notes
        self._now = datetime.now(UTC)

    def take(self, alerts: Sequence[Alert]) -> str:
        """The session that took the new alerts, else the one that took the last repeat. Empty if none is firing."""
        with self._app.journal.lease(f"alerts-{hashlib.sha256(self._name.encode()).hexdigest()}", _PATIENCE):
            self._now = datetime.now(UTC)
            firing = {self._key(alert): alert for alert in alerts if alert.status == "firing"}
            homes = self._homes(AlertFired, firing)
            if new := [self._fired(key, alert) for key, alert in firing.items() if key not in homes]:
                session = self._join(new) or self._start(new)
                self._on_taken(session)
                session_id = session.id
            else:
                session_id = homes[next(reversed(firing))] if firing else ""
            self._note_resolved({self._key(alert): alert for alert in alerts if alert.status == "resolved"})
        return session_id

    def _key(self, alert: Alert) -> str:
        """Its series, and then its start. One that gives no start is the series' last firing, while that lasts."""
        series = alert.series(self._name)
        if start := alert.start:
            return _key_of(series, start)
        earliest = _key_of(series, self._now - _WITHOUT_A_START if alert.status == "firing" else _YEAR_ONE)
        span = {"first": AlertFired.once_for(earliest), "last": AlertFired.once_for(series + "9" * 18)}
        last = Query("SELECT once FROM events WHERE once BETWEEN :first AND :last ORDER BY once DESC LIMIT 1", span)
        for (once,) in self._app.journal.rows(last):
            key: str = once.partition(":")[2]
            if alert.status == "resolved" or not self._homes(AlertResolved, [key]):
                return key
        return _key_of(series, self._now)

    def _homes(self, kind: type[AlertFired | AlertResolved], keys: Collection[str]) -> dict[str, str]:
        """For each key that an event of this kind bears, its session."""
        names = [kind.once_for(key) for key in keys]
        homes: dict[str, str] = {}
        for start in range(0, len(names), _AT_ONCE):
            some_names = {"names": names[start : start + _AT_ONCE]}
            rows = self._app.journal.rows(
                Query("SELECT once, session_id FROM events WHERE once IN (:names)", some_names)
            )
            homes |= {once.partition(":")[2]: session_id for once, session_id in rows}
        return homes

    def _fired(self, key: str, alert: Alert) -> AlertFired:
        redactor = self._app.wiring.redactor
        return AlertFired(key=key, name=alert.name(redactor), text=alert.text(redactor), by=self._by)

    def _join(self, new: Sequence[AlertFired]) -> Session | None:
        """One session for a host proposes each fix once, where two would both propose it."""
        candidates = self._app.records.summaries(host=self._name, statuses=OPEN, waiting_first=True)
        for summary in candidates:
            is_ours = summary.target == self._name and summary.driver == "service"
            if is_ours and not (summary.dry_run or summary.only_read):
                with suppress(*_DAMAGED):
                    session = Session(self._app.journal, summary.session_id)
                    # Should it end at this very moment, the look takes it up again.
                    session.record(*_screened(new, "", joined=True), *self._notes)
                    return session
        return None

    def _start(self, new: Sequence[AlertFired]) -> Session:
        symptom = symptom_of(new)
        pause = 0 if screen(symptom) else self._pause()
        return self._app.start_on(
            self._host,
            f"An alert, sent with the token {self._by}.",
            capability=Capability.EXECUTE_RW,
            brain=None,
            symptom=symptom,
            driver="service",
            operator=self._by,
            followed_by=[*_screened(new, symptom, held_for=pause), *self._notes],
        )

    def _pause(self) -> float:
        """Where sessions end at once, a storm would otherwise start one for every alert."""
        recent = self._app.records.summaries(host=self._name, since=self._now - STORM_WINDOW, limit=20)
        ends = [summary.ended_at for summary in recent if summary.ended_at and summary.started_by == self._by]
        return max(0, (max(ends) + pause_after(len(ends)) - self._now).total_seconds()) if ends else 0

    def _note_resolved(self, resolved: dict[str, Alert]) -> None:
        noted = self._homes(AlertResolved, resolved)
        by_session: defaultdict[str, list[str]] = defaultdict(list)
        for key, session_id in self._homes(AlertFired, resolved.keys() - noted.keys()).items():
            by_session[session_id].append(key)
        for session_id, keys in by_session.items():
            try:
                Session(self._app.journal, session_id).record(*(AlertResolved(key=key, by=self._by) for key in keys))
            except _DAMAGED as error:  # no retry could mend that
                log.warning("That alerts have resolved cannot be noted. %s", one_line(str(error)))


def _key_of(series: str, start: datetime) -> str:
    """Only letters and digits, of a fixed length, so that every collation sorts a series by time."""
    return f"{series}{(start - _YEAR_ONE) // timedelta(microseconds=1):018d}"


def _screened(alerts: Sequence[AlertFired], heard_anyway: str, **fields: object) -> Iterator[Event]:
    """With those fields set. Each danger is marked on the first alert to mention it, so a storm asks only once."""
    seen = {(mention.danger.code, mention.certain) for mention in screen(heard_anyway)}
    for alert in alerts:
        mentions = {(mention.danger.code, mention.certain) for mention in screen(alert.text)} - seen
        seen |= mentions
        danger = "reported" if any(certain for _, certain in mentions) else "mentioned" if mentions else ""
        yield alert.model_copy(update={**fields, "danger": danger})

"""Journals each alert once, in the session that is to look into it. The journal's unique names tell a repeat."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from triage.app.alert import Alert, dangers_in
from triage.app.alert_look import symptom_of
from triage.app.inventory import Host
from triage.app.operations import App
from triage.app.records import OPEN, Filter, Summary
from triage.core.alerts import STORM_WINDOW, pause_after
from triage.core.errors import Archived, Held, TriageError, UsageError
from triage.core.events import AlertFired, AlertResolved, Event, Notice
from triage.core.journal import chain
from triage.core.journal.database import Query
from triage.core.models import Capability
from triage.core.session import Session
from triage.core.text import one_line, plural, some

log = logging.getLogger("triage")
_PATIENCE = 20  # seconds, for another request that has alerts for the same host
_LOCK_PATIENCE = 10  # seconds; the journal's own is longer than a sender's
_HOSTS_AT_ONCE = 50
_WITHOUT_A_START = timedelta(days=1)  # for how long such an alert is taken for a repeat, unless it resolves
_AT_ONCE = 500  # names in one query
_YEAR_ONE = datetime.min.replace(tzinfo=UTC)
_AGAIN = "Send the notification again; what was taken will not be repeated."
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
        hosts = [_HostIntake(self, self.hosts[name], by, by_host[name], notes) for name in sorted(by_host)]
        for start in range(0, len(hosts), _HOSTS_AT_ONCE):
            self._take_together(hosts[start : start + _HOSTS_AT_ONCE])
        if failed := [host for host in hosts if host.problem]:
            names = some([host.name for host in failed])
            raise TriageError(f"The alerts for {names} were not taken. {failed[0].problem} {_AGAIN}")
        return Taken({host.name: host.session_id for host in hosts if host.session_id}, ignored)

    def _take_together(self, hosts: Sequence["_HostIntake"]) -> None:
        """Every request takes the leases in the order of the hosts' names, so no two wait for each other."""
        with ExitStack() as leases:
            try:
                for host in hosts:
                    leases.enter_context(self.app.journal.lease(host.lease_name, _PATIENCE))
            except Held as error:
                raise TriageError(f"Another request has alerts for the same hosts in hand. {_AGAIN}") from error
            for host in hosts:
                host.sort_out()
            if with_news := [host for host in hosts if host.new]:
                self._take_new(with_news)
            for host in hosts:
                host.note_resolved()

    def _take_new(self, hosts: Sequence["_HostIntake"]) -> None:
        self.app.journal.require_unlocked(_LOCK_PATIENCE)
        summaries_for_each, since = self.app.records.summaries_for_each, datetime.now(UTC) - STORM_WINDOW
        live = summaries_for_each(Filter(host=host.name, statuses=OPEN, waiting_first=True) for host in hosts)
        recent = summaries_for_each(Filter(host=host.name, since=since, limit=20) for host in hosts)
        for host, its_live, its_recent in zip(hosts, live, recent, strict=True):
            host.take_new(its_live, its_recent)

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
    """One notification's alerts for one host."""

    def __init__(self, intake: Intake, host: Host, by: str, alerts: Sequence[Alert], notes: Sequence[Notice]) -> None:
        self._app, self._on_taken = intake.app, intake.on_taken
        self._host, self._by, self._alerts, self._notes = host, by, alerts, notes
        self.name = host.target.name
        self.lease_name = f"alerts-{hashlib.sha256(self.name.encode()).hexdigest()}"
        self.new: list[AlertFired] = []
        self.session_id = ""  # that took the new alerts, else the last repeat
        self.problem = ""

    def sort_out(self) -> None:
        """Tells the new alerts from the repeats."""
        redactor, firing = self._app.wiring.redactor, self._by_key("firing")
        homes = self._homes(AlertFired, firing)
        for key, alert in firing.items():
            if key in homes:
                self.session_id = homes[key]
            else:
                self.new.append(AlertFired(key=key, name=alert.name(redactor), text=alert.text(redactor), by=self._by))

    def take_new(self, live: Sequence[Summary], recent: Sequence[Summary]) -> None:
        try:
            session = self._join(live) or self._start(recent)
        except (UsageError, *_DAMAGED) as error:  # it would recur at every try, and must not hold up the other hosts
            self.problem = str(error)
        else:
            self.session_id = session.id
            self._on_taken(session)

    def note_resolved(self) -> None:
        resolved = self._by_key("resolved")
        noted = self._homes(AlertResolved, resolved)
        by_session: defaultdict[str, list[str]] = defaultdict(list)
        for key, session_id in self._homes(AlertFired, resolved.keys() - noted.keys()).items():
            by_session[session_id].append(key)
        for session_id, keys in by_session.items():
            self._app.journal.require_unlocked(_LOCK_PATIENCE)
            try:
                Session(self._app.journal, session_id).record(*(AlertResolved(key=key, by=self._by) for key in keys))
            except _DAMAGED as error:  # no retry could mend that
                log.warning("That alerts have resolved cannot be noted. %s", one_line(str(error)))

    def _by_key(self, status: str) -> dict[str, Alert]:
        return {self._key(alert): alert for alert in self._alerts if alert.status == status}

    def _key(self, alert: Alert) -> str:
        """Its series, and then its start. One that gives no start is the series' last firing, while that lasts."""
        series, now = alert.series(self.name), datetime.now(UTC)
        if start := alert.start:
            return _key_of(series, start)
        earliest = _key_of(series, now - _WITHOUT_A_START if alert.status == "firing" else _YEAR_ONE)
        span = {"first": AlertFired.once_for(earliest), "last": AlertFired.once_for(series + "9" * 18)}
        last = Query("SELECT once FROM events WHERE once BETWEEN :first AND :last ORDER BY once DESC LIMIT 1", span)
        for (once,) in self._app.journal.rows(last):
            key: str = once.partition(":")[2]
            if alert.status == "resolved" or not self._homes(AlertResolved, [key]):
                return key
        return _key_of(series, now)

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

    def _join(self, live: Sequence[Summary]) -> Session | None:
        """One session for a host proposes each fix once, where two would both propose it."""
        for summary in live:
            is_ours = summary.target == self.name and summary.driver == "service"
            proposes_no_fix = summary.dry_run or summary.only_read or summary.own_change
            if is_ours and not proposes_no_fix:
                with suppress(*_DAMAGED):
                    session = Session(self._app.journal, summary.session_id)
                    # Should it end at this very moment, the look takes it up again.
                    session.record(*_screened(self.new, frozenset(), joined=True), *self._notes)
                    return session
        return None

    def _start(self, recent: Sequence[Summary]) -> Session:
        symptom = symptom_of(self.new)
        dangers = dangers_in(symptom)
        return self._app.start_on(
            self._host,
            f"An alert, sent with the token {self._by}.",
            capability=Capability.EXECUTE_RW,
            brain=None,
            symptom=symptom,
            driver="service",
            operator=self._by,
            followed_by=[*_screened(self.new, dangers, held_for=0 if dangers else self._pause(recent)), *self._notes],
        )

    def _pause(self, recent: Sequence[Summary]) -> float:
        """Where sessions end at once, a storm would otherwise start one for every alert."""
        ends = [summary.ended_at for summary in recent if summary.ended_at and summary.started_by == self._by]
        if not ends:
            return 0
        return max(0, (max(ends) + pause_after(len(ends)) - datetime.now(UTC)).total_seconds())


def _key_of(series: str, start: datetime) -> str:
    """Only letters and digits, of a fixed length, so that every collation sorts a series by time."""
    return f"{series}{(start - _YEAR_ONE) // timedelta(microseconds=1):018d}"


def _screened(alerts: Sequence[AlertFired], heard: frozenset[tuple[str, bool]], **fields: object) -> Iterator[Event]:
    """With those fields set. Each danger is marked on the first alert to mention it, so a storm asks only once."""
    for alert in alerts:
        unheard = dangers_in(alert.text) - heard
        heard |= unheard
        danger = ""
        if unheard:
            danger = "reported" if any(is_certain for _, is_certain in unheard) else "mentioned"
        yield alert.model_copy(update={**fields, "danger": danger})

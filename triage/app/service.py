"""What a team can do through the service, with the checks that callers who are not at a terminal need."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from triage.app.alert_backlog import Backlog
from triage.app.alert_intake import Intake
from triage.app.hosts import Hosts
from triage.app.inventory import Host
from triage.app.notifier import Notifier
from triage.app.operations import App
from triage.app.runner import Runner
from triage.app.safety import safety_advice
from triage.core.errors import Busy, Conflict, NotFound, UsageError
from triage.core.events import ApprovalWithdrawn, Notice, RemediationDecided
from triage.core.models import Capability, MockTarget, RelayTarget
from triage.core.session import Session
from triage.core.state import Progress
from triage.core.text import one_line
from triage.core.tokens import Tokens
from triage.remediation.queue import LONGEST_WAIT

if TYPE_CHECKING:
    from triage.app.job_queue import JobQueue

log = logging.getLogger("triage")
_POLL_SECONDS = 0.04
_REVIEW_SECONDS = 10
_DECISIONS = (RemediationDecided.kind, ApprovalWithdrawn.kind)
_MOCK = Host(MockTarget(), Capability.EXECUTE_RW)


def _runner_for(app: App) -> "Runner | JobQueue":
    if not app.settings.database_url:
        return Runner(app)
    from triage.app.job_queue import JobQueue

    return JobQueue(app)


class Service:
    def __init__(self, app: App, on_news: Callable[[set[str]], None]) -> None:
        """`on_news` hears, in another thread, which sessions have new events from any process."""
        self.app, self.tokens = app, Tokens(app.journal)
        self.inventory = app.wiring.inventory
        self.hosts = {"mock": _MOCK, "relay": Host(RelayTarget(), Capability.ADVISE_ONLY)} | self.inventory.hosts
        self.fleet = Hosts(app.records, self.inventory, self.hosts)
        for warning in self.inventory.warnings_for(self.hosts.values(), with_obstacles=True):
            log.warning("Warning: %s", one_line(warning))
        _ = app.wiring.catalog  # a faulty overlay should stop the start, and not each session
        self._notifier = Notifier(app)
        self._runner, self._on_news = _runner_for(app), on_news
        self._backlog = Backlog(app, self._runner)
        self.alerts = Intake(app, self.hosts, self._backlog.add)
        self._starting, self._closed = threading.Lock(), threading.Event()
        self._watcher = threading.Thread(target=self._watch, args=(app.journal.position(),), daemon=True)
        self._watcher.start()

    def close(self) -> None:
        self._closed.set()
        self._watcher.join()
        self._backlog.close()
        self._runner.close()

    def session(self, session_id: str) -> Session:
        self.require(session_id)
        return Session(self.app.journal, session_id)

    def require(self, session_id: str) -> int:
        """Returns how many events the session has."""
        if session_id.isascii() and session_id.isalnum():
            if length := self.app.journal.length(session_id):
                return length
            self.app.journal.refuse_if_archived(session_id)
        raise NotFound("There is no such session. GET /sessions lists them.")

    def remediation(self, session: Session, remediation_id: str) -> Progress:
        if remediation_id not in session.state.remediations:
            raise NotFound("The session has no such remediation. GET its /remediations to list them.")
        return session.state.remediations[remediation_id]

    def start(
        self,
        by: str,
        target: str,
        authorization: str,
        *,
        capability: Capability | None = None,
        dry_run: bool = False,
        symptom: str = "",
        brain: str | None = None,
    ) -> Session:
        host = self.hosts.get(target) or next(
            (it for name, it in self.hosts.items() if name.lower() == target.lower()), None
        )
        if host is None:
            raise UsageError(
                "The target must be `mock`, `relay`, or the name of a host in the inventory. GET /targets lists them."
            )
        with self._starting:
            if self._runner.load >= self.app.settings.max_running:
                raise Busy(f"{self._runner.load} sessions are running, which is the limit. Try again shortly.")
            session = self.app.start_on(
                host,
                authorization,
                capability=capability,
                dry_run=dry_run,
                symptom=symptom,
                brain=brain,
                driver="service",
                operator=by,
            )
            self._runner.schedule(session.id, session.state.created)
        return session

    def say(self, by: str, session: Session, text: str, photo: bytes | None) -> None:
        message, advice = self.app.typed(text), " ".join(safety_advice(text))
        if advice and session.state.created.driver != "service":
            self.app.remark(session, message, by)
            raise Conflict(f"{advice} No change will run. The session goes on with `triage resume {session.id}`.")
        self._require_ours(session, f"triage resume {session.id} --message TEXT")
        if session.state.status == "running":
            self.app.remark(session, message, by)
            advice = advice or "Send it again once the session waits or ends."
            raise Conflict(f"The session is at work, so that was only screened for danger. {advice}")
        if session.state.testimony.is_asking_of_danger and photo is None:
            self.app.interject(session, message, by)  # the sweep may be going on meanwhile
        else:
            with self.app.drive(session, patience=2) as driver:
                driver.reopen(message, by, photo)
        self._runner.schedule(session.id, session.state.created)

    def propose_undo(self, by: str, session: Session, progress: Progress) -> Progress:
        self._require_ours(session, f"triage rollback {progress.remediation.id}")
        with self.app.drive(session, patience=2) as driver:
            undo = driver.propose_undo(progress.remediation.id, by)
        session.record(Notice(text=f"{by} asked to undo {progress.remediation.id}."))
        self._notifier.tell(self.app.report(session))
        return undo

    def _require_ours(self, session: Session, command: str) -> None:
        if session.state.created.driver != "service":
            raise Conflict(f"This session was not started through the service. Where it was, run `{command}`.")

    def _watch(self, position: int) -> None:
        """Sees decisions, whichever process recorded them, and picks up what a restart or a dead process left."""
        next_review = 0.0
        while not self._closed.wait(_POLL_SECONDS):
            try:
                position, news = self.app.journal.news(position)
                self._on_news({session_id for session_id, _ in news})
                decided = {session_id for session_id, kind in news if kind in _DECISIONS}
                if time.monotonic() > next_review:
                    next_review = time.monotonic() + _REVIEW_SECONDS
                    decided |= self._neglected()
                for session_id in decided:
                    if (created := self.app.records.creation(session_id)).driver == "service":
                        self._runner.schedule(session_id, created)
            except Exception:
                log.exception("The journal could not be watched.")
                self._closed.wait(1)

    def _neglected(self) -> set[str]:
        stale = datetime.now(UTC) - LONGEST_WAIT
        return {
            it.session_id
            for it in self.app.records.summaries(statuses=("running", "awaiting_approval"))
            if it.driver == "service" and (it.status == "running" or (it.waiting_since and it.waiting_since < stale))
            if not it.look_due  # the alerts' backlog has it in hand
        }

"""The way to the model: its client, what it may cost, and the notice before any output leaves this machine."""

import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from triage.agent.prompt import system_prompt
from triage.agent.providers import PROVIDERS, Connection
from triage.app.photos import Photos
from triage.app.runbooks import runbooks_in
from triage.app.settings import Settings
from triage.app.spend_limits import SpendLimits
from triage.core.errors import BrainError, UsageError
from triage.core.events import Event, Notice, TurnTaken
from triage.core.redaction import Redactor
from triage.core.session import Session
from triage.core.state import State
from triage.core.values import value_class
from triage.remediation.workbench import Workbench

if TYPE_CHECKING:
    from triage.agent.claude_brain import ClaudeBrain


class ModelAccess:
    """It loads the SDK only when a client is needed."""

    def __init__(
        self,
        settings: Settings,
        redactor: Redactor,
        photos: Photos,
        busy: Callable[[str], None],
        stopping: threading.Event,
    ) -> None:
        self.provider = PROVIDERS[settings.provider]
        self.spend_limits = SpendLimits(settings)
        self._settings, self._redactor, self._photos = settings, redactor, photos
        self._busy, self._stopping = busy, stopping
        self._notified: set[str] = set()  # the sessions that this process has told where their output goes

    @cached_property
    def connection(self) -> Connection:
        """Raises NotSetUp if the provider lacks something. It sends the model nothing."""
        provider = self.provider
        try:
            connection = provider.connect()
        except UsageError as error:
            raise type(error)(self._redactor.redact(str(error))) from error
        except Exception as error:  # the SDK and its libraries have errors of their own for a bad address or proxy
            why = self._redactor.redact(str(error)).rstrip(".")
            raise BrainError(
                f"The client for {provider.title} cannot be set up: {why}. {provider.to_reach_it}"
            ) from error
        for secret in (*connection.secrets, connection.client.base_url.password):
            self._redactor.learn(secret)
        return connection

    @cached_property
    def claude(self) -> "ClaudeBrain":
        connection, settings = self.connection, self._settings
        from triage.agent.claude_brain import ClaudeBrain, ModelChoice
        from triage.agent.messages_api import MessagesApi

        return ClaudeBrain(
            MessagesApi(self.provider, connection, self._redactor),
            ModelChoice(settings.model, settings.effort, settings.max_tokens, settings.context_tokens),
            self._redactor,
            self._busy,
            self._photos.get,
            self.spend_limits.paying,
            self._stopping,
        )

    @property
    def destination(self) -> str:
        """Where output goes, in words."""
        return f"{self.claude.api.destination} ({self._settings.model})"

    @cached_property
    def runbooks(self) -> dict[str, str]:
        folder = self._settings.runbooks
        return {name: self._redactor.redact(text) for name, text in runbooks_in(folder).items()} if folder else {}

    def take_turn_aside(self, session: Session, branch: Sequence[Event]) -> TurnTaken:
        return self.ready_for(session, None).take_turn_aside(session, branch)

    def ready_for(self, session: Session, bench: Workbench | None) -> "ClaudeBrain":
        """Says that output is about to leave this machine before any does. Only a first turn needs the bench."""
        from triage.agent.briefing import briefing_for

        self._refuse_unchosen_provider(session.state)
        try:
            brain = self.claude
        except UsageError as error:  # the session was started with other settings
            raise BrainError(str(error)) from error
        self.spend_limits.check(session)
        if session.state.briefing is None and bench:
            session.record(briefing_for(bench, system_prompt(bench.platform, self.runbooks)))
        if session.id not in self._notified:
            self._notified.add(session.id)
            session.record(Notice(text=f"Redacted output from the target will now be sent to {self.destination}."))
        self._busy(f"Waiting for {self.provider.speaker}")
        return brain

    def _refuse_unchosen_provider(self, state: State) -> None:
        """A variable that a new shell lacks must not send the whole history somewhere else."""
        settings = self._settings
        before = state.tokens[-1].provider if state.tokens else state.created.provider or settings.provider
        if before != settings.provider and "provider" not in settings.model_fields_set:
            raise BrainError(
                f"This session has used the provider `{before}`, and none is set now. Set TRIAGE_PROVIDER={before}, "
                "or name another to send the conversation there."
            )


@value_class
class ClaudeWhenNeeded:
    """A brain that sets nothing up until it is asked for a turn."""

    access: ModelAccess
    bench: Workbench

    def take_turn(self, session: Session) -> TurnTaken:
        return self.access.ready_for(session, self.bench).take_turn(session)

"""Fits the conversation into the model's context window, by the tokens that the server has counted."""

import json
from collections.abc import Sequence

from triage.agent import transcript
from triage.core.errors import ContextFull
from triage.core.events import Event, HistoryTrimmed, TurnTaken, Usage
from triage.core.state import State

_RESULTS, _THINKING = HistoryTrimmed(what="results"), HistoryTrimmed(what="thinking")
_GUESSED_DENSITY = 0.25  # tokens a character, until the server has counted some
_MARGIN = 1.05  # what is new may be denser than what was counted
_LEAST_REPLY = 1024
_ROOM_TO_WORK = 16_000
_SMALLEST_WINDOW = 2000  # a lower count comes from a server that does not count properly
_MOST_HALVINGS = 7


class TooLong(ContextFull):
    """The server found no room for the request, or for its reply. It may have said how many tokens they are."""

    def __init__(self, why: str, *, prompt: int | None = None, window: int | None = None) -> None:
        super().__init__(why)
        self.prompt, self.window = prompt, window


class Window:
    """The server's last count is carried over to what has been added or cut since, in proportion to its length."""

    def __init__(
        self, state: State, size: int | None, *, binds_thinking: bool, to_enlarge: str, branch: Sequence[Event] = ()
    ) -> None:
        """`branch` follows the conversation, for this request only."""
        self._state, self.size, self._binds_thinking = state, size, binds_thinking
        self._to_enlarge, self._branch = to_enlarge, branch
        self._density = _GUESSED_DENSITY
        turns = [index for index, event in enumerate(self.conversation) if isinstance(event, TurnTaken)]
        if turns and state.tokens and (usage := state.tokens[-1].usage).prompt_tokens:
            counted = self.conversation[: turns[-1] + 1]
            self._density = (usage.prompt_tokens + usage.output_tokens) / self._length(counted)

    @property
    def conversation(self) -> list[Event]:
        return [*self._state.conversation, *self._branch]

    def tokens(self, trims: Sequence[HistoryTrimmed] = ()) -> int:
        return round(self._density * self._length([*self._state.conversation, *trims, *self._branch]))

    def learn(self, refusal: TooLong) -> None:
        if refusal.window:
            self.size = min(refusal.window, self.size or refusal.window)
        if refusal.prompt:
            self._density = refusal.prompt / self._length(self.conversation)

    def trims_to_fit(self, output_cap: int) -> list[HistoryTrimmed]:
        """Usually none. If no trim would be enough it raises, and so leaves all for a resume with a larger window."""
        if self.size is None:
            return []
        reply = max(_LEAST_REPLY, min(output_cap, self.size // 8))
        trims = self.trims_down_to(int((self.size - reply) / _MARGIN))
        if self.tokens(trims) + _LEAST_REPLY > self.size:
            raise self.too_small(f"the window holds {self.size:,} tokens", trims)
        return trims

    def trims_down_to(self, goal: int) -> list[HistoryTrimmed]:
        """The fewest that reach the goal, or that come nearest to it."""
        best: list[HistoryTrimmed] = []
        least = self.tokens()
        if least <= goal:
            return best
        tried: list[HistoryTrimmed] = []
        voids_thinking = self._binds_thinking and self.tokens([_RESULTS]) < least
        first = [_RESULTS, _THINKING] if voids_thinking else [_RESULTS]
        for step in (first, *[[_RESULTS]] * _MOST_HALVINGS, [_THINKING]):
            tried = [*tried, *step]
            if (tokens := self.tokens(tried)) < least:
                best, least = tried, tokens
            if least <= goal:
                break
        return best

    def room_for_reply(self, output_cap: int) -> int:
        """Some servers refuse a cap that reaches past the window."""
        if self.size is None:
            return output_cap
        return min(output_cap, max(_LEAST_REPLY, self.size - int(self.tokens() * _MARGIN)))

    def check_nothing_was_dropped(self, usage: Usage) -> None:
        """Ollama cuts a prompt short without a word. The first one is mostly prose, so a guess at its size holds."""
        is_first = not any(isinstance(event, TurnTaken) for event in self._state.conversation)
        if is_first and _SMALLEST_WINDOW <= usage.prompt_tokens < 0.65 * self.tokens():
            raise self.too_small(f"the server read only {usage.prompt_tokens:,} tokens of it")

    def too_small(self, why: str, trims: Sequence[HistoryTrimmed] = ()) -> ContextFull:
        tokens = self.tokens(trims)
        needed = round(tokens + _ROOM_TO_WORK, -3)
        return ContextFull(
            f"{why}. At its shortest it takes about {tokens:,}, so it needs a window of "
            f"{needed:,} tokens or more. {self._to_enlarge}, and check TRIAGE_CONTEXT_TOKENS"
        )

    def _length(self, conversation: Sequence[Event]) -> int:
        briefing = self._state.briefing
        assert briefing
        messages = transcript.messages(briefing.opening, conversation)
        return len(json.dumps([briefing.system, briefing.tools, messages], ensure_ascii=False))

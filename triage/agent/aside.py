"""Answers a person's question while a change waits for their decision.

The model answers on a branch of the conversation, in which the open calls have stand-in results and it can only read.
So the proposal's own call stays open for its real result, and no second change can come to wait.
"""

from collections.abc import Callable, Sequence
from typing import Any

from triage.agent.results import describe_fate
from triage.agent.tools import Tools
from triage.core.errors import BrainError, TargetError
from triage.core.events import CallAnswered, Event, MessageReceived, TurnTaken
from triage.core.state import State
from triage.remediation.workbench import Workbench

_MOST_TURNS = 6
_MOST_CALLS = 8  # of one turn
_READING = ("run_read_command", "read_view")
_ONLY_READS = f"Until you have answered, only {' and '.join(_READING)} work, {_MOST_CALLS} calls a turn."
_BRIEF = f"Answer the operator's message now, in plain text. Your answer decides nothing. {_ONLY_READS}"


def answer(state: State, take_turn: Callable[[Sequence[Event]], TurnTaken], connect: Callable[[], Workbench]) -> str:
    """`take_turn` is given the events that follow the conversation on this branch."""
    branch = _opening(state)
    for _ in range(_MOST_TURNS):
        turn = take_turn(branch)
        if not (turn.calls or turn.paused):
            if not turn.text:
                raise BrainError("Its reply was empty.")
            return turn.text
        branch += [turn, *(_result(call, number, connect) for number, call in enumerate(turn.calls))]
    raise BrainError(f"It was still looking after {_MOST_TURNS} turns.")


def _opening(state: State) -> list[Event]:
    waiting, events = state.unsettled, list[Event]()
    for call in state.open_calls:
        text = "It has not run yet. It comes after the change that waits."
        if state.proposed_by_open_call and call is state.open_calls[0]:
            text = describe_fate(state.proposed_by_open_call, state)
        events.append(CallAnswered(call_id=call["id"], text=text))
    if waiting and waiting is not state.proposed_by_open_call:  # an undo, which the model has not seen
        steps = "\n".join(step.model_dump_json() for step in waiting.remediation.steps)
        events.append(MessageReceived(text=f"This waits for a decision: {waiting.remediation.title}\n{steps}"))
    return [*events, MessageReceived(text=_BRIEF)]


def _result(call: dict[str, Any], number: int, connect: Callable[[], Workbench]) -> CallAnswered:
    text, is_error = f"Refused. {_ONLY_READS} Say in your answer what you would do instead.", True
    if call["name"] in _READING and number < _MOST_CALLS:
        try:
            text, is_error = Tools(connect()).answer_now(call["name"], call["input"])
        except TargetError:
            text = "The machine cannot be reached now. Answer from what you know."
    return CallAnswered(call_id=call["id"], text=text, is_error=is_error)

"""The conversation as the Messages API wants it, derived from the journal. It only ever grows at its end."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from typing import Any

from triage.core.events import CallAnswered, Event, HistoryTrimmed, MessageReceived, PhotoShared, Replied, TurnTaken

Block = dict[str, Any]
Message = dict[str, Any]

_THINKING = ("thinking", "redacted_thinking")
_KEPT_OF_OLD_RESULTS = 400
_CACHE_LOOKS_BACK = 20  # blocks
CACHE_MARK = {"type": "ephemeral"}


def messages(
    opening: str, conversation: Sequence[Event], photo: Callable[[str], bytes | None] = lambda name: None
) -> list[Message]:
    history: list[Message] = [{"role": "user", "content": [{"type": "text", "text": opening}]}]
    trimmed_at = 0  # how many messages there were
    for event in conversation:
        match event:
            case TurnTaken() if any(block["type"] not in _THINKING for block in event.content):
                _add(history, "assistant", event.content)
            case CallAnswered():
                result = {"type": "tool_result", "tool_use_id": event.call_id, "content": event.text}
                _add(history, "user", [{**result, "is_error": True} if event.is_error else result])
            case MessageReceived():
                _add(history, "user", [{"type": "text", "text": event.text}])
            case Replied(failed=False):
                _add(history, "user", [{"type": "text", "text": f"[You answered that at the time: {event.text}]"}])
            case PhotoShared():
                _add(history, "user", [_image(photo(event.sha256))])
            case HistoryTrimmed(what="thinking"):
                for message in history:
                    message["content"] = [block for block in message["content"] if block["type"] not in _THINKING]
            case HistoryTrimmed() if trimmed_at == len(history):  # the older results were not enough
                history[-1]["content"] = _with_longest_halved(history[-1]["content"])
            case HistoryTrimmed():
                trimmed_at = len(history)
                for message in history[:-1]:
                    message["content"] = list(map(_shortened, message["content"]))
    return history


def _image(jpeg: bytes | None) -> Block:
    if jpeg is None:
        return {"type": "text", "text": "[A photo, which is no longer kept.]"}
    return {"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": b64encode(jpeg).decode()}}


def _add(history: list[Message], role: str, blocks: list[Block]) -> None:
    if history[-1]["role"] != role:
        history.append({"role": role, "content": []})
    content = [*history[-1]["content"], *blocks]
    history[-1]["content"] = sorted(content, key=lambda block: block["type"] != "tool_result")


def _shortened(block: Block) -> Block:
    if block["type"] != "tool_result" or len(block["content"]) <= _KEPT_OF_OLD_RESULTS + 100:
        return block
    note = "\n[The rest was dropped to save room. Run it again if you need it.]"
    return {**block, "content": block["content"][:_KEPT_OF_OLD_RESULTS] + note}


def _with_longest_halved(blocks: list[Block]) -> list[Block]:
    longest = max((len(block["content"]) for block in blocks if block["type"] == "tool_result"), default=0)
    kept = max(longest // 4, _KEPT_OF_OLD_RESULTS)  # of each end
    note = "\n[The middle was dropped, since it does not fit your context window. Ask for less at a time.]\n"
    return [
        {**block, "content": block["content"][:kept] + note + block["content"][-kept:]}
        if block["type"] == "tool_result" and len(block["content"]) > 2 * kept + len(note)
        else block
        for block in blocks
    ]


def with_cache_foothold(history: list[Message]) -> list[Message]:
    """After a turn with many calls, the cache would not find the previous request unless its end is marked."""
    if len(history) >= 3 and sum(len(message["content"]) for message in history[-2:]) >= _CACHE_LOOKS_BACK - 2:
        return [*history[:-3], with_cache_mark(history[-3]), *history[-2:]]
    return history


def with_cache_mark(message: Message) -> Message:
    *earlier, last = message["content"]
    if last["type"] in _THINKING:
        return message
    return {**message, "content": [*earlier, {**last, "cache_control": CACHE_MARK}]}

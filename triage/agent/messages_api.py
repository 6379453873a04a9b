"""One streamed request to the Messages API, with the SDK's failures translated at the edge."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import anthropic

from triage.core.errors import BrainError, ContextFull
from triage.core.events import Usage

_PASSING = {408, 409, 429}
_PASSING_IN_MID_STREAM = {"overloaded_error", "api_error", "rate_limit_error", "timeout_error"}
_NEXT_STEP = {
    400: "Check TRIAGE_MODEL, TRIAGE_EFFORT and TRIAGE_MAX_TOKENS, and your spend limit.",
    401: "The API key was not accepted. Check ANTHROPIC_API_KEY, or run `ant auth login`.",
    402: "Check the account's billing.",
    403: "This key may not use that model. Check the key's permissions, or TRIAGE_MODEL.",
    404: "Check TRIAGE_MODEL and ANTHROPIC_BASE_URL.",
    429: "The spend limit is reached. Raise it, or set TRIAGE_BRAIN=rules.",
}


class TryAgain(BrainError):
    def __init__(self, why: str, after: float | None = None) -> None:
        super().__init__(why)
        self.after = after


class StaleThinking(BrainError):
    """The API no longer accepts the thinking blocks in the history."""


@dataclass(frozen=True)
class Reply:
    content: list[dict[str, Any]]
    stop_reason: str | None
    refusal_category: str | None
    usage: Usage


class MessagesApi:
    def __init__(self) -> None:
        # The SDK's own retries are silent, and would wait as long as the server says.
        try:
            self._client = anthropic.Anthropic(max_retries=0, open_telemetry=False)
        except Exception as error:  # its HTTP library has errors of its own for a bad address or proxy
            raise BrainError(
                f"The Anthropic client cannot be set up: {error}. Check ANTHROPIC_BASE_URL and any proxy variables."
            ) from error

    @property
    def secrets(self) -> list[str | None]:
        return [self._client.api_key, self._client.auth_token]

    def send(self, request: dict[str, Any], on_progress: Callable[[str], None]) -> Reply:
        try:
            with self._client.messages.stream(**request) as stream:
                finished = False
                for event in stream:
                    if event.type == "content_block_start":
                        on_progress(
                            "Claude is thinking" if "thinking" in event.content_block.type else "Claude is writing"
                        )
                    finished = event.type == "message_stop"
                message = stream.get_final_message()
        except anthropic.APIStatusError as error:
            raise _translated(error) from error
        except anthropic.APIConnectionError as error:
            raise TryAgain(f"the connection to {self._client.base_url.host} failed") from error
        except (anthropic.CredentialsError, TypeError, UnicodeEncodeError) as error:
            raise BrainError(
                "The Anthropic credentials are missing or malformed. Check ANTHROPIC_API_KEY, or run `ant auth login`."
            ) from error
        except (anthropic.AnthropicError, AssertionError, ValueError, LookupError, RuntimeError) as error:
            raise TryAgain("the reply was broken") from error
        content = json.dumps([block.to_dict() for block in message.content], ensure_ascii=False)
        return Reply(
            content=json.loads(content.encode(errors="replace")),  # half a surrogate pair could not be stored
            stop_reason=message.stop_reason if finished else None,
            refusal_category=message.stop_details.category if message.stop_details else None,
            usage=_counted(message.usage) if message.usage else Usage(),
        )


def _counted(usage: anthropic.types.Usage) -> Usage:
    """The SDK does not validate a reply, so a count that was left out is None."""
    return Usage(
        input_tokens=usage.input_tokens or 0,
        output_tokens=usage.output_tokens or 0,
        cache_creation_input_tokens=usage.cache_creation_input_tokens or 0,
        cache_read_input_tokens=usage.cache_read_input_tokens or 0,
    )


def _translated(error: anthropic.APIStatusError) -> BrainError:
    status, said = error.status_code, (error.api_message or error.message)[:300].rstrip(".")
    if "bound to a different conversation" in said:
        return StaleThinking(said)
    if status == 413 or "prompt is too long" in said:
        return ContextFull(said)
    passing = status in _PASSING or status >= 500 or (status == 200 and error.type in _PASSING_IN_MID_STREAM)
    headers = error.response.headers
    if passing and error.error_code != "enforced_spend_limit_reached" and headers.get("x-should-retry") != "false":
        return TryAgain(f"the API answered {error.type or status} ({said})", _retry_after(dict(headers)))
    return BrainError(f"The Anthropic API answered {status}: {said}. {_NEXT_STEP.get(status, 'Try again later.')}")


def _retry_after(headers: dict[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 1000), ("retry-after", 1)):
        if (value := headers.get(name, "")).replace(".", "", 1).isdecimal():
            return float(value) / unit
    return None

"""Who serves the Messages API, and how each is reached. Importing the SDK takes seconds, so it waits for a client."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from triage.core.errors import UsageError
from triage.core.extras import require_extra
from triage.core.values import value_class

ProviderName = Literal["anthropic", "bedrock", "vertex", "foundry", "local"]

_ANTHROPIC_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
_BEDROCK_KEYS = ("AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_AWS_API_KEY")
SECRET_VARIABLES = (
    *_ANTHROPIC_KEYS,
    *_BEDROCK_KEYS,
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "ANTHROPIC_FOUNDRY_API_KEY",
)
_LOCAL_SILENCE = 1800  # seconds; without a GPU, reading the prompt can outlast the SDK's five minutes
# The SDK's own retries are silent, and would wait as long as the server says.
_QUIET: dict[str, Any] = {"max_retries": 0, "open_telemetry": False}


class NotSetUp(UsageError):
    """The provider lacks something that it needs, so `--brain auto` takes the rules."""


@value_class
class Connection:
    client: Any  # the SDK's clients share no type that has `messages`
    region: str | None = None
    secrets: tuple[str | None, ...] = ()  # beyond those in variables
    login_errors: tuple[type[Exception], ...] = ()  # what its cloud's library raises when a login has run out


@value_class
class Provider:
    name: ProviderName
    title: str
    connect: Callable[[], Connection]
    to_log_in: str
    to_reach_it: str
    next_steps: Mapping[int, str]  # by HTTP status
    to_enlarge_window: str = "Choose a TRIAGE_MODEL that has one"
    default_model: str = "claude-opus-5"
    model_prefix: str = ""
    places_cache_mark: bool = False  # whether it finds the end of the conversation by itself

    @property
    def is_local(self) -> bool:
        """It serves some other model than Claude, and charges nothing."""
        return self.name == "local"

    @property
    def speaker(self) -> str:
        return "the local model" if self.is_local else "Claude"

    def model_id(self, model: str) -> str:
        return self.model_prefix + model if model.startswith("claude-") else model


def _variable(*names: str) -> str:
    return next((value for name in names if (value := os.environ.get(name, "").strip())), "")


def _anthropic() -> Connection:
    missing = NotSetUp("There are no credentials for Claude. Set ANTHROPIC_API_KEY, or run `ant auth login`.")
    signs = {name for name in os.environ if name.startswith("ANTHROPIC_") and _variable(name)} - {"ANTHROPIC_BASE_URL"}
    if not signs and not (Path.home() / ".config" / "anthropic").exists():
        raise missing
    import anthropic

    try:
        client = anthropic.Anthropic(**_QUIET)
    except anthropic.CredentialsError as error:
        raise UsageError(
            f"The Anthropic credentials cannot be used: {error} Run `ant auth login`, or use --brain rules."
        ) from error
    if not any((client.api_key, client.auth_token, client.credentials)):
        raise missing
    return Connection(client)


def _bedrock() -> Connection:
    from anthropic import AnthropicBedrockMantle

    region = _variable("AWS_REGION", "AWS_DEFAULT_REGION")
    no_region = NotSetUp("Amazon Bedrock needs a region. Set AWS_REGION.")
    if key := _variable(*_BEDROCK_KEYS):
        if not region:
            raise no_region
        return Connection(AnthropicBedrockMantle(api_key=key, aws_region=region, **_QUIET), region)
    require_extra("bedrock", "boto3", error=NotSetUp)
    import boto3  # type: ignore[import-untyped]
    from botocore.exceptions import BotoCoreError, ClientError  # type: ignore[import-untyped]

    try:
        session = boto3.Session()
        if not (region := region or session.region_name):
            raise no_region
        if not (found := session.get_credentials()):
            raise NotSetUp(f"There are no credentials for Amazon Bedrock. {_AWS_LOGIN}")
        login = found.get_frozen_credentials()
    except (BotoCoreError, ClientError) as error:
        raise NotSetUp(f"The AWS credentials cannot be used: {error}. {_AWS_LOGIN}") from error
    client = AnthropicBedrockMantle(aws_region=region, **_QUIET)
    return Connection(client, region, (login.access_key, login.secret_key, login.token), (BotoCoreError, ClientError))


def _vertex() -> Connection:
    require_extra("vertex", "google.auth", "requests", error=NotSetUp)
    if not (region := _variable("CLOUD_ML_REGION")):
        raise NotSetUp("Google Vertex AI needs a region. Set CLOUD_ML_REGION, to `global` for any.")
    import google.auth
    from anthropic import AnthropicVertex
    from google.auth.exceptions import GoogleAuthError
    from google.auth.transport.requests import Request

    try:
        login, project = google.auth.default(scopes=["https://www.googleapis.com/auth/cloud-platform"])
        if not login.valid:
            login.refresh(Request())  # type: ignore[no-untyped-call]
    except GoogleAuthError as error:
        raise NotSetUp(f"The Google credentials cannot be used: {str(error).rstrip('.')}. {_GOOGLE_LOGIN}") from error
    if not (project := _variable("ANTHROPIC_VERTEX_PROJECT_ID") or project):
        raise NotSetUp("Google Vertex AI needs a project. Set ANTHROPIC_VERTEX_PROJECT_ID.")
    secrets = tuple(getattr(login, name, None) for name in ("token", "refresh_token", "client_secret"))
    client = AnthropicVertex(region=region, project_id=project, credentials=login, **_QUIET)
    return Connection(client, region, secrets, (GoogleAuthError,))


def _foundry() -> Connection:
    key, address = _variable("ANTHROPIC_FOUNDRY_API_KEY"), _variable("ANTHROPIC_FOUNDRY_BASE_URL")
    resource = _variable("ANTHROPIC_FOUNDRY_RESOURCE")
    if not (key and (address or resource)):
        raise NotSetUp(f"Microsoft Foundry needs its key and its resource. {_FOUNDRY_LOGIN}")
    from anthropic import AnthropicFoundry

    where: dict[str, Any] = {"base_url": address} if address else {"resource": resource}
    return Connection(AnthropicFoundry(api_key=key, **where, **_QUIET))


def _local() -> Connection:
    address = _variable("ANTHROPIC_BASE_URL")
    parts = urlsplit(address)
    host = (parts.hostname or "").rstrip(".")
    if parts.scheme not in ("http", "https") or not host or f".{host}".endswith(".anthropic.com"):
        raise NotSetUp(
            "The provider `local` needs the address of your own server. "
            "Set ANTHROPIC_BASE_URL to one like http://127.0.0.1:11434."
        )
    import anthropic

    client = anthropic.Anthropic(
        api_key="unused",  # given one, the SDK looks for no other key and no profile
        default_headers=dict.fromkeys(("Authorization", "X-Api-Key"), anthropic.omit),  # type: ignore[arg-type]
        base_url=address.rstrip("/").removesuffix("/v1"),
        timeout=anthropic.Timeout(_LOCAL_SILENCE, connect=5),
        # With a proxy or a redirect, the output would go to another place than the one that the run names.
        http_client=anthropic.DefaultHttpxClient(trust_env=False, follow_redirects=False),
        **_QUIET,
    )
    return Connection(client)


_AWS_LOGIN = "Set AWS_PROFILE or AWS_BEARER_TOKEN_BEDROCK, or run `aws sso login`."
_GOOGLE_LOGIN = "Run `gcloud auth application-default login`, or set GOOGLE_APPLICATION_CREDENTIALS."
_FOUNDRY_LOGIN = "Set ANTHROPIC_FOUNDRY_API_KEY and ANTHROPIC_FOUNDRY_RESOURCE."
_KEYLESS = "Triage sends a local server no key. Start it without one."

_ALL = [
    Provider(
        name="anthropic",
        title="the Anthropic API",
        connect=_anthropic,
        to_log_in="Check ANTHROPIC_API_KEY, or run `ant auth login`.",
        to_reach_it="Check ANTHROPIC_BASE_URL and any proxy variables.",
        next_steps={
            400: "Check TRIAGE_MODEL, TRIAGE_EFFORT and TRIAGE_MAX_TOKENS, and the account's spend limit.",
            403: "This key may not use that model. Check the key's permissions, or TRIAGE_MODEL.",
            404: "Check TRIAGE_MODEL and ANTHROPIC_BASE_URL.",
        },
        places_cache_mark=True,
    ),
    Provider(
        name="bedrock",
        title="Amazon Bedrock",
        connect=_bedrock,
        to_log_in=_AWS_LOGIN,
        to_reach_it="Check AWS_REGION, ANTHROPIC_BEDROCK_MANTLE_BASE_URL and any proxy variables.",
        next_steps={
            403: f"Check that the AWS account and its IAM policy allow TRIAGE_MODEL in this region. {_AWS_LOGIN}",
            404: "Check that Bedrock offers TRIAGE_MODEL in AWS_REGION.",
        },
        model_prefix="anthropic.",
    ),
    Provider(
        name="vertex",
        title="Google Vertex AI",
        connect=_vertex,
        to_log_in=_GOOGLE_LOGIN,
        to_reach_it="Check CLOUD_ML_REGION, ANTHROPIC_VERTEX_BASE_URL and any proxy variables.",
        next_steps={
            403: "Check that this account may use Vertex AI in the project, and ANTHROPIC_VERTEX_PROJECT_ID.",
            404: "Enable TRIAGE_MODEL in the project's Model Garden, and check that CLOUD_ML_REGION offers it.",
        },
    ),
    Provider(
        name="foundry",
        title="Microsoft Foundry",
        connect=_foundry,
        to_log_in=_FOUNDRY_LOGIN,
        to_reach_it="Check ANTHROPIC_FOUNDRY_RESOURCE or ANTHROPIC_FOUNDRY_BASE_URL, and any proxy variables.",
        next_steps={
            403: "Check that the Foundry resource allows keys, and calls from this network.",
            404: "Set TRIAGE_MODEL to the name of a deployment in this Foundry resource.",
        },
    ),
    Provider(
        name="local",
        title="the local server",
        connect=_local,
        to_log_in=_KEYLESS,
        to_reach_it="Check that the server is running at ANTHROPIC_BASE_URL, and see its log.",
        next_steps={
            400: "Check that TRIAGE_MODEL can call tools, and see the server's log.",
            403: _KEYLESS,
            404: "Set TRIAGE_MODEL to a model that the server has, and check that it is new enough for /v1/messages.",
        },
        to_enlarge_window=(
            "Give the server one (--ctx-size for llama.cpp, OLLAMA_CONTEXT_LENGTH for Ollama, --max-model-len for vLLM)"
        ),
        default_model="default",  # llama.cpp answers to any name
    ),
]
PROVIDERS: dict[str, Provider] = {provider.name: provider for provider in _ALL}

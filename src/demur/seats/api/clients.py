"""One request in each provider's own format, through pydantic-ai.

Only the SDK in use is imported. The SDKs get a placeholder for the key and do not retry: `HttpClient` does both.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.exceptions import (
    ContentFilterError,
    DeprecatedModelWarning,
    ModelAPIError,
    ModelHTTPError,
    UnsupportedSettingWarning,
)
from pydantic_ai.messages import (
    CachePoint,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    UserPromptPart,
)
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.models.openrouter import OpenRouterModel
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.profiles import ModelProfile, merge_profile
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.providers.openrouter import OpenRouterProvider
from pydantic_ai.tools import ToolDefinition

from demur.seats.api.errors import TURNED_AWAY, NotStreamedError, StreamRefusedError, error_in, own_error
from demur.seats.api.http import HttpClient, in_hand, retried
from demur.seats.api.plain import with_schema
from demur.seats.api.providers import Endpoint
from demur.seats.api.stream import read_stream
from demur.seats.seat import IT_SAID, Request, SeatError

_PLACEHOLDER = "unused"
_PROFILE = ModelProfile(
    # Whether a model takes a schema is for its server to say, since any list of models goes stale.
    supports_json_schema_output=True,
    native_output_requires_schema_in_instructions=False,
    # Tags that never occur, so that a `<think>` in quoted code is not cut out of the reply.
    thinking_tags=("<\0>", "</\0>"),
)
_SETTINGS: dict[str, dict[str, Any]] = {
    "openai": {"openai_store": False},
    "deepseek": {"extra_body": {"response_format": {"type": "json_object"}}},
}


class Conversation(NamedTuple):
    """The tools on offer, and the calls and results that follow the prompt."""

    tools: Sequence[ToolDefinition]
    messages: Sequence[ModelMessage]


class ProviderClient:
    def __init__(self, endpoint: Endpoint, model: str, timeout: float) -> None:
        for category in (DeprecatedModelWarning, UnsupportedSettingWarning):
            warnings.filterwarnings("ignore", category=category)
        self.wire = HttpClient(endpoint, timeout)
        self._endpoint = endpoint
        self._streams = True
        build = {"anthropic": _anthropic, "google": _google}.get(endpoint.provider, _openai)
        self._model = build(endpoint, model, self.wire)
        self._settings = {"timeout": timeout, **_SETTINGS.get(endpoint.provider, {})}
        routed_to_anthropic = endpoint.provider == "openrouter" and model.startswith("anthropic/")
        self._marks_cache = endpoint.provider == "anthropic" or routed_to_anthropic

    async def ask(
        self, request: Request, conversation: Conversation | None, *, native: bool
    ) -> ModelResponse:
        """With `native`, the server is asked to hold the reply to the schema."""
        parameters = ModelRequestParameters()
        if native:
            # These two APIs have no field for a schema's name.
            unnamed = self._endpoint.provider in ("anthropic", "google")
            schema = request.schema | ({"description": request.kind} if unnamed else {})
            shape = OutputObjectDefinition(schema, name=request.kind, strict=True)
            parameters = ModelRequestParameters(output_mode="native", output_object=shape)
        chosen = {**self._settings, "max_tokens": request.max_output_tokens}
        messages: list[ModelMessage] = [self._message(request, native)]
        if conversation:
            parameters = replace(parameters, function_tools=list(conversation.tools))
            messages += conversation.messages
            # JSON mode would leave the model no way to call a tool.
            chosen.pop("extra_body", None)
        options: dict[str, Any] = {"model_settings": chosen, "model_request_parameters": parameters}
        whole = partial(model_request, self._model, messages, **options)
        stream = partial(model_request_stream, self._model, messages, **options)
        try:
            if (writing := request.writing) and self._streams and not conversation:
                try:
                    return await retried(lambda: read_stream(stream(), self._endpoint, writing))
                except StreamRefusedError:
                    self._streams = False
                except NotStreamedError as sent:
                    with in_hand(sent.body):
                        return await whole()
            return await whole()
        # On a malformed body the SDKs raise whatever their parsing happens to meet.
        except Exception as error:
            raise self._explain(error) from None

    async def read(self, request: Request, body: bytes) -> ModelResponse:
        """A whole reply that has already come."""
        try:
            with in_hand(body):
                return await self.ask(request, None, native=False)
        except SeatError:
            if said := error_in(self._endpoint.without_key(body.decode(errors="replace"))):
                problem = f"{self._endpoint.url} sent an error in place of a reply. Try again later."
                raise SeatError("error", f"{problem}{IT_SAID}{said}") from None
            raise

    def _message(self, request: Request, native: bool) -> ModelRequest:
        task = request.task
        # OpenRouter drops a schema without a word when the model behind it takes none.
        if not native or self._endpoint.provider == "openrouter":
            task = with_schema(request)
        prompt = UserPromptPart(request.material + task)
        if self._marks_cache and request.material.strip() and task.strip():
            prompt = UserPromptPart([request.material, CachePoint(), task])
        return ModelRequest(parts=[SystemPromptPart(request.system), prompt])

    def _explain(self, error: Exception) -> SeatError:
        if own := own_error(error):
            return own
        said = " ".join(self._endpoint.without_key(str(error)).split())[:200]
        if isinstance(error, ContentFilterError):
            return SeatError(
                "error", f"a content filter stopped the reply. Seat another model.{IT_SAID}{said}"
            )
        problem, fix = f"{self._endpoint.url} sent no model's reply", "Check base_url, or try again."
        if isinstance(error, ModelHTTPError) and error.status_code in TURNED_AWAY:
            return SeatError("error", f"{problem} ({said}). {fix}")
        sealed = IT_SAID + said if isinstance(error, ModelAPIError) else ""
        return SeatError("error", f"{problem}. {fix}{sealed}")


def _anthropic(endpoint: Endpoint, model: str, wire: HttpClient) -> Model:
    from anthropic import AsyncAnthropic

    client = AsyncAnthropic(api_key=_PLACEHOLDER, base_url=endpoint.url, http_client=wire, max_retries=0)
    return AnthropicModel(model, provider=AnthropicProvider(anthropic_client=client), profile=_PROFILE)


def _google(endpoint: Endpoint, model: str, wire: HttpClient) -> Model:
    from google.genai.types import HttpRetryOptions

    provider = GoogleProvider(
        api_key=_PLACEHOLDER,
        base_url=endpoint.url,
        http_client=wire,
        retry_options=HttpRetryOptions(attempts=1),
    )
    return GoogleModel(model, provider=provider, profile=_PROFILE)


def _openai(endpoint: Endpoint, model: str, wire: HttpClient) -> Model:
    from openai import AsyncOpenAI

    from demur.seats.api.chat import CHAT_PROFILE, ChatModel

    client = AsyncOpenAI(api_key=_PLACEHOLDER, base_url=endpoint.url, http_client=wire, max_retries=0)
    if endpoint.provider == "openai":
        return OpenAIResponsesModel(model, provider=OpenAIProvider(openai_client=client), profile=_PROFILE)
    if endpoint.provider == "openrouter":
        return OpenRouterModel(model, provider=OpenRouterProvider(openai_client=client), profile=_PROFILE)
    profile = merge_profile(_PROFILE, CHAT_PROFILE)
    return ChatModel(model, provider=OpenAIProvider(openai_client=client), profile=profile)

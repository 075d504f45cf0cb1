"""Sending one request in a provider's own format, through pydantic-ai, and reading the reply.

The SDKs are slow to import, so only the one in use is. They get a placeholder for the key and do not retry,
because `HttpClient` does both.
"""

import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import httpx2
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
    PartDeltaEvent,
    PartStartEvent,
    SystemPromptPart,
    TextPart,
    TextPartDelta,
    UserPromptPart,
)
from pydantic_ai.models import Model, ModelRequestParameters, StreamedResponse
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.profiles import ModelProfile, merge_profile
from pydantic_ai.tools import ToolDefinition

from demur.seats.api.http import (
    HttpClient,
    RetryableError,
    SchemaRefusedError,
    StreamRefusedError,
    broken_off,
    check_may_repeat,
    fault,
    own_error,
    retried,
    streaming,
    too_large,
)
from demur.seats.api.providers import Endpoint
from demur.seats.seat import IT_SAID, MAX_REPLY_BYTES, TURNED_AWAY, Request, SeatError

SCHEMA_BESIDE_TOOLS = ("openai", "anthropic")
"""Gemini before 3 and Groq refuse the pair. Under a schema, vLLM and Ollama silently never call a tool."""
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
    """The connection to one model at one provider."""

    def __init__(self, endpoint: Endpoint, model: str, timeout: float) -> None:
        for category in (DeprecatedModelWarning, UnsupportedSettingWarning):
            warnings.filterwarnings("ignore", category=category)
        self.http = HttpClient(endpoint, timeout)
        self._endpoint = endpoint
        self._streams = True
        self._takes_schema = endpoint.provider != "deepseek"
        build = {"anthropic": _build_anthropic, "google": _build_google}.get(endpoint.provider, _build_openai)
        try:
            self._model = build(endpoint, model, self.http)
        except httpx2.InvalidURL as error:
            raise SeatError("unreachable", f"base_url cannot be used ({error}). Correct it.") from None
        self._settings = {"timeout": timeout, **_SETTINGS.get(endpoint.provider, {})}
        routed_to_anthropic = endpoint.provider == "openrouter" and model.startswith("anthropic/")
        self._marks_cache = endpoint.provider == "anthropic" or routed_to_anthropic

    async def ask(self, request: Request, conversation: Conversation | None) -> ModelResponse:
        """Send the request. Once the server has refused a schema, the schema goes into the prompt."""
        if self._takes_schema and (not conversation or self._endpoint.provider in SCHEMA_BESIDE_TOOLS):
            try:
                return await self._send(request, conversation, native=True)
            except SchemaRefusedError:
                self._takes_schema = False
        return await self._send(request, conversation, native=False)

    async def _send(
        self, request: Request, conversation: Conversation | None, *, native: bool
    ) -> ModelResponse:
        """With `native`, the server is asked to enforce the schema."""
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
            writing = request.writing
            if writing and self._streams and not conversation:
                try:
                    return await retried(lambda: read_stream(stream(), self._endpoint, writing))
                except StreamRefusedError as error:
                    self._streams = False
                    check_may_repeat(error)
            return await whole()
        # On a malformed body the SDKs raise whatever their parsing happens to meet.
        except Exception as error:
            raise self._explain(error) from None

    def _message(self, request: Request, native: bool) -> ModelRequest:
        task = request.task
        # OpenRouter drops a schema without a word when the model behind it takes none.
        if not native or self._endpoint.provider == "openrouter":
            task += request.schema_instruction
        # The SDKs cannot encode half of a surrogate pair, which a model's JSON reply may bring into a prompt.
        system, material, task = (
            text.encode(errors="replace").decode() for text in (request.system, request.material, task)
        )
        prompt = UserPromptPart(material + task)
        if self._marks_cache and material.strip() and task.strip():
            prompt = UserPromptPart([material, CachePoint(), task])
        return ModelRequest(parts=[SystemPromptPart(system), prompt])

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


def _build_anthropic(endpoint: Endpoint, model: str, http: HttpClient) -> Model:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(api_key=_PLACEHOLDER, base_url=endpoint.url, http_client=http, max_retries=0)
    return AnthropicModel(model, provider=AnthropicProvider(anthropic_client=client), profile=_PROFILE)


def _build_google(endpoint: Endpoint, model: str, http: HttpClient) -> Model:
    from google.genai.types import HttpRetryOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    provider = GoogleProvider(
        api_key=_PLACEHOLDER,
        base_url=endpoint.url,
        http_client=http,
        retry_options=HttpRetryOptions(attempts=1),
    )
    return GoogleModel(model, provider=provider, profile=_PROFILE)


def _build_openai(endpoint: Endpoint, model: str, http: HttpClient) -> Model:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.models.openrouter import OpenRouterModel
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    from demur.seats.api.chat import CHAT_PROFILE, ChatModel

    client = AsyncOpenAI(api_key=_PLACEHOLDER, base_url=endpoint.url, http_client=http, max_retries=0)
    if endpoint.provider == "openai":
        return OpenAIResponsesModel(model, provider=OpenAIProvider(openai_client=client), profile=_PROFILE)
    if endpoint.provider == "openrouter":
        return OpenRouterModel(model, provider=OpenRouterProvider(openai_client=client), profile=_PROFILE)
    profile = merge_profile(_PROFILE, CHAT_PROFILE)
    return ChatModel(model, provider=OpenAIProvider(openai_client=client), profile=profile)


async def read_stream(
    opening: AbstractAsyncContextManager[StreamedResponse], endpoint: Endpoint, writing: Callable[[str], None]
) -> ModelResponse:
    """Read a streamed reply once. A stream that stops before its server ends it is a broken connection."""
    text = ""
    writing(text)
    try:
        with streaming() as state:
            async with opening as stream:
                async for event in stream:
                    match event:
                        case (
                            PartStartEvent(part=TextPart(content=more))
                            | PartDeltaEvent(delta=TextPartDelta(content_delta=more))
                        ):
                            text += more
                            writing(text)
                    if len(text) > MAX_REPLY_BYTES:
                        raise too_large()
                response = stream.get()
    # On a malformed event the SDKs raise whatever their parsing happens to meet.
    except Exception as error:
        raise _explain_stream_error(error, endpoint) from None
    # pydantic-ai supplies a finish reason where the server gave none, so look for the server's own.
    server_reason = (response.provider_details or {}).get("finish_reason")
    if not (server_reason or state.said_done or response.finish_reason == "content_filter"):
        raise broken_off(endpoint)
    if server_reason == "model_length":
        response.finish_reason = "length"
    return response


def _explain_stream_error(error: Exception, endpoint: Endpoint) -> Exception:
    """After its first byte a server can no longer send a status, so its errors come as events."""
    if own := own_error(error):
        return own
    if isinstance(error, ContentFilterError):
        return error
    if isinstance(error, ModelHTTPError) and error.status_code >= 400:
        return fault(error.status_code, {}, endpoint.without_key(str(error.body)), endpoint.key_name)
    if isinstance(error, ModelAPIError):
        said = " ".join(endpoint.without_key(str(error)).split())[:200]
        return RetryableError(
            "error", f"{endpoint.url} broke off its reply ({said}). Try again.", billed=True
        )
    return broken_off(endpoint)

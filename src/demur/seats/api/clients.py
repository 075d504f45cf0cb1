"""Sending one request through pydantic-ai, and reading its reply.

Every request asks for a stream, since gateways close a connection that stays silent while a model thinks. A
failure that may pass is tried again, and a refusal that names its cause is answered with a changed request.
"""

import json
import time
import warnings
from collections.abc import Sequence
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
from pydantic_ai.models import ModelRequestParameters, StreamedResponse
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition

from demur.seats.api.clouds import GoogleLogin, azure_token_source
from demur.seats.api.dialect import Dialect, cap_that_fits
from demur.seats.api.errors import (
    RefusedError,
    broken_off,
    fault,
    fault_in,
    own_error,
    too_large,
)
from demur.seats.api.http import HttpClient, streaming
from demur.seats.api.models import api_of, build_bedrock_model, build_model, build_vertex_model
from demur.seats.api.ollama import OllamaClient, OllamaModel
from demur.seats.api.providers import Endpoint
from demur.seats.retries import retried
from demur.seats.seat import IT_SAID, MAX_REPLY_BYTES, Effort, Request, SeatError
from demur.subjects.text.parts import estimate_tokens

SCHEMA_BESIDE_TOOLS = ("responses", "messages")
"""Gemini before 3 and Groq refuse the pair. Under a schema, vLLM and Ollama silently never call a tool."""
STATUS_SECONDS = 1.0
_MOST_REFUSALS = 12


class Conversation(NamedTuple):
    """The tools on offer, and the calls and results that follow the prompt."""

    tools: Sequence[ToolDefinition]
    messages: Sequence[ModelMessage]


class ProviderClient:
    """The connection to one model at one provider."""

    def __init__(
        self,
        endpoint: Endpoint,
        model: str,
        timeout: float,
        effort: Effort | None = None,
        ollama: OllamaModel | None = None,
    ) -> None:
        """With `ollama`, requests go to Ollama's own API."""
        for category in (DeprecatedModelWarning, UnsupportedSettingWarning):
            warnings.filterwarnings("ignore", category=category)
        provider = endpoint.provider
        self._endpoint, self._timeout, self._api = endpoint, timeout, api_of(provider, model)
        self._effort: str | None = effort
        if provider == "ollama" and not (ollama or effort or model.endswith("cloud")):
            # The default context has no room for thinking.
            self._effort = "low" if "gpt-oss" in model else "none"
        self._dialect = Dialect(
            cap_name="max_completion_tokens" if provider == "azure" else "max_tokens",
            streams_at_own_path=provider in ("google", "vertex", "bedrock"),
        )
        if provider == "deepseek":
            self._dialect = self._dialect.without("schema")
        if not self._effort:
            self._dialect = self._dialect.without("effort")
        self._marks_cache = self._api == "messages" or (provider == "openrouter" and "anthropic/" in model)
        try:
            self._connect(model, ollama)
        except httpx2.InvalidURL as error:
            raise SeatError("unreachable", f"base_url cannot be used ({error}). Correct it.") from None

    def _connect(self, model: str, ollama: OllamaModel | None) -> None:
        endpoint, timeout = self._endpoint, self._timeout
        self.http: HttpClient | None = None
        if endpoint.provider == "bedrock":
            self._model = build_bedrock_model(endpoint, model, timeout)
        elif endpoint.provider == "vertex":
            login = GoogleLogin(endpoint)
            self.http = HttpClient(endpoint, timeout, login.token)
            self._model = build_vertex_model(endpoint, model, self.http, login)
        else:
            token = (
                azure_token_source(endpoint) if endpoint.provider == "azure" and not endpoint.key else None
            )
            self.http = (
                OllamaClient(endpoint, timeout, ollama) if ollama else HttpClient(endpoint, timeout, token)
            )
            self._model = build_model(endpoint, model, self.http)

    async def close(self) -> None:
        if self.http:
            await self.http.aclose()

    async def ask(self, request: Request, conversation: Conversation | None) -> ModelResponse:
        """Send the request, and change it as often as the server says what it does not take."""
        deadline, cap = time.monotonic() + self._timeout, request.max_output_tokens
        refusals = 0
        while True:
            dialect = self._dialect
            cap = min(cap, dialect.largest_cap or cap)
            attempt = partial(self._send, replace(request, max_output_tokens=cap), conversation, dialect)
            try:
                return await retried(attempt, request, deadline - time.monotonic())
            except RefusedError as error:
                refusals += 1
                if error.billed or refusals == _MOST_REFUSALS:
                    raise
                if lower := cap_that_fits(error, cap, estimate_tokens(request.system + request.prompt)):
                    cap = lower
                elif (adapted := dialect.adapt(error, cap)) != dialect:
                    self._dialect = adapted
                else:
                    raise

    async def _send(
        self, request: Request, conversation: Conversation | None, dialect: Dialect
    ) -> ModelResponse:
        """Make one attempt."""
        enforced = "schema" not in dialect.lacks and (not conversation or self._api in SCHEMA_BESIDE_TOOLS)
        parameters = ModelRequestParameters()
        if enforced:
            # These two APIs have no field for a schema's name.
            unnamed = self._api in ("messages", "gemini")
            schema = request.schema | ({"description": request.kind} if unnamed else {})
            shape = OutputObjectDefinition(schema, name=request.kind, strict=True)
            parameters = ModelRequestParameters(output_mode="native", output_object=shape)
        messages: list[ModelMessage] = [self._message(request, dialect, enforced, bool(conversation))]
        if conversation:
            parameters = replace(parameters, function_tools=list(conversation.tools))
            messages += conversation.messages
        settings = self._settings(request.max_output_tokens, dialect, has_tools=bool(conversation))
        options: dict[str, Any] = {"model_settings": settings, "model_request_parameters": parameters}
        whole = partial(model_request, self._model, messages, **options)
        reader = _StreamReader(replace(request, writing=None) if conversation else request)
        is_stream = "stream" not in dialect.lacks
        try:
            if not is_stream:
                return await whole()
            with streaming() as state:
                try:
                    async with model_request_stream(self._model, messages, **options) as stream:
                        response = await reader.read(stream)
                except Exception:
                    if state.whole_reply is None:
                        raise
                    is_stream = False
                    return await whole()
        # On a malformed body the SDKs raise whatever their parsing happens to meet.
        except Exception as error:
            raise self._explain(error, has_begun=reader.has_begun, is_stream=is_stream) from None
        # pydantic-ai supplies a finish reason where the server gave none, so look for the server's own.
        server_reason = (response.provider_details or {}).get("finish_reason")
        if not (server_reason or state.said_done or response.finish_reason == "content_filter"):
            raise broken_off(self._endpoint)
        return response

    def _settings(self, cap: int, dialect: Dialect, *, has_tools: bool) -> dict[str, Any]:
        provider = self._endpoint.provider
        settings: dict[str, Any] = {"timeout": self._timeout}
        body: dict[str, Any] = {}
        if self._api == "chat":
            body[dialect.cap_name] = cap
        else:
            settings["max_tokens"] = cap
        if provider == "openai":
            settings["openai_store"] = False
        # JSON mode would leave the model no way to call a tool.
        if provider == "deepseek" and not has_tools:
            body["response_format"] = {"type": "json_object"}
        if self._api == "chat" and "stream_options" in dialect.lacks:
            from openai import omit

            body["stream_options"] = omit
        if "effort" not in dialect.lacks:
            # These go out whatever pydantic-ai knows of the model, since any list of models goes stale.
            if provider == "openrouter":
                body["reasoning"] = {"effort": self._effort}
            elif self._api == "chat":
                body["reasoning_effort"] = self._effort
            elif self._api == "responses":
                settings["openai_reasoning_effort"] = self._effort
            else:
                settings["thinking"] = self._effort
        return settings | ({"extra_body": body} if body else {})

    def _message(self, request: Request, dialect: Dialect, enforced: bool, has_tools: bool) -> ModelRequest:
        task = request.task
        # OpenRouter drops a schema without a word when the model behind it takes none.
        if not enforced or self._endpoint.provider == "openrouter":
            task += request.schema_instruction
        # The SDKs cannot encode half of a surrogate pair, which a model's JSON reply may bring into a prompt.
        system, material, task = (
            text.encode(errors="replace").decode() for text in (request.system, request.material, task)
        )
        if "system" in dialect.lacks:
            return ModelRequest(parts=[UserPromptPart(f"{system}\n\n{material}{task}")])
        prompt = UserPromptPart(material + task)
        # Writing to Anthropic's cache costs a quarter more, and a request with another schema cannot read it.
        # So it pays only in a turn with tools, which sends the same request several times.
        if self._marks_cache and has_tools and material.strip() and task.strip():
            prompt = UserPromptPart([material, CachePoint(), task])
        return ModelRequest(parts=[SystemPromptPart(system), prompt])

    def _explain(self, error: Exception, *, has_begun: bool, is_stream: bool) -> SeatError:
        """The SDK's exception as a `SeatError`. Once the model has begun to write, the attempt is billed."""
        explained = own_error(error) or self._classify(error, has_begun=has_begun, is_stream=is_stream)
        # Ollama shows that it dropped text only at the end of its reply. That request can still be split.
        if not (self._endpoint.provider == "ollama" and explained.cause == "too_large"):
            explained.billed |= has_begun
        return explained

    def _classify(self, error: Exception, *, has_begun: bool, is_stream: bool) -> SeatError:
        endpoint = self._endpoint
        said = " ".join(endpoint.without_key(str(error)).split())[:200]
        if isinstance(error, ContentFilterError):
            message = f"a content filter stopped the reply. Use another model.{IT_SAID}{said}"
            return SeatError("error", message, billed=True)
        if isinstance(error, ModelHTTPError) and error.status_code >= 400:
            return fault(
                error.status_code, error.headers or {}, json.dumps(error.body, default=str), endpoint
            )
        if isinstance(error, ModelAPIError):
            # After its first byte a server can no longer send a status, so its errors come as events.
            event = getattr(error, "body", None) or getattr(error.__cause__, "body", None)
            if not (isinstance(event, dict) and "error" in event):
                event = {"error": event}
            if event["error"] and (explained := fault_in(json.dumps(event, default=str), endpoint)):
                return explained
        if has_begun or (isinstance(error, ModelAPIError) and is_stream):
            return broken_off(endpoint)
        return SeatError("error", f"{endpoint.url} sent no model's reply. Check base_url, or try again.")


class _StreamReader:
    """Reads one streamed reply, and tells the request's listeners how far it has come."""

    def __init__(self, request: Request) -> None:
        self._writing, self._status = request.writing or (lambda _: None), request.status
        self.has_begun = False
        """Whether the model has written or thought anything."""

    async def read(self, stream: StreamedResponse) -> ModelResponse:
        text, due = "", time.monotonic() + STATUS_SECONDS
        self._writing(text)
        async for event in stream:
            self.has_begun = True
            match event:
                case (
                    PartStartEvent(part=TextPart(content=more))
                    | PartDeltaEvent(delta=TextPartDelta(content_delta=more))
                ):
                    text += more
                    self._writing(text)
            if len(text) > MAX_REPLY_BYTES:
                raise too_large()
            if time.monotonic() >= due:
                due = time.monotonic() + STATUS_SECONDS
                self._status("working", f"{len(text):,} characters written" if text else "thinking")
        return stream.get()

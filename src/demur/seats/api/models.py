"""Building the pydantic-ai model that speaks each provider's API.

The SDKs are slow to import, so only the one in use is. They get a placeholder for the key and do not retry,
because `HttpClient` adds the key and `retried` decides on another attempt.
"""

from typing import Literal

from pydantic_ai.models import Model
from pydantic_ai.profiles import ModelProfile, merge_profile

from demur.seats.api.clouds import GoogleLogin, build_bedrock_client
from demur.seats.api.http import HttpClient
from demur.seats.api.providers import Endpoint

Api = Literal["responses", "messages", "gemini", "converse", "chat"]

_APIS: dict[str, Api] = {
    "openai": "responses",
    "anthropic": "messages",
    "google": "gemini",
    "vertex": "gemini",
    "bedrock": "converse",
}
_PLACEHOLDER = "unused"
_PROFILE = ModelProfile(
    # Whether a model takes a schema is for its server to say, since any list of models goes stale.
    supports_json_schema_output=True,
    native_output_requires_schema_in_instructions=False,
    # Tags that never occur, so that a `<think>` in quoted code is not cut out of the reply.
    thinking_tags=("<\0>", "</\0>"),
)


def api_of(provider: str, model: str) -> Api:
    return "messages" if provider == "vertex" and model.startswith("claude") else _APIS.get(provider, "chat")


def build_model(endpoint: Endpoint, model: str, http: HttpClient) -> Model:
    builders = {"anthropic": _build_anthropic, "google": _build_google}
    return builders.get(endpoint.provider, _build_openai)(endpoint, model, http)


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
    from pydantic_ai.providers.azure import AzureProvider
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    from demur.seats.api.chat import CHAT_PROFILE, ChatModel

    client = AsyncOpenAI(api_key=_PLACEHOLDER, base_url=endpoint.url, http_client=http, max_retries=0)
    if endpoint.provider == "openai":
        return OpenAIResponsesModel(model, provider=OpenAIProvider(openai_client=client), profile=_PROFILE)
    if endpoint.provider == "openrouter":
        return OpenRouterModel(model, provider=OpenRouterProvider(openai_client=client), profile=_PROFILE)
    profile = merge_profile(_PROFILE, CHAT_PROFILE)
    if endpoint.provider == "azure":
        # AzureProvider makes the same plain client for the v1 API, but would insist on a key.
        azure = AzureProvider(openai_client=client)  # type: ignore[call-overload]
        return ChatModel(model, provider=azure, profile=profile)
    return ChatModel(model, provider=OpenAIProvider(openai_client=client), profile=profile)


def build_bedrock_model(endpoint: Endpoint, model: str, timeout: float) -> Model:
    from pydantic_ai.models.bedrock import BedrockConverseModel
    from pydantic_ai.providers.bedrock import BedrockProvider

    provider = BedrockProvider(bedrock_client=build_bedrock_client(endpoint, timeout))
    return BedrockConverseModel(model, provider=provider, profile=_PROFILE)


def build_vertex_model(endpoint: Endpoint, model: str, http: HttpClient, login: GoogleLogin) -> Model:
    if api_of("vertex", model) == "messages":
        from anthropic import AsyncAnthropicVertex
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        client = AsyncAnthropicVertex(
            region=str(endpoint.region),
            project_id=login.project,
            access_token=_PLACEHOLDER,
            base_url=f"{endpoint.url}/v1",
            http_client=http,
            max_retries=0,
        )
        return AnthropicModel(model, provider=AnthropicProvider(anthropic_client=client), profile=_PROFILE)
    from google.genai.types import HttpRetryOptions
    from google.oauth2.credentials import Credentials
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google_cloud import GoogleCloudProvider

    provider = GoogleCloudProvider(
        credentials=Credentials(_PLACEHOLDER),  # type: ignore[no-untyped-call]
        project=login.project,
        location=endpoint.region,
        base_url=endpoint.url,
        http_client=http,
        retry_options=HttpRetryOptions(attempts=1),
    )
    return GoogleModel(model, provider=provider, profile=_PROFILE)

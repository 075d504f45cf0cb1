"""A seat that is a model behind an HTTP API.

Building the seat checks its address and key. pydantic-ai and the provider's SDK are slow to import, so they
are imported only when the seat is prepared or asked.
"""

import asyncio
import shlex
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING

from demur.errors import DemurError
from demur.seats.api.providers import PROVIDERS, find_endpoint, lab_of, listed_context, listed_price
from demur.seats.api.retirement import explain_retirement
from demur.seats.seat import Answer, Request, Seat, SeatError, SeatSettings
from demur.subjects.repo.lookup import Browser
from demur.subjects.text.parts import estimate_tokens
from demur.system.extras import install_command

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse

    from demur.seats.api.clients import Conversation, ProviderClient
    from demur.seats.api.ollama import OllamaModel

USUAL_CAP = 32_000
"""Output tokens. A model's thinking counts against the cap, and OpenAI advises keeping 25,000 for it."""
CAP_AFTER_CUT = 128_000
"""A server that allows less says so, and is asked again with what it allows."""
OLLAMA_CONTEXT = 32_768
"""The size of the parts that Ollama is sent. More would not fit the memory of most machines."""
OLLAMA_DEFAULT_CONTEXT = 4096
"""What Ollama gives a request that cannot ask for more. It drops whatever does not fit."""
LARGEST_ASSUMED_CONTEXT = 200_000
"""Larger listed sizes often depend on the account, include room kept for output, or cost more."""

_OUT_OF_ROOM = ("length", "max_tokens", "model_length")
_ABANDONED = (
    "error", "network_error", "timeout", "abort", "cancelled", "insufficient_system_resource", "pause_turn",
    "repetition", "sensitive", "other",
)  # fmt: skip
"""Servers' own words for a reply that ended early. pydantic-ai passes them on without a meaning."""


def _server_reason(response: "ModelResponse") -> str:
    return str((response.provider_details or {}).get("finish_reason")).lower()


def _estimate_output(response: "ModelResponse", cap: int, *, cut_off: bool) -> int:
    """The output tokens of a reply that came with no counts. Thinking is billed too."""
    written = estimate_tokens((response.thinking or "") + (response.text or ""))
    return cap if cut_off else min(written, cap)


class HostedSeat(Seat):
    metered = True

    def __init__(
        self, name: str, settings: SeatSettings, provider: str, model: str, key_names: Sequence[str] = ()
    ) -> None:
        super().__init__(name, settings)
        self.explores = settings.explore
        if not model or (provider == "openrouter" and "/" not in model):
            form = "VENDOR/MODEL" if provider == "openrouter" else "MODEL"
            raise DemurError(f"name the model in full, as {provider}:{form}.")
        package = PROVIDERS[provider].package
        if package and not _installed(package):
            raise DemurError(f"{provider} needs an extra. Run: {install_command(provider)}")
        self._model = model
        self._endpoint = find_endpoint(provider, settings)
        if provider == "azure" and not (self._endpoint.key or _installed("azure.identity")):
            raise DemurError(
                "AZURE_OPENAI_API_KEY is not set. Export it, or to use your Azure login, "
                f"run: {install_command(provider)}"
            )
        self._key_names = [*key_names, *settings.key_names, *filter(None, [self._endpoint.key_name])]
        self._client: ProviderClient | None = None
        self._connecting = asyncio.Lock()
        self._ollama: OllamaModel | None = None
        self._in_ollama_cloud = provider == "ollama" and model.endswith("cloud")
        self._free = provider == "ollama" and self._endpoint.on_this_machine and not self._in_ollama_cloud
        self.lab = settings.lab or lab_of(provider, model)
        self.queue = f"{provider} {self._endpoint.url}"
        self.timeout = settings.timeout or 1200.0
        context = listed_context(self._endpoint, model) or self.context_tokens
        if provider == "ollama":
            self.concurrency = settings.concurrency or 1
            context = context if self._in_ollama_cloud else OLLAMA_CONTEXT
        self._set_sizes(context)

    def _set_sizes(self, context: int) -> None:
        self.context_tokens = self.settings.context_tokens or min(context, LARGEST_ASSUMED_CONTEXT)
        self.max_output_tokens = self.settings.max_output_tokens or min(USUAL_CAP, self.context_tokens // 4)
        # A cap that the user chose is never raised.
        self.cap_after_cut = self.settings.max_output_tokens or min(CAP_AFTER_CUT, 4 * self.max_output_tokens)

    async def prepare(self) -> None:
        # An address or a login that cannot be used fails the seat's turns, which will try it again.
        with suppress(SeatError):
            await self._connect()

    async def _connect(self) -> "ProviderClient":
        async with self._connecting:
            if self._client is None:
                from demur.seats.api.clients import ProviderClient

                if self._endpoint.provider == "ollama":
                    await self._ask_ollama_for_sizes()
                settings = (self._endpoint, self._model, self.timeout, self.settings.effort, self._ollama)
                self._client = ProviderClient(*settings)
            return self._client

    async def _ask_ollama_for_sizes(self) -> None:
        from demur.seats.api.ollama import describe_model

        described = await describe_model(self._endpoint, self._model)
        if described is None:
            self._set_sizes(self.context_tokens if self._in_ollama_cloud else OLLAMA_DEFAULT_CONTEXT)
            return
        longest = described.context or self.context_tokens
        self._set_sizes(longest if self._in_ollama_cloud else min(longest, OLLAMA_CONTEXT))
        # Ollama grants no more than the model was trained for.
        self.context_tokens = min(self.context_tokens, longest)
        self._ollama = described._replace(context=min(longest, self.settings.context_tokens or longest))

    async def ask(self, request: Request) -> Answer:
        if not (self.explores and request.view):
            return (await self._send(request, None))[1]
        from demur.seats.api.tools import Exploration

        browser = Browser(request.view.snapshot_dir, request.view.snapshot, self._key_names)
        try:
            return await Exploration(self, request, browser, self._send).answer()
        except SeatError as error:
            if error.cause in ("error", "bad_model") and "tool" in str(error).lower():
                raise error.with_fix("If it takes no tools, remove explore = true.") from None
            raise

    async def _send(
        self, request: Request, conversation: "Conversation | None"
    ) -> "tuple[ModelResponse, Answer]":
        try:
            response = await (await self._connect()).ask(request, conversation)
        except SeatError as error:
            if error.cause == "bad_model" and (fix := self._advice_on_missing_model()):
                raise error.with_fix(fix) from None
            raise
        answer = self._answer(response, request.max_output_tokens)
        problem = None
        if response.finish_reason == "content_filter":
            problem = "the model refused, or a content filter stopped it. Use another model."
        elif not (answer.off_schema or answer.cut_off) and (
            response.finish_reason == "error"
            or _server_reason(response) in _ABANDONED
            or not (response.parts or response.finish_reason)
        ):
            problem = "the server sent no finished reply. Check base_url, or try again."
        if problem is None:
            return response, answer
        request.budget.add_unused(answer)
        raise SeatError("error", problem, billed=answer.input_tokens is None)

    def _advice_on_missing_model(self) -> str | None:
        if self._endpoint.provider == "ollama":
            return f"If it is not downloaded yet, run: ollama pull {shlex.quote(self._model)}"
        return explain_retirement(self.settings.model or "")

    def _answer(self, response: "ModelResponse", cap: int) -> Answer:
        usage = response.usage
        is_counted = usage.input_tokens > 0
        cut_off = response.finish_reason == "length" or _server_reason(response) in _OUT_OF_ROOM
        return Answer(
            text="".join(part.content for part in response.parts if part.part_kind == "text"),
            model=response.model_name or None,
            input_tokens=usage.input_tokens if is_counted else None,
            output_tokens=usage.output_tokens
            if is_counted
            else _estimate_output(response, cap, cut_off=cut_off),
            cost=self._cost(response) if is_counted or self._free else None,
            cut_off=cut_off,
            off_schema=_server_reason(response) == "schema_enforcement_failed",
        )

    def _cost(self, response: "ModelResponse") -> float | None:
        usage = response.usage
        if self.settings.price or self._free:
            return self.price(usage.input_tokens, usage.output_tokens)
        tokens = (usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens)
        served = listed_price(self._endpoint, response.model_name or self._model, *tokens)
        return listed_price(self._endpoint, self._model, *tokens) if served is None else served

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        if self.settings.price:
            return super().price(input_tokens, output_tokens)
        return 0.0 if self._free else listed_price(self._endpoint, self._model, input_tokens, output_tokens)

    def worst_price(self, input_tokens: int, output_tokens: int) -> float | None:
        usual = self.price(input_tokens, output_tokens)
        if not usual or self.settings.price:
            return usual
        all_cached = listed_price(self._endpoint, self._model, input_tokens, output_tokens, 0, input_tokens)
        return max(usual, all_cached or 0.0)

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.close()


def _installed(package: str) -> bool:
    try:
        return find_spec(package) is not None
    except ModuleNotFoundError:
        return False

"""A seat that is a model behind an HTTP API.

Building the seat checks its address and key. pydantic-ai and the provider's SDK are slow to import, so they
are imported only when the seat is prepared or asked.
"""

from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING

from demur.errors import DemurError
from demur.seats.api.providers import PROVIDERS, find_endpoint, lab_of, listed_context, listed_price
from demur.seats.seat import Answer, Request, Seat, SeatError, SeatSettings
from demur.subjects.repo.lookup import Browser
from demur.system.extras import install_command

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse

    from demur.seats.api.clients import Conversation, ProviderClient

OLLAMA_CONTEXT = 4096
"""Ollama's smallest default. It drops whatever does not fit, and a request cannot raise the size."""
LARGEST_ASSUMED_CONTEXT = 200_000
"""Larger listed sizes often depend on the account, include room kept for output, or cost more."""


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
        self._key_names = [*key_names, *filter(None, [self._endpoint.key_name])]
        self._client: ProviderClient | None = None
        self._free = provider == "ollama" and self._endpoint.on_this_machine and not model.endswith("cloud")
        self.lab = settings.lab or lab_of(provider, model)
        self.queue = f"{provider} {self._endpoint.url}"
        if provider == "ollama":
            self.concurrency = settings.concurrency or 1
        self.context_tokens = settings.context_tokens or self._usual_context()
        most = 8000 if provider == "deepseek" else 16_000
        self.max_output_tokens = settings.max_output_tokens or min(most, self.context_tokens // 4)

    def _usual_context(self) -> int:
        if self._endpoint.provider == "ollama":
            return OLLAMA_CONTEXT
        listed = listed_context(self._endpoint, self._model)
        return min(listed or self.context_tokens, LARGEST_ASSUMED_CONTEXT)

    async def prepare(self) -> None:
        # An address that cannot be used fails the seat's turns, like one that cannot be reached.
        with suppress(SeatError):
            self._connect()

    def _connect(self) -> "ProviderClient":
        if self._client is None:
            from demur.seats.api.clients import ProviderClient

            self._client = ProviderClient(self._endpoint, self._model, self.timeout)
        return self._client

    async def ask(self, request: Request) -> Answer:
        from demur.seats.api.http import repeating_if

        with repeating_if(request.budget.repeat):
            return await self._ask(request)

    async def _ask(self, request: Request) -> Answer:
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
        response = await self._connect().ask(request, conversation)
        return response, self._answer(response)

    def _answer(self, response: "ModelResponse") -> Answer:
        if response.finish_reason == "content_filter":
            raise SeatError("error", "the model refused, or a content filter stopped it. Seat another model.")
        if response.finish_reason == "error" or not (response.parts or response.finish_reason):
            raise SeatError("error", "the server sent no finished reply. Check base_url, or try again.")
        usage = response.usage
        is_counted = usage.input_tokens > 0
        return Answer(
            text="".join(part.content for part in response.parts if part.part_kind == "text"),
            model=response.model_name or None,
            input_tokens=usage.input_tokens if is_counted else None,
            output_tokens=usage.output_tokens if is_counted else None,
            cost=self._cost(response) if is_counted or self._free else None,
            cut_off=response.finish_reason == "length",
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

    async def close(self) -> None:
        client, self._client = self._client, None
        if client:
            await client.http.aclose()


def _installed(package: str) -> bool:
    try:
        return find_spec(package) is not None
    except ModuleNotFoundError:
        return False

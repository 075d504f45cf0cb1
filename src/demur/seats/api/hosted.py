"""A model behind an HTTP API.

Building the seat checks its address and key, and loads no SDK. The schema goes to the server's own
structured output, and into the prompt where there is none.
"""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING

from demur.errors import DemurError
from demur.seats.api.errors import SchemaRefusedError, with_fix
from demur.seats.api.providers import PROVIDERS, find_endpoint, lab_of, listed_context, listed_price
from demur.seats.seat import Answer, Request, Seat, SeatError, SeatSettings
from demur.subjects.repo.lookup import Browser
from demur.system.extras import install_command

if TYPE_CHECKING:
    from pydantic_ai.messages import ModelResponse

    from demur.seats.api.clients import Conversation, ProviderClient
    from demur.seats.api.plain import PlainChat, Said

OLLAMA_CONTEXT = 4096
"""Ollama's smallest default. It drops whatever does not fit, and a request cannot raise the size."""
LARGEST_ASSUMED_CONTEXT = 200_000
"""Larger listed sizes often depend on the account, include room kept for output, or cost more."""
SCHEMA_BESIDE_TOOLS = ("openai", "anthropic")
"""Gemini before 3 and Groq refuse the pair. Under a schema, vLLM and Ollama silently never call a tool."""
PLAIN = ("mistral", "deepseek", "ollama", "openai-compatible")
"""Those that speak Chat Completions and nothing more."""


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
        if (package := PROVIDERS[provider].package) and not _installed(package):
            raise DemurError(f"{provider} needs an extra. Run: {install_command(provider)}")
        self._model = model
        self._endpoint = find_endpoint(provider, settings)
        self._key_names = [*key_names, *filter(None, [self._endpoint.key_name])]
        self._dialect: ProviderClient | None = None
        self._plain: PlainChat | None = None
        self._takes_schema = provider != "deepseek"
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
        if not self._plain_chat() or self.explores:
            self._connect()

    def _plain_chat(self) -> "PlainChat | None":
        if self._plain is not None:
            return self._plain
        if self._endpoint.provider in PLAIN:
            from demur.seats.api.plain import PlainChat

            self._plain = PlainChat(self._endpoint, self._model, self.timeout)
        elif self._endpoint.provider == "anthropic":
            from demur.seats.api.messages import PlainMessages

            self._plain = PlainMessages(self._endpoint, self._model, self.timeout)
        elif self._endpoint.provider == "openai":
            from demur.seats.api.responses import PlainResponses

            self._plain = PlainResponses(self._endpoint, self._model, self.timeout)
        return self._plain

    def _connect(self) -> "ProviderClient":
        if self._dialect is None:
            from demur.seats.api.clients import ProviderClient

            self._dialect = ProviderClient(self._endpoint, self._model, self.timeout)
        return self._dialect

    async def ask(self, request: Request) -> Answer:
        from demur.seats.api.http import repeating_if

        with repeating_if(request.trail.repeat):
            return await self._ask(request)

    async def _ask(self, request: Request) -> Answer:
        if not (self.explores and request.view):
            if (plain := self._plain_chat()) and plain.takes(request):
                return await self._send_plainly(plain, request)
            return (await self._send(request, None))[1]
        from demur.seats.api.tools import Exploration

        browser = Browser(request.view.vault, request.view.snapshot, self._key_names)
        try:
            return await Exploration(self, request, browser, self._send).answer()
        except SeatError as error:
            if error.cause in ("error", "bad_model") and "tool" in str(error).lower():
                raise with_fix(error, "If it takes no tools, remove explore = true.") from None
            raise

    async def _send_plainly(self, plain: "PlainChat", request: Request) -> Answer:
        said = None
        if self._takes_schema:
            try:
                said = await plain.ask(request, native=True)
            except SchemaRefusedError:
                self._takes_schema = False
        if said is None:
            said = await plain.ask(request, native=False)
        if isinstance(said, bytes):
            said = _said(await self._connect().read(request, said))
        return self._answer(said)

    async def _send(
        self, request: Request, conversation: "Conversation | None"
    ) -> "tuple[ModelResponse, Answer]":
        dialect, response = self._connect(), None
        if self._takes_schema and (not conversation or self._endpoint.provider in SCHEMA_BESIDE_TOOLS):
            try:
                response = await dialect.ask(request, conversation, native=True)
            except SchemaRefusedError:
                self._takes_schema = False
        response = response or await dialect.ask(request, conversation, native=False)
        return response, self._answer(_said(response))

    def _answer(self, said: "Said") -> Answer:
        sent, received, *_ = said.tokens
        return Answer(
            text=said.text,
            model=said.model,
            input_tokens=sent if sent > 0 else None,
            output_tokens=received if sent > 0 else None,
            cost=self._cost(said) if sent > 0 or self._free else None,
            cut_off=said.cut_off,
        )

    def _cost(self, said: "Said") -> float | None:
        if self.settings.price or self._free:
            return self.price(*said.tokens[:2])
        served = listed_price(self._endpoint, said.model or self._model, *said.tokens)
        return listed_price(self._endpoint, self._model, *said.tokens) if served is None else served

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        if self.settings.price:
            return super().price(input_tokens, output_tokens)
        return 0.0 if self._free else listed_price(self._endpoint, self._model, input_tokens, output_tokens)

    async def close(self) -> None:
        speakers, self._dialect, self._plain = (self._dialect, self._plain), None, None
        for each in speakers:
            if each:
                await each.wire.aclose()


def _said(response: "ModelResponse") -> "Said":
    from demur.seats.api.plain import Said

    if response.finish_reason == "content_filter":
        raise SeatError("error", "the model refused, or a content filter stopped it. Seat another model.")
    if response.finish_reason == "error" or not (response.parts or response.finish_reason):
        raise SeatError("error", "the server sent no finished reply. Check base_url, or try again.")
    usage = response.usage
    return Said(
        text="".join(part.content for part in response.parts if part.part_kind == "text"),
        model=response.model_name or None,
        cut_off=response.finish_reason == "length",
        tokens=(usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cache_write_tokens),
    )


def _installed(package: str) -> bool:
    try:
        return find_spec(package) is not None
    except ModuleNotFoundError:
        return False

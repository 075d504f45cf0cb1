"""The interface between the floor and anything that can answer.

A seat turns one request into one answer, or raises `SeatError`. It never judges the reply: parsing,
validation and repair belong to the floor.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import ConfigDict, Field

from demur.model import Frozen
from demur.subjects.text.subject import Snapshot

MAX_REPLY_BYTES = 4_000_000
MOST_LOOKUPS = 12
LONGEST_DRAFT = 50_000
"""How much of a reply is shown while it is written."""
IT_SAID = " It said: "
"""In a `SeatError`, comes before output that may hold the seat's opinion, and so is sealed like a reply."""
TURNED_AWAY = (401, 402, 403, 404, 405, 413, 429, 501)
"""With these statuses no model has written anything."""
_ECHO = (
    r"parsing tool call|failed to parse input|failed_generation\W{1,3}:"
    r"|(?:parsing|validation) failed: (?:text|value):|error executing tool|last StructuredOutput error"
)
"""What comes before a model's words: in Ollama, llama.cpp, Groq, OpenCode, Gemini CLI and Claude Code."""

_CHEAP_TEXT = re.compile(rb" ?(?<![A-Za-z0-9])[A-Za-z][a-z]{1,11}(?![a-z0-9])| {2,}")

Effort = Literal["low", "medium", "high"]

Limit = Literal["calls", "bytes", "context", "time", "budget"]

Cause = Literal[
    "not_logged_in", "usage_limit", "bad_model", "timeout", "unknown_flag", "unreachable", "too_large",
    "budget", "error",
]  # fmt: skip


class Price(Frozen):
    """US dollars for a million tokens."""

    model_config = ConfigDict(extra="forbid")

    input: float = Field(ge=0)
    output: float = Field(ge=0)


class SeatSettings(Frozen):
    """One `[seats.NAME]` table. It is recorded with the case, so it names keys and never holds one."""

    model_config = ConfigDict(extra="forbid")

    model: str | None = None
    command: tuple[str, ...] | None = Field(default=None, min_length=1)
    base_url: str | None = None
    api_key_env: str | None = None
    pass_env: tuple[str, ...] = ()
    lab: str | None = None
    context_tokens: int | None = Field(default=None, ge=1000)
    max_output_tokens: int | None = Field(default=None, gt=0)
    timeout: float | None = Field(default=None, gt=0, le=86_400)
    concurrency: int | None = Field(default=None, gt=0)
    price: Price | None = None
    explore: bool = False
    effort: Effort | None = None
    """How much the model thinks before it answers. None leaves that to the provider."""
    headers: dict[str, str] = Field(default_factory=dict)
    """By HTTP header, the name of the variable that holds its value."""
    acp: bool = False
    """Whether `command` starts an agent that speaks the Agent Client Protocol."""
    pass_files: tuple[str, ...] = ()
    """The files and folders, such as its login, that an ACP agent may read and write in its sandbox."""
    sandbox: bool = True
    """Whether an ACP agent runs in a sandbox."""

    def __hash__(self) -> int:
        return hash((self.model, self.command))

    @property
    def key_names(self) -> list[str]:
        """The environment variables whose values this seat sends, and which are therefore secrets."""
        return [*filter(None, [self.api_key_env]), *self.headers.values()]


class View(NamedTuple):
    """The frozen repository, and where its objects are kept."""

    snapshot_dir: Path
    snapshot: Snapshot


@dataclass
class TurnBudget:
    """The budget of one turn, which a seat must consult when the turn takes several requests."""

    reserve: Callable[[float], bool] = lambda _: True
    """Reserves this many US dollars for the whole turn. False if the budget does not allow it."""
    repeat: Callable[[], bool] = lambda: True
    """Whether the budget allows sending again a request that may already have been billed."""
    write_off: Callable[[], None] = lambda: None
    """Counts the attempt that has just failed at its worst case, since it may have been billed."""
    so_far: "Answer | None" = None
    """What the turn has looked up and cost, should it fail now."""

    def add_unused(self, answer: "Answer") -> None:
        """Count the tokens and cost of a reply that was paid for and cannot be used."""
        before = self.so_far or Answer(text="", cost=0.0)
        cost = None if answer.cost is None or before.cost is None else answer.cost + before.cost
        totals = {
            "input_tokens": (before.input_tokens or 0) + (answer.input_tokens or 0),
            "output_tokens": (before.output_tokens or 0) + (answer.output_tokens or 0),
            "cost": cost,
        }
        self.so_far = before.model_copy(update=totals)


@dataclass(frozen=True)
class Request:
    """What a seat is asked in one turn."""

    case: str
    turn: str
    seat: str
    kind: str
    system: str
    material: str
    """The start of the prompt. It is the same in every round, so that a provider can cache it."""
    task: str
    schema: dict[str, Any]
    """Self-contained and in the strict subset: no `$ref`, no extra properties, null through `anyOf`."""
    max_output_tokens: int
    view: View | None = None
    budget: TurnBudget = field(default_factory=TurnBudget, compare=False)
    writing: Callable[[str], None] | None = field(default=None, compare=False)
    """A seat that can stream gives this all of its raw reply so far, as often as it likes."""
    status: Callable[[Literal["working", "paused"], str], None] = field(
        default=lambda *_: None, compare=False
    )
    """A seat tells this how its call is going. The text is shown under the seal, so it quotes no model."""

    @property
    def prompt(self) -> str:
        return self.material + self.task

    @property
    def schema_instruction(self) -> str:
        """Text to add to the prompt for a model that cannot be given the schema in any other way."""
        return f"\n\nReply with one JSON object that fits this schema:\n{json.dumps(self.schema)}"

    def as_json(self) -> dict[str, Any]:
        """The request as command seats and waiting seats get it."""
        names = ("case", "turn", "seat", "kind", "system", "prompt", "schema")
        return {name: getattr(self, name) for name in names}


class Lookup(Frozen):
    """One call of a tool by a seat that explores."""

    tool: str
    arguments: str
    result: str


class Answer(Frozen):
    """A seat's raw reply and its usage. A field is None if the seat did not report it."""

    text: str
    model: str | None = None
    """The model that answered, as the server named it."""
    input_tokens: int | None = None
    """Cached ones included."""
    output_tokens: int | None = None
    cost: float | None = None
    cut_off: bool = False
    off_schema: bool = False
    """Whether the server says that the text does not fit the schema, and must not be used."""
    estimated: bool = False
    """Whether the token counts hold a guess."""
    prompt_tokens: int | None = None
    """The input tokens of the first request, where the counts are sums over several."""
    lookups: tuple[Lookup, ...] = ()
    limit: Limit | None = None
    """The cap that ended the lookups, if one did."""


class SeatError(Exception):
    """A turn that brought no answer. The message gives the cause and the fix, without the seat's name.

    A request that is too long gets no fix here, since only the floor knows whether it can send less.
    """

    def __init__(self, cause: Cause, message: str, *, billed: bool = False) -> None:
        super().__init__(message)
        self.cause: Cause = cause
        self.billed = billed or cause == "timeout"
        """Whether the call may have been billed in full, though no reply came of it."""

    def with_fix(self, fix: str) -> "SeatError":
        """Return this error with one more sentence of advice, placed before any sealed output."""
        shown, mark, sealed = str(self).partition(IT_SAID)
        return SeatError(self.cause, f"{shown} {fix}{mark}{sealed}", billed=self.billed)


class Seat(ABC):
    """Anything that can answer a request.

    Building a seat checks its settings and may raise `DemurError`, but starts and downloads nothing.
    """

    reads_disk = False
    """Whether it could open the record, and so read another seat's sealed reply."""
    answers_later = False
    explores = False
    """Whether it reads the request's `view`."""
    metered = False
    """Whether it bills by the token, so that a budget cannot be kept unless its price is known."""
    reports_cost = False
    """Whether its answers may give their cost, though it has no price."""
    too_small_to_trust = False
    """Final only after `prepare`."""

    def __init__(self, name: str, settings: SeatSettings) -> None:
        self.name = name
        self.settings = settings
        self.model = settings.model
        """What reports call it. Final only after `prepare`."""
        self.lab = settings.lab
        self.context_tokens = settings.context_tokens or 128_000
        self.max_output_tokens = settings.max_output_tokens or min(16_000, self.context_tokens // 4)
        self.cap_after_cut: int | None = None
        """The output cap for a second try when a reply was cut off. None if the cap cannot be raised."""
        self.timeout = settings.timeout or 600.0
        """The floor cancels `ask` after this many seconds."""
        self.queue = f"seat {name}"
        self.concurrency = settings.concurrency or 8
        """The floor lets this many calls run at once among the seats that share a `queue`."""

    async def prepare(self) -> None:  # noqa: B027
        """Do what is slow and needed once, before the subject is split to fit the seat."""

    @abstractmethod
    async def ask(self, request: Request) -> Answer:
        """Answer once. When cancelled, leave nothing running."""

    async def close(self) -> None:  # noqa: B027
        """Release whatever `prepare` and `ask` took."""

    def price(self, input_tokens: int, output_tokens: int) -> float | None:
        """What a call of this size costs in US dollars, or None when that is unknown."""
        if (price := self.settings.price) is None:
            return None
        return (input_tokens * price.input + output_tokens * price.output) / 1e6

    def worst_price(self, input_tokens: int, output_tokens: int) -> float | None:
        """The most that a call of this size can cost, whatever the provider's cache does."""
        return self.price(input_tokens, output_tokens)


def most_tokens(text: str) -> int:
    """The most tokens that a provider will count in this text. It is for limits on cost, and errs high.

    No tokenizer makes more than one token of a byte, and none makes more than one of two bytes of a short
    English word or of indentation.
    """
    data = text.encode(errors="replace")
    return len(data) - sum(map(len, _CHEAP_TEXT.findall(data))) // 2


def own_words(said: str) -> str:
    """An error's text, up to where it starts to quote a model. Only this part is searched for the cause."""
    return re.split(_ECHO, said, maxsplit=1, flags=re.IGNORECASE)[0]

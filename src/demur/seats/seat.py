"""The interface between the floor and anything that can answer.

A seat turns one request into one answer, or raises `SeatError`. It never judges the reply: parsing,
validation and repair belong to the floor.
"""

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


class View(NamedTuple):
    """The frozen repository, and where its objects are kept."""

    vault: Path
    snapshot: Snapshot


@dataclass
class TurnBudget:
    """What the floor and a seat share while one turn takes several requests."""

    secure: Callable[[float], bool] = lambda _: True
    """Asks that the whole turn may cost this many US dollars."""
    repeat: Callable[[], bool] = lambda: True
    """Asks to send a request again whose reply broke off, and which may have been billed."""
    so_far: "Answer | None" = None
    """What the turn has looked up and cost, should it fail now."""


@dataclass(frozen=True)
class Request:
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
    trail: TurnBudget = field(default_factory=TurnBudget, compare=False)
    writing: Callable[[str], None] | None = field(default=None, compare=False)
    """A seat that can stream gives this all of its raw reply so far, as often as it likes."""

    @property
    def prompt(self) -> str:
        return self.material + self.task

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
    """What came back, unjudged. None means that the seat did not say."""

    text: str
    model: str | None = None
    """The model that answered, as the server named it."""
    input_tokens: int | None = None
    """Cached ones included."""
    output_tokens: int | None = None
    cost: float | None = None
    cut_off: bool = False
    estimated: bool = False
    """Whether the token counts hold a guess."""
    prompt_tokens: int | None = None
    """The input tokens of the first request, where the counts are sums over several."""
    lookups: tuple[Lookup, ...] = ()
    limit: Limit | None = None
    """The cap that ended the lookups, if one did."""


class SeatError(Exception):
    """A turn that brought no answer. The message gives the cause and the fix, without the seat's name."""

    def __init__(self, cause: Cause, message: str, *, billed: bool = False) -> None:
        super().__init__(message)
        self.cause: Cause = cause
        self.billed = billed or cause == "timeout"
        """Whether the call may have been billed in full, though no reply came of it."""


class Seat(ABC):
    """Building a seat checks its settings and raises `DemurError`, but starts and downloads nothing."""

    reads_disk = False
    """Whether it could open the record, and so break a seal."""
    answers_later = False
    explores = False
    """Whether it reads the request's `view`."""
    metered = False
    """Whether it bills by the token, so that a budget is empty words without its price."""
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

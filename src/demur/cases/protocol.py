"""All that a protocol may do: give a seat a turn, and ask code for a fact.

Every turn and fact has a stable key. The floor answers from the record when it can, so resuming a case,
answering for a waiting seat and showing an open case are one act: the protocol's function runs again.
"""

import typing
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, Generic, NamedTuple, TypeVar

from demur.cases.outcome import Failure, Outcome
from demur.cases.report import Report
from demur.cases.store.entries import Opened
from demur.cases.store.history import History
from demur.errors import DemurError
from demur.model import Frozen
from demur.registry import PROTOCOLS
from demur.reports.annotations import Annotation, Rule
from demur.reports.blocks import View
from demur.reports.html.markup import Part
from demur.subjects.text.parts import Part as SubjectPart
from demur.subjects.text.queries import FactT, Query
from demur.subjects.text.subject import Snapshot, Subject

T = TypeVar("T")
ReplyT = TypeVar("ReplyT", bound=Frozen)
BriefT = TypeVar("BriefT", bound=Frozen)
OutcomeT = TypeVar("OutcomeT", bound=Outcome)

JUST_SAID = "just said"
"""The context in which a new reply is validated. A limit checked only then never voids a recorded one."""


class Decision(Frozen):
    """A reply that can let work pass. The floor reads such a reply strictly whenever it does."""

    @property
    def approves(self) -> bool:
        """Whether this reply, if it is taken as the answer, helps the work to pass."""
        raise NotImplementedError

    def omits_objection(self, text: str) -> bool:
        """Whether the same seat's unusable text shows an objection that this reply lacks."""
        return False


class SeatInfo(Frozen):
    """What a protocol knows of a seat."""

    name: str
    model: str | None = None
    lab: str | None = None
    context_tokens: int = 128_000
    max_output_tokens: int = 16_000
    too_small_to_trust: bool = False
    explores: bool = False
    """Whether it can read the frozen repository."""


@dataclass(frozen=True)
class Turn(Generic[ReplyT]):
    key: str
    """Unique in the case, such as `part-3/cross/a`."""
    seat: str
    kind: str
    system: str
    material: str
    """The start of the prompt. Keep it and `system` the same in every round, so that caches hit."""
    task: str
    reply: type[ReplyT]
    """The schema is made from this. Give its fields descriptions; one that may be null needs a default."""
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By field name, at any depth, the values that the schema lists. The protocol deals with any other."""
    max_output_tokens: int | None = None
    snapshot: Snapshot | None = None
    """The repository that a seat which explores may read."""
    users_say: bool = False
    """Whether an external seat's answer is the user's own say, and so no call and no cost."""
    streams: bool = False
    """Whether the reply's `text` field is shown as it is written. It never is while a round is sealed."""
    part: SubjectPart | None = field(default=None, compare=False)
    """The part of the subject that counts as read once this turn is answered."""
    split: "Split[ReplyT] | None" = field(default=None, compare=False)
    """What to ask in its place if it proves too long for the seat. Without this, such a turn fails."""

    def __post_init__(self) -> None:
        """The prompt is the material and then the task, and a fence must end on a line of its own."""
        if self.material and not self.task.startswith("\n"):
            object.__setattr__(self, "task", f"\n\n{self.task}")

    @property
    def size(self) -> int:
        """How many characters the seat is sent."""
        return len(self.system) + len(self.material) + len(self.task)


@dataclass(frozen=True)
class Split(Generic[ReplyT]):
    """How a turn that is too long is asked in smaller turns. Most protocols use `sizing.ask_to_fit`."""

    turns: Callable[[float], Sequence[Turn[ReplyT]]]
    """Turns that each have at most this share of the material. The floor gives them their keys."""
    join: Callable[[Sequence[ReplyT]], ReplyT] | None = None
    """How `Floor.ask` makes one reply of theirs. Without this, use `Floor.ask_in_pieces`."""
    seat: SeatInfo | None = None
    """If given, a turn that this seat is too small for is split before any call. The share is then one of
    the whole request, and `turns` must give nothing once the smallest request is reached."""


@dataclass(frozen=True)
class Piece(Generic[ReplyT]):
    """A turn that was not split any further, and its reply. The reply is None if the turn failed."""

    turn: Turn[ReplyT]
    reply: ReplyT | None


class Floor(typing.Protocol):
    @property
    def failures(self) -> Sequence[Failure]:
        """The turns that have failed so far, by key."""

    async def ask(self, turn: Turn[ReplyT]) -> ReplyT | None:
        """The seat's reply, or None when the turn failed. A malformed reply first gets one repair turn."""

    async def ask_in_pieces(self, turn: Turn[ReplyT]) -> list[Piece[ReplyT]]:
        """Like `ask`, but if the turn is split, each smaller turn that was asked comes with its own reply."""

    async def query(self, key: str, query: Query[FactT]) -> FactT:
        """A fact about the user's machine, found once."""

    async def together(self, work: Iterable[Awaitable[T]]) -> list[T]:
        """Run all at once. If one must wait for a seat, the others finish first."""

    async def sealed(self, work: Iterable[Awaitable[T]], kinds: Sequence[str] = ()) -> list[T]:
        """Like `together`, but nothing that is said shows anywhere until all have finished.

        Give `kinds` if the round has turns of several kinds. Sealed rounds run one after another.
        """

    def so_far(self, outcome: Outcome) -> None:
        """What to report should the case stop here. Call it before the first turn, with nothing sealed."""


class AgentNotes(NamedTuple):
    """What a coding agent is told about an outcome on every page. It must hold no seat's words."""

    lines: Sequence[str] = ()
    counts: Mapping[str, int] = {}
    """Problems by their noun, such as `unread file`. A count of zero is not shown."""
    before_answer: Mapping[str, str] = {}
    """By the kind of turn, what to do before answering it."""
    has_more: bool = True
    """Whether the report folds anything that `show` can unfold."""


QueryHandler = Callable[[Any, Any], Awaitable[Frozen]]
"""A function that takes a query and a `demur.cases.queries.QueryContext`, and finds the fact."""


@dataclass(frozen=True, eq=False)
class Protocol(Generic[BriefT, OutcomeT]):
    """All that shared code knows of one kind of case. A feature builds it in its `definition.py`."""

    name: str
    version: int
    """Raise it when turn keys, or the meaning of recorded replies, change."""
    brief: type[BriefT]
    """Everything that `run` needs. It is recorded when the case opens."""
    outcome: type[OutcomeT]
    run: Callable[[Floor, BriefT], Awaitable[OutcomeT]]
    report: Callable[[OutcomeT, View], Report]
    cache_key: Callable[[Opened], str] | None = None
    """A key that is equal for two cases when one can stand for the other. None: the whole brief counts."""
    confirm_reuse: Callable[[History, Opened, Any], Awaitable[bool]] | None = None
    """A last test of a stored case, for what it read that no key covers. It is given a `QueryContext`."""
    retries: bool = True
    """Whether `demur resume` may try its failed turns again. Not so where a feature does that itself."""
    queries: Mapping[type[Query[Any]], QueryHandler] = field(default_factory=dict)
    """Its own kinds of query. Finding quotes and running checks need no entry."""
    annotations: Callable[[OutcomeT], Iterable[Annotation]] = lambda _: ()
    """What SARIF and GitHub Actions show."""
    annotation_rules: Mapping[str, Rule] = field(default_factory=dict)
    gaps: Callable[[OutcomeT], Iterable[str]] = lambda _: ()
    """What kept the case from being complete, apart from failed turns."""
    page: Callable[[OutcomeT, Subject | None, View], list[Part]] | None = None
    """Its own layout of the report's body on the HTML page. The first part should be a summary."""
    page_shows_subject: bool = False
    """Whether the HTML page shows the brief's `subject`."""
    agent_notes: Callable[[OutcomeT], AgentNotes] = lambda _: AgentNotes()
    offers_tests: bool = False
    """Whether the files that `demur apply` writes are tests that a model wrote."""
    nothing_to_apply: str = "Run: demur list"
    """The next step when `demur apply` finds no change in the case."""


AnyProtocol = Protocol[Any, Any]


def find_protocol(name: str) -> AnyProtocol:
    """The protocol that a record names. It is imported when it is first asked for."""
    if name not in PROTOCOLS:
        raise DemurError(f"this version of demur has no protocol named {name!r}. Upgrade demur.")
    protocol: AnyProtocol = resolve_name(PROTOCOLS[name])
    return protocol

"""What every case ends in. Reports are views of these values and of nothing else."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from pydantic import ConfigDict, Field

from demur.model import Frozen
from demur.subjects.text.edits import ChangeSet

EXIT_CODES = {"pass": 0, "nothing_to_review": 0, "closed": 0, "done": 0, "incomplete": 3, "waiting": 4}
"""Any other verdict needs a person, and gives 1."""


class Usage(Frozen):
    """Tokens are estimated for a seat that reports none."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    """US dollars, or None when the cost of any call is unknown."""
    estimated: bool = False
    """Whether any token count is an estimate."""


class Failure(Frozen):
    """A turn that brought no usable reply. The reason never quotes one."""

    turn: str
    seat: str
    cause: str
    reason: str


class Pending(Frozen):
    """A request that waits for `demur answer`."""

    case: str
    turn: str
    seat: str
    kind: str
    system: str
    prompt: str
    reply_schema: dict[str, Any] = Field(alias="schema")

    model_config = ConfigDict(serialize_by_alias=True)


class Mark(Frozen):
    """What a person said, after the case closed, of one thing in its outcome."""

    id: str
    mark: str
    reason: str | None = None


class Outcome(Frozen):
    """A protocol sets the verdict, `complete`, the title and its warnings. The floor attaches the rest."""

    case: str = ""
    protocol: str
    verdict: str
    complete: bool
    title: str = ""
    notice: str | None = None
    """Said before everything else in every report."""
    failures: tuple[Failure, ...] = ()
    warnings: tuple[str, ...] = ()
    waiting: tuple[Pending, ...] = ()
    usage: Usage = Usage()
    usage_by_kind: dict[str, Usage] = Field(default_factory=dict)
    closed: bool = False
    marks: tuple[Mark, ...] = ()
    """In the order in which they were made. The last on an id holds."""
    reused: bool = False
    """Whether this is an earlier case on the same terms, returned with no call."""
    running: bool = Field(default=False, exclude=True)
    """Whether a process was running the case when it was looked at. It is no part of the record."""

    @property
    def exit_code(self) -> int:
        return EXIT_CODES.get(self.verdict, 1)

    def markable(self) -> Mapping[str, Sequence[str]]:
        """By id, the marks that it takes."""
        return {}

    def titles(self) -> Mapping[str, str]:
        """By id, one line that says what each markable thing is."""
        return {}

    def open_ids(self) -> tuple[str, ...]:
        """The findings that nobody has fixed or dismissed, for a list of cases."""
        return ()

    def offer(self) -> "ChangeSet | None":
        """The changes that `demur apply` can make, by id."""
        return None

    def with_marks(self, marks: Sequence[Mark]) -> Self:
        """The outcome that closed the case, as these marks leave it."""
        return self.model_copy(update={"marks": tuple(marks)})


class LookedUp(Frozen):
    """One call of a tool by a seat that explores."""

    tool: str
    arguments: str
    result: str


class Exchange(Frozen):
    """One turn, word for word."""

    turn: str
    seat: str
    kind: str
    system: str
    prompt: str
    reply: str | None = None
    """As it arrived, but for masked secrets. None while it is sealed or awaited, or if none came."""
    model: str | None = None
    problem: str | None = None
    """Why there is no reply here, or why it could not be used."""
    lookups: tuple[LookedUp, ...] = ()
    """Empty while the turn is sealed."""
    limit: str | None = None
    """The cap that ended the lookups: calls, bytes, context, time or budget."""
    borrowed_from: str | None = None
    """The case in which this very request was answered and paid for."""


class Transcript(Frozen):
    case: str
    exchanges: tuple[Exchange, ...]

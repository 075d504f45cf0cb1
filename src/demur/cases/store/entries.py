"""What a record can hold. Stored records must always open, so a new field needs a default."""

from functools import cache
from typing import Any, Literal, get_args

from pydantic import Field

from demur.model import Frozen
from demur.seats.seat import IT_SAID, Answer


class Stamped(Frozen):
    time: str = ""
    """UTC, in ISO form. The record sets it."""


class Opened(Stamped):
    type: Literal["opened"] = "opened"
    case: str
    protocol: str
    version: int
    title: str
    brief: dict[str, Any]
    seats: dict[str, dict[str, Any]]
    """Each seat's settings, which name keys and never hold one."""
    checks: dict[str, dict[str, Any]] = Field(default_factory=dict)
    max_cost: float | None = None
    warnings: tuple[str, ...] = ()
    lenders: tuple[str, ...] = ()
    """Cases whose answers this one takes, where it would send the same seat the same request."""
    shares_budget: bool = False
    """Whether `max_cost` is that of a whole batch."""
    spent_before: float = 0
    """US dollars of `max_cost` that went to earlier cases: one that it tries again, or a fix's review."""
    signature: str = ""
    """Shows that this machine wrote the seats and checks, which is what lets `resume` run them."""
    signs_lines: bool = False
    """Whether every line is signed too. If the last is not, `signature` reads as empty."""

    @property
    def tree(self) -> str | None:
        """The frozen repository around the subject, if there is one."""
        return ((self.brief.get("subject") or {}).get("snapshot") or {}).get("tree")


class Sealed(Stamped):
    """From here until `Unsealed`, no reply is shown."""

    type: Literal["sealed"] = "sealed"
    kinds: tuple[str, ...] = ()
    """The kinds of request that belong to the round. If empty, those that came before the first reply."""


class Unsealed(Stamped):
    type: Literal["unsealed"] = "unsealed"


class Asked(Stamped):
    type: Literal["asked"] = "asked"
    turn: str
    seat: str
    kind: str
    system: str
    material: str
    task: str
    reply_schema: dict[str, Any]
    max_output_tokens: int
    later: bool = False
    """Whether it waits for `demur answer`."""
    free: bool = False
    """Whether the answer is the user's own say or a script's, which counts as no call."""


class Reserved(Stamped):
    """A call that may be billed is about to go out. If its end is never recorded, it was interrupted."""

    type: Literal["reserved"] = "reserved"
    turn: str
    seat: str
    cost: float = 0
    """US dollars that the budget holds for the whole call: its worst case, or 0 if there is no limit."""
    raised: bool = False
    """Whether it replaces the last figure, as when the call needs one more request."""


class Answered(Stamped):
    type: Literal["answered"] = "answered"
    turn: str
    seat: str
    answer: Answer
    seconds: float = 0
    reply: dict[str, Any] | None = None
    """The answer as it was understood, or None if it could not be used."""
    problem: str | None = None
    on_trust: bool = False
    """Whether the seat could have read another's sealed reply from the disk."""
    borrowed_from: str | None = None
    """The case that made the call. The answer's tokens, cost and seconds were spent there."""
    lost: float = 0
    """US dollars that the budget also counts: the worst case of each attempt that broke off."""
    broke_off: bool = False
    """Whether an earlier attempt broke off and may have been billed, which the answer's cost leaves out."""


class Failed(Stamped):
    type: Literal["failed"] = "failed"
    turn: str
    seat: str
    cause: str
    reason: str
    called: bool = True
    """False when the request was never sent."""
    so_far: Answer | None = None
    """What a seat that explores had looked up and cost by then."""
    cost_unknown: bool = False
    """Whether the seat has no price, or may have been billed for a reply that never came whole."""
    charged: float = 0
    """US dollars that the budget counts for it: the worst case, if it may have been billed."""
    broke_off: bool = False
    """Whether an earlier attempt broke off and may have been billed."""
    split_to: float | None = None
    """If the request was too long and smaller turns take its place: the share of its material in each."""

    @property
    def quotes_seat(self) -> bool:
        return IT_SAID in self.reason

    @property
    def is_lost_objection(self) -> bool:
        """Whether it notes that a repair turn dropped an objection. Even that shows what the seat thought."""
        return self.turn.endswith("/repair/lost")

    @property
    def telling(self) -> bool:
        """Whether it shows what the seat thought, as what it looked up does."""
        return self.quotes_seat or self.is_lost_objection or self.so_far is not None


class Found(Stamped):
    type: Literal["found"] = "found"
    key: str
    fact: dict[str, Any]


class Closed(Stamped):
    type: Literal["closed"] = "closed"
    outcome: dict[str, Any]
    open_ids: tuple[str, ...] = ()
    """The outcome's, so that a list of cases need not work them out."""


class Marked(Stamped):
    """A person's word on one thing in the outcome. It follows `Closed`, and a correction is another."""

    type: Literal["marked"] = "marked"
    id: str
    mark: str
    reason: str | None = None
    verdict: str | None = None
    """The case's, once this mark is taken in, so that a list of cases need not work it out."""
    open_ids: tuple[str, ...] = ()
    """Likewise."""


class Written(Frozen):
    path: str
    digest: str
    """SHA-256 of the file as it was left."""
    holds: tuple[str, ...]
    """Every id that is in it by now."""


class Applied(Stamped):
    """What `demur apply` wrote. It follows `Closed`."""

    type: Literal["applied"] = "applied"
    ids: tuple[str, ...]
    files: tuple[Written, ...]


Entry = Opened | Sealed | Unsealed | Asked | Reserved | Answered | Failed | Found | Closed | Marked | Applied


def entry_from(value: Any) -> Entry:
    """Raises `ValueError` for anything else."""
    named = value.get("type") if isinstance(value, dict) else None
    if not isinstance(named, str) or named not in _kinds():
        raise ValueError("it is of no known type")
    return _kinds()[named].model_validate(value)


@cache
def _kinds() -> dict[str, type[Entry]]:
    return {get_args(kind.model_fields["type"].annotation)[0]: kind for kind in get_args(Entry)}

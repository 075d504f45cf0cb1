"""The result of a debate, and its whole state while it is open. Closed cases store it, so a new field
needs a default. Turns are numbered from 1 with no gap; demands are D1, D2 and so on.
"""

from typing import Literal

from demur.cases.outcome import Outcome
from demur.model import Frozen
from demur.subjects.text.queries import Place

Move = Literal["counter", "steelman", "question", "concede", "ground"]
Action = Literal["accept", "direct", "challenge", "interject", "source", "end", "decide"]
Stage = Literal["opening", "round_two", "open_floor", "synthesis", "closed"]
Ending = Literal["referee", "chair", "decided", "turns", "steers", "stalled", "failed"]

MOVES: tuple[Move, ...] = ("counter", "steelman", "question", "concede", "ground")
CHAIR = "chair"


class Debater(Frozen):
    seat: str
    model: str | None = None
    lab: str | None = None


class Speech(Frozen):
    """One numbered turn. The chair's challenges and interjections are numbered too, under seat `chair`."""

    number: int
    seat: str
    move: Literal["open", "counter", "steelman", "question", "concede", "ground", "challenge", "interject"]
    text: str = ""
    failed: bool = False
    failure: str | None = None
    """Why it failed."""
    round: int = 1
    """1 is sealed, 2 is the round in which everyone answers another, 3 is all that follows."""
    target: int | None = None
    """The turn that it was told to answer."""
    replies_to: int | None = None
    """The turn that it answered: its own choice if that is another's turn, or else the target."""
    called_by: Literal["rule", "referee", "default", "chair"] = "rule"
    note: str | None = None
    """What code changed in the referee's ruling, and why."""
    quote: str | None = None
    evidence: Literal["found", "absent", "none"] = "none"
    place: Place | None = None
    demand: str | None = None
    challenges: bool = False
    """Whether it stands against the turn that it answered."""
    concession: Literal["free", "ordered", "refused"] | None = None
    """Only `free` is a changed mind."""
    refusal: str | None = None
    restates: int | None = None
    """The earlier turn that this says again."""


class Position(Frozen):
    """A seat's latest turn in its own cause: a steelman, a question or an ordered concession is none."""

    seat: str
    turn: int
    text: str
    changed_mind: bool = False


class Disagreement(Frozen):
    """One seat's challenge to a turn of another's, in its own words."""

    seat: str
    turn: int
    text: str
    against: str
    target: int
    status: Literal["standing", "withdrawn", "conceded"] = "standing"
    """`withdrawn` by its author, or `conceded` by the seat that it was against; both freely."""
    settled_in: int | None = None


class Demand(Frozen):
    """A request for evidence, in the words of the seat that made it."""

    id: str
    seat: str
    turn: int
    text: str
    of: str | None = None
    target: int | None = None
    """The turn whose claim wants evidence."""
    met: bool = False
    met_by: str | None = None
    """A seat, or `chair`."""
    met_in: int | None = None


class Ledger(Frozen):
    disagreements: tuple[Disagreement, ...] = ()
    demands: tuple[Demand, ...] = ()


class Suggestion(Frozen):
    """Who speaks next, as the referee ruled and code corrected. With `end`, no speaker and no target."""

    speaker: str | None = None
    move: Literal["counter", "steelman", "question", "concede", "ground", "end"]
    target: int | None = None
    by: Literal["referee", "default", "chair"] = "referee"
    note: str | None = None


class Steer(Frozen):
    """One thing that the chair did."""

    after: int
    """The last turn before it."""
    action: Action
    speaker: str | None = None
    move: Move | None = None
    target: int | None = None
    text: str | None = None
    """For a source, None: its text is in the record."""
    name: str | None = None
    meets: str | None = None
    refused: str | None = None
    """Why it could not be used. The chair is then asked again."""


class Debate(Outcome):
    protocol: Literal["debate"] = "debate"
    verdict: Literal["waiting", "incomplete", "done"]
    question: str = ""
    origin: str | None = None
    """`CASE:CLAIM` of the review finding under debate."""
    auto: bool = False
    seats: tuple[Debater, ...] = ()
    referee: str = ""
    synthesizer: str = ""
    sources: tuple[str, ...] = ()
    stage: Stage = "opening"
    turns: tuple[Speech, ...] = ()
    positions: tuple[Position, ...] = ()
    ledger: Ledger = Ledger()
    suggestion: Suggestion | None = None
    """What the chair's `accept` would do now."""
    speaking: Suggestion | None = None
    """The turn under way. Its number is one more than the last."""
    steers: tuple[Steer, ...] = ()
    ended: Ending | None = None
    answer: str | None = None
    answered_by: Literal["synthesizer", "chair"] | None = None
    what_would_change_it: str | None = None
    rests_on: tuple[int, ...] = ()
    """The turns that the synthesizer says it relied on."""
    rests_on_unmet_demand: bool = False
    """Set by code for any answer given while a demand is unmet."""
    dissent: tuple[Disagreement, ...] = ()
    unmet_demands: tuple[Demand, ...] = ()
    failed_turns: tuple[int, ...] = ()

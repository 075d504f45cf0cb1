"""What a judge said of each sealed claim. Its labels are a model's, and reports must say so."""

from typing import Literal

from pydantic import Field

from demur.cases.outcome import Outcome
from demur.features.review.protocol.outcome import Position
from demur.model import Frozen
from demur.subjects.text.fences import digest
from demur.subjects.text.queries import Place

Label = Literal["same_fault", "other_fault", "unclear"]


def claim_key(position: Position) -> str:
    """Names a sealed claim by what it says, so that it has one name in every panel."""
    place = position.place
    where = f"{place.file}:{place.line}:{place.side}" if place else ""
    return digest(position.quote or "", where, position.reason)[:16]


class Submitted(Frozen):
    """A sealed claim, with nothing of its author or of what the debate made of it."""

    key: str
    title: str = ""
    quote: str
    reason: str
    place: Place | None = None


class Judgement(Outcome):
    protocol: Literal["judge"] = "judge"
    verdict: Literal["waiting", "incomplete", "done"] = "done"
    seat: str = ""
    model: str | None = None
    bug: str = ""
    claims: tuple[Submitted, ...] = ()
    labels: dict[str, Label] = Field(default_factory=dict)
    """By `claim_key`. Empty when the judge failed, which is neither a hit nor a miss."""
    reasons: dict[str, str] = Field(default_factory=dict)

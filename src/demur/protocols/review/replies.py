"""What a seat may say in a review. A seat that writes in order gives its grounds before its judgement."""

from typing import Literal

from pydantic_core.core_schema import ValidationInfo

from demur.evidence.frozen import Field, Frozen, field_validator
from demur.protocols.floor import JUST_SAID
from demur.protocols.review.outcome import Severity

MOST_CLAIMS = 500


class Raised(Frozen):
    title: str = Field(description="The fault, in one line.")
    file: str
    line: int | None = None
    quote: str = Field(description="The text at fault, copied exactly.")
    reason: str = Field(description="What goes wrong, on which input.")
    severity: Severity


class ReviewReply(Frozen):
    claims: tuple[Raised, ...]
    verdict: Literal["approve", "request_changes"]

    @field_validator("claims")
    @classmethod
    def _not_too_many(cls, claims: tuple[Raised, ...], info: ValidationInfo) -> tuple[Raised, ...]:
        if info.context == JUST_SAID and len(claims) > MOST_CLAIMS:
            raise ValueError(f"{len(claims):,} are too many; give the {MOST_CLAIMS} most serious at most")
        return claims


class Written(Frozen):
    claim: str
    file: str = Field(description="The path of a new file, from the project's root.")
    content: str = Field(description="All of that file.")
    command: tuple[str, ...] = Field(description="The program and its arguments, one to an item. No shell.")


class ProofReply(Frozen):
    proofs: tuple[Written, ...]


class Response(Frozen):
    claim: str
    quote: str | None = Field(None, description="Exact text that decides it, other than the claim's quote.")
    reason: str


class Examined(Response):
    stance: Literal["agree", "dispute", "unsure"]
    severity: Severity | None = Field(None, description="Only if the fault is real, at another severity.")
    same_as: str | None = Field(None, description="Your own claim about the very same fault.")


class CrossReply(Frozen):
    responses: tuple[Examined, ...]


class Defended(Response):
    stance: Literal["maintain", "revise", "withdraw"]
    severity: Severity | None = Field(None, description="With revise, the new severity.")


class DefenceReply(Frozen):
    responses: tuple[Defended, ...]

"""What a seat may say in a review. A seat that writes in order gives its grounds before its judgement."""

import re
from typing import Annotated, Literal, TypeVar

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from demur.cases.prose import count_serious_ratings, may_object, may_report_fault
from demur.cases.protocol import JUST_SAID, Decision
from demur.features.review.protocol.outcome import Severity
from demur.model import Frozen

MOST_CLAIMS = 500
MOST_SUGGESTIONS = 5

_NOT_FIXED = re.compile(r"""stance["']\s*:\s*["'](?!fixed)""", re.IGNORECASE)


class ClaimReply(Frozen):
    title: str = Field(description="The fault, in one line.")
    file: str
    line: int | None = None
    quote: str = Field(description="The text at fault, copied exactly.")
    reason: str = Field(description="What goes wrong, on which input.")
    severity: Severity
    fix: str | None = Field(None, description="How to fix it, in one sentence.")
    rule: str | None = Field(None, description="The project's rule that it breaks, copied exactly, if any.")


class SuggestionReply(Frozen):
    title: str = Field(description="What to improve, in one line.")
    file: str
    line: int | None = None
    quote: str = Field(description="The text that it is about, copied exactly.")
    reason: str


class ClaimsReply(Decision):
    """The reply to a request to correct quotes, whose verdict may rest on claims that it does not repeat."""

    claims: tuple[ClaimReply, ...]
    verdict: Literal["approve", "request_changes"]

    @field_validator("claims")
    @classmethod
    def _not_too_many(cls, claims: tuple[ClaimReply, ...], info: ValidationInfo) -> tuple[ClaimReply, ...]:
        if info.context == JUST_SAID and len(claims) > MOST_CLAIMS:
            raise ValueError(f"{len(claims):,} are too many; give the {MOST_CLAIMS} most serious at most")
        return claims

    @property
    def approves(self) -> bool:
        return all(claim.severity == "minor" for claim in self.claims)

    def omits_objection(self, text: str) -> bool:
        if count_serious_ratings(text) > sum(claim.severity != "minor" for claim in self.claims):
            return True
        if self.claims:
            return self.approves and '"minor"' not in text and may_report_fault(text)
        return may_object(text, approval="approved?|accept(ed)?|pass(ed)?|lgtm|ok")


class ReviewReply(ClaimsReply):
    """A seat's review of one part."""

    suggestions: tuple[SuggestionReply, ...] = ()

    @field_validator("suggestions", mode="before")
    @classmethod
    def _keep_usable(cls, given: object) -> object:
        """A faulty suggestion is not worth a repair turn, unless it has a severity and so may be a claim."""
        entries = [entry for entry in given if isinstance(entry, dict)] if isinstance(given, list) else []
        if any(entry.get("severity") not in (None, "minor") for entry in entries):
            raise ValueError("a fault with a severity belongs under `claims`")
        texts = ("title", "file", "quote", "reason")
        usable = [entry for entry in entries if all(isinstance(entry.get(name), str) for name in texts)]
        return usable[:MOST_SUGGESTIONS]

    @field_validator("verdict")
    @classmethod
    def _says_what_to_change(cls, verdict: str, info: ValidationInfo) -> str:
        if info.context == JUST_SAID and verdict == "request_changes" and info.data.get("claims") == ():
            raise ValueError("request_changes needs at least one entry under the key `claims`")
        return verdict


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


ResponseT = TypeVar("ResponseT", bound=Response)


class Examined(Response):
    stance: Literal["agree", "dispute", "unsure"]
    severity: Severity | None = Field(None, description="Only if the fault is real, at another severity.")
    same_as: str | None = Field(None, description="Another listed claim about the very same fault.")
    fix: str | None = Field(None, description="With agree: how to fix it, naming every place to edit.")


def check_one_each(responses: tuple[ResponseT, ...], info: ValidationInfo) -> tuple[ResponseT, ...]:
    if info.context == JUST_SAID and len({response.claim for response in responses}) < len(set(responses)):
        raise ValueError("give one response for each claim, not several")
    return responses


class CrossReply(Decision):
    responses: Annotated[tuple[Examined, ...], AfterValidator(check_one_each)]

    @property
    def approves(self) -> bool:
        """An examiner cannot clear a claim by itself."""
        return False

    def omits_objection(self, text: str) -> bool:
        serious = [response for response in self.responses if response.severity in ("blocker", "major")]
        return count_serious_ratings(text) > len(serious)


class Defended(Response):
    stance: Literal["maintain", "revise", "withdraw"]
    severity: Severity | None = Field(None, description="With revise, the new severity.")


class DefenceReply(Decision):
    responses: Annotated[tuple[Defended, ...], AfterValidator(check_one_each)]

    @property
    def approves(self) -> bool:
        return any(response.stance != "maintain" for response in self.responses)


class Rechecked(Response):
    quote: str | None = Field(
        None, description="The present or removed text that decides it, copied exactly."
    )
    stance: Literal["fixed", "open", "unsure"]


class RecheckReply(Decision):
    responses: Annotated[tuple[Rechecked, ...], AfterValidator(check_one_each)]

    @property
    def approves(self) -> bool:
        return any(response.stance == "fixed" for response in self.responses)

    def omits_objection(self, text: str) -> bool:
        not_fixed = sum(response.stance != "fixed" for response in self.responses)
        return len(_NOT_FIXED.findall(text)) > not_fixed

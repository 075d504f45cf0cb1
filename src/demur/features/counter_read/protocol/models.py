"""The input of a counter-read, and the replies that its seats may give.

The brief is recorded, so a new field needs a default. An objection that lacks a part still parses, so that
the reader's `hold` is not lost with it.
"""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from demur.cases.prose import may_object
from demur.cases.protocol import Decision, SeatInfo
from demur.features.counter_read.protocol.outcome import Answer
from demur.model import Frozen
from demur.subjects.text.subject import Origin, Subject


class Brief(Frozen):
    subject: Subject
    reader: SeatInfo
    builder: SeatInfo
    account: str | None = None
    checks: tuple[str, ...] = ()
    goal: str | None = None
    streak: str | None = None
    origin: Origin | None = None
    """Here so that the signature covers it. The protocol never reads it."""
    repeats: str | None = None
    """The case that had already read this work, when a new one was opened all the same."""
    shows_named_files: bool = False
    """False in a case stored in format 1, which must replay as it ran."""


Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]


class ObjectionReply(Frozen):
    point: Text = Field("", description="The one point against closing, in a sentence or two.")
    quote: Text = Field("", description="The text of the work that it rests on, copied exactly.")
    if_right: Text = Field("", description="If you are right, what changes about the outcome.")
    target: Literal["work", "check"] = Field("work", description="`check`: about how the work was verified.")


class ReaderReply(Decision):
    objection: ObjectionReply | None = Field(None, description="Null when you would close.")
    parked: Annotated[tuple[str, ...], BeforeValidator(lambda value: value or ())] = Field(
        (), description="Anything else that you noticed, a line each. The builder never sees it."
    )
    decision: Answer

    @property
    def approves(self) -> bool:
        return self.decision != "hold" and not (self.objection and self.objection.point)

    def omits_objection(self, text: str) -> bool:
        return self.approves and may_object(text, approval="close")


class BuilderReply(Frozen):
    action: Literal["accept", "reject"]
    reason: Text = Field("", description="What you changed, or why the objection does not hold.")

    @model_validator(mode="after")
    def _a_rejection_says_why(self) -> Self:
        if self.action == "reject" and not _says_something(self.reason):
            raise ValueError("a rejection needs a reason")
        return self


class DecisionReply(Decision):
    decision: Literal["ship", "rework", "drop"]
    reason: Text = Field(description="Why. It stays on the record.")

    @model_validator(mode="after")
    def _a_decision_says_why(self) -> Self:
        if not _says_something(self.reason):
            raise ValueError("a decision needs a reason")
        return self

    @property
    def approves(self) -> bool:
        return self.decision == "ship"


def _says_something(text: str) -> bool:
    return any(map(str.isalnum, text))

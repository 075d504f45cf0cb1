"""The input of a debate, and the replies that its seats and its chair may give.

The brief is recorded when the case opens, so a new field needs a default.
"""

from typing import Literal

from pydantic import Field, field_validator

from demur.cases.protocol import SeatInfo
from demur.features.debate.protocol.outcome import Action, Move
from demur.model import Frozen

FEWEST_SEATS, MOST_SEATS = 2, 6
MOST_TURNS = 60
"""After round two, whoever is in the chair."""
MOST_STEERS = 150


class Source(Frozen):
    """A text that seats may quote. Its secrets are masked."""

    name: str
    text: str
    is_diff: bool = False
    """A quote from a diff is placed in the file that the diff changes."""


class Brief(Frozen):
    question: str
    panel: tuple[SeatInfo, ...]
    referee: SeatInfo
    synthesizer: SeatInfo
    sources: tuple[Source, ...] = ()
    auto: bool = False
    turns: int = 6
    """With `auto`, the most that follow round two."""
    finding: str | None = None
    """`CASE:CLAIM` of the review finding under debate."""

    @property
    def title(self) -> str:
        line = " ".join(self.question.partition("\n")[0].split())
        return line if len(line) <= 100 else f"{line[:99]}…"


def _said(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text.strip()


class RefereeReply(Frozen):
    speaker: str = Field("", description="Who speaks next.")
    move: Literal["counter", "steelman", "question", "concede", "ground", "end"]
    target: int | None = Field(None, description="The number of another seat's turn, to be answered.")

    @field_validator("speaker", mode="before")
    @classmethod
    def _nobody(cls, name: object) -> object:
        """An `end` needs no speaker."""
        return "" if name is None else name


class SpeechReply(Frozen):
    text: str = Field(description="What you say, in at most 200 words.")
    replies_to: int | None = Field(None, description="The number of the turn that you answer.")
    quote: str | None = Field(None, description="Text from a source, copied exactly.")
    demand: str | None = Field(None, description="The evidence that you ask for, if any.")
    disagrees: bool | None = Field(None, description="Whether you still disagree with that turn.")
    concedes: bool | None = Field(None, description="True only if that turn made you give up your answer.")
    refuses: str | None = Field(None, description="Only if told to concede and you will not: the reason.")

    _text = field_validator("text")(_said)


class SteerReply(Frozen):
    action: Action
    speaker: str | None = Field(None, description="With direct or challenge: who speaks next.")
    move: Move | None = Field(None, description="With direct or challenge: their move.")
    target: int | None = Field(None, description="With direct or challenge: the turn to be answered.")
    text: str | None = Field(None, description="Your challenge, interjection or decision; a source's text.")
    name: str | None = Field(None, description="With source: its name.")
    meets: str | None = Field(None, description="The id of a demand that you declare met, such as D1.")


class SynthesisReply(Frozen):
    answer: str
    what_would_change_it: str = Field(description="The fact or test that would overturn this answer.")
    rests_on: tuple[int, ...] | None = Field(None, description="The turns that the answer relies on.")

    _texts = field_validator("answer", "what_would_change_it")(_said)

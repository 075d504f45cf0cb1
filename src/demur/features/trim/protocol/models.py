"""The input of a trim, and the replies that its seats may give.

The brief is masked, and recorded when the case opens. A proposal that lacks a part still parses, so that it
can be marked unsupported without losing the others.
"""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from demur.cases.protocol import SeatInfo
from demur.features.trim.protocol.outcome import Action, Priority
from demur.model import Frozen
from demur.subjects.text.instructions import Instructions

Role = Literal["user", "assistant", "tool", "unknown"]


class Message(Frozen):
    """A `tool` message is a run of tool calls, each with its result. Unlabelled text is `unknown`."""

    number: int
    role: Role
    text: str


class Conversation(Frozen):
    """`agent` is `claude`, `codex`, `gemini`, `opencode` or `text`; `source` is the file that was read."""

    agent: str
    source: str
    messages: tuple[Message, ...]


class Brief(Frozen):
    instructions: Instructions
    improver: SeatInfo
    critic: SeatInfo
    conversation: Conversation | None = None
    facts: tuple[str, ...] = ()
    """The audit's findings, a line each."""
    outline: tuple[str, ...] = ()
    max_lines: int | None = None
    warnings: tuple[str, ...] = ()


Text = Annotated[str, BeforeValidator(lambda value: "" if value is None else value)]
Numbers = Annotated[tuple[int, ...], BeforeValidator(lambda value: value or ())]


class Proposed(Frozen):
    action: Action
    old: Text = Field("", description="The text to remove, rewrite or move, copied exactly. Empty for `add`.")
    new: Text = Field("", description="The text to add, the replacement, or the command's whole text.")
    priority: Priority = "medium"
    reason: Text = Field("", description="Why, in a sentence or two.")
    messages: Numbers = Field((), description="The numbers of the messages that show the need.")
    after: str | None = Field(None, description="For `add`: the text to insert after. Null for the end.")
    name: str | None = Field(None, description="For `command`: its name, such as `cut-release`.")


class Proposals(Frozen):
    proposals: tuple[Proposed, ...] = Field(description="At most five, the most valuable first.")


class Ruling(Frozen):
    proposal: str
    reason: Text = Field("", description="Why. For `revise`, what must change.")
    ruling: Literal["accept", "revise", "reject"]

    @model_validator(mode="after")
    def _a_rejection_says_why(self) -> Self:
        if self.ruling == "reject" and not any(map(str.isalnum, self.reason)):
            raise ValueError("a rejection needs a reason")
        return self


class Critique(Frozen):
    rulings: tuple[Ruling, ...] = Field(description="One for each proposal.")


class Response(Frozen):
    proposal: str
    stance: Literal["maintain", "revise", "withdraw"]
    new: Text = Field("", description="For `revise`: the whole new text. Empty keeps the text as it is.")
    reason: Text = Field("", description="Your answer to the Critic.")
    messages: Numbers = Field((), description="The numbers of any further messages that show the need.")
    action: Action | None = Field(None, description="For `revise`: another action, or null to keep it.")
    merges: tuple[str, ...] | None = Field(None, description="Other proposals that this one replaces.")


class Revision(Frozen):
    responses: tuple[Response, ...] = Field(description="One for each proposal that was not accepted.")

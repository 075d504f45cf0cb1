"""The brief, the replies and the outcome of a post. They are stored, so a new field needs a default."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from demur.cases.outcome import Outcome
from demur.cases.protocol import SeatInfo
from demur.model import Frozen
from demur.subjects.text.queries import CheckResult
from demur.subjects.text.subject import Subject


class Message(Frozen):
    """An entry of the thread, with its secrets masked."""

    number: int
    time: str
    sender: str
    type: str
    refs: str = ""
    body: str
    corrects: int | None = None
    corrected_by: tuple[int, ...] = ()


class Brief(Frozen):
    seat: SeatInfo
    party: str
    other: str
    supervisor: str
    thread: str
    messages: tuple[Message, ...]
    places_left: int
    """How many more entries the thread takes before only a close is accepted."""
    git: str = ""
    """What git said, as the case opened, of the branches and commits that the thread names."""
    subject: Subject | None = None
    scope: str
    """What the diff compares, or why there is none. Code's own words, with no name that an author chose."""
    checks: tuple[str, ...] = ()
    instructions: str | None = None


def _not_blank(text: str) -> str:
    if not any(map(str.isalnum, text)):
        raise ValueError("a message needs words")
    return text.strip()


Body = Annotated[str, AfterValidator(_not_blank), Field(description="The message, in Markdown. No header.")]


class Reply(Frozen):
    body: Body
    type: Literal["review-request", "verdict", "fix-report", "question", "info", "close"]


class LastReply(Frozen):
    body: Body
    type: Literal["close"]


class Post(Outcome):
    protocol: Literal["post"] = "post"
    party: str
    seat: str
    thread: str
    type: str | None = None
    body: str | None = None
    """The seat's own words. None when it gave none."""
    scope: str = ""
    """What the diff compared, or why there was none."""
    diffed: bool = False
    checks: tuple[CheckResult, ...] = ()
    gaps: tuple[str, ...] = ()
    """What the seat was not shown, a sentence each."""

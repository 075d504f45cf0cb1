"""Everything that a post needs. It is recorded, so a new field needs a default."""

from demur.cases.protocol import SeatInfo
from demur.model import Frozen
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

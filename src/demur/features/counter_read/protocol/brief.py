"""Everything that a counter-reading needs. It is recorded, so a new field needs a default."""

from demur.cases.protocol import SeatInfo
from demur.features.counter_read.protocol.queries import Origin
from demur.model import Frozen
from demur.subjects.text.subject import Subject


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

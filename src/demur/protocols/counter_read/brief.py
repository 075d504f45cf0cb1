"""Everything that a counter-reading needs. It is recorded, so a new field needs a default."""

from demur.evidence.frozen import Frozen
from demur.evidence.subject import Subject
from demur.evidence.work import Origin
from demur.protocols.floor import SeatInfo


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

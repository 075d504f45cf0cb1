"""Everything that a trim needs, already masked. It is recorded when the case opens."""

from demur.cases.protocol import SeatInfo
from demur.features.trim.protocol.conversation import Conversation
from demur.model import Frozen
from demur.subjects.text.instructions import Instructions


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

"""How the work is divided so that a seat can hold it beside the account, the facts and an objection."""

from demur.cases.protocol import SeatInfo
from demur.cases.sizing import LEAST_PART, Divided, capacity, divide
from demur.errors import DemurError
from demur.features.counter_read.protocol.requests import prompt
from demur.subjects.text.parts import Part
from demur.subjects.text.subject import Subject

_FRAMING = 3500
"""Characters of instructions, fences and headings."""


def share(seat: SeatInfo) -> int:
    """The characters that each of the account, the facts, the exchange and an idle objection may take."""
    return max(1, min(_free(seat) // 8, 40_000))


def plan(subject: Subject, seat: SeatInfo) -> Divided:
    """Raises `DemurError` when the seat cannot read the work."""
    outline_room = min(share(seat) // 2, 6000)
    room = _free(seat) - 4 * share(seat) - outline_room
    if room < LEAST_PART:
        raise DemurError(
            f"seat {seat.name} holds {seat.context_tokens:,} tokens, which leaves no room for the work. "
            "Raise its context_tokens, or seat a larger model."
        )
    advice = "Name fewer files, or seat a model with larger context_tokens."
    return divide(subject, seat, room, outline_room, called="the work", advice=advice)


def note_on(part: Part, planned: Divided) -> str | None:
    count = len(planned.parts)
    return prompt("split", number=str(part.number), parts=str(count)) if count > 1 else None


def _free(seat: SeatInfo) -> int:
    return capacity(seat) - _FRAMING

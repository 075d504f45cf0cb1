"""The question, sources and transcript as a seat is shown them.

What was said stands in a fence, and what code found stands outside it. Sources are shown whole or refused.
A transcript that does not fit is cut where the seat can see the cut.
"""

from collections.abc import Sequence
from functools import partial

from demur.cases import sizing
from demur.cases.prompts import fence, paragraphs
from demur.cases.protocol import SeatInfo
from demur.features.debate.protocol.brief import Brief, Source
from demur.features.debate.protocol.outcome import Demand, Speech

_LONGEST_REPLY = 8000
"""Tokens, with a reasoning model's thoughts."""
_INSTRUCTIONS = 2400
"""Characters kept for the system prompt, the order and the schema."""
_SHORTEST_CUT = 160
_SOURCES_SHARE = 0.7


def reply_tokens(seat: SeatInfo) -> int:
    return min(_LONGEST_REPLY, sizing.reply_tokens(seat))


def room_of(seat: SeatInfo) -> int:
    """Characters for the question, the sources and the transcript."""
    whole = sizing.capacity(seat, reply_tokens)
    return max(whole - _INSTRUCTIONS, whole // 4)


def material(question: str, sources: Sequence[Source]) -> str:
    shown = [fence(f"source {source.name}", source.text) for source in sources]
    return (
        paragraphs(fence("the question", question), *(shown or ["There are no sources to quote."])) + "\n\n"
    )


def why_too_long(brief: Brief, sources: Sequence[Source]) -> str | None:
    seat = min((*brief.panel, brief.synthesizer), key=room_of)
    size, room = len(material(brief.question, sources)), int(room_of(seat) * _SOURCES_SHARE)
    if size <= room:
        return None
    return (
        f"the question and its sources come to {size:,} characters, and seat {seat.name} has room for "
        f"{room:,}. Give only the passages that matter, or seat a model with more context_tokens."
    )


def transcript(
    turns: Sequence[Speech],
    unmet: Sequence[Demand],
    room: int,
    *,
    target: int | None = None,
    longest: int | None = None,
) -> tuple[str, bool]:
    """The turns in about `room` characters, and whether any was cut. The target is cut least."""
    show = partial(_turn, unmet={demand.turn: demand.id for demand in unmet})
    whole = paragraphs(*(show(turn, None) for turn in turns))
    if longest is None and len(whole) <= room:
        return whole, False
    limit, kept = longest or room, list(turns)
    while True:
        blocks = [show(turn, max(limit, room // 6) if turn.number == target else limit) for turn in kept]
        gap = f"[{len(turns) - len(kept)} earlier turns are left out for lack of room]"
        text = paragraphs(gap if len(kept) < len(turns) else None, *blocks)
        if len(text) <= room or (limit <= _SHORTEST_CUT and len(kept) <= 1):
            return text, text != whole
        if limit > _SHORTEST_CUT:
            limit = max(limit * 3 // 4, _SHORTEST_CUT)
        else:
            kept.remove(next(turn for turn in kept if turn.number != target))


def _turn(turn: Speech, limit: int | None, unmet: dict[int, str]) -> str:
    if turn.failed:
        return f"[turn {turn.number}, {turn.seat}: failed, so nothing was said]"
    tags = [f"turn {turn.number}, {turn.seat}, {turn.move}"]
    tags += [f"answers turn {turn.replies_to}"] if turn.replies_to else []
    if turn.place:
        tags.append(f"quote found in {turn.place.file}")
    elif turn.quote or turn.move == "ground":
        tags.append("quote ABSENT from the sources" if turn.quote else "no quote given")
    if turn.demand:
        tags.append(f"demand {unmet[turn.number]} UNMET" if turn.number in unmet else "demand met")
    tags += [f"{turn.concession} concession"] if turn.concession else []
    tags += [f"restates turn {turn.restates}"] if turn.restates else []
    said = {"": turn.text, "quote: ": turn.quote, "demand: ": turn.demand, "refuses: ": turn.refusal}
    return fence("; ".join(tags), "\n".join(name + cut(text, limit) for name, text in said.items() if text))


def cut(text: str, limit: int | None) -> str:
    return sizing.cut(text, limit, "[shortened]")

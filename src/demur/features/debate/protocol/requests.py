"""The requests of a debate, with the question, the sources and the transcript.

What a seat said goes inside a fence, and what code found goes outside it. Sources are sent whole or refused.
A transcript that does not fit is shortened, and the cuts are marked.
"""

from collections.abc import Sequence
from functools import partial

from demur.cases import sizing
from demur.cases.prompts import fence, listing, paragraphs, prompts
from demur.cases.protocol import SeatInfo, Turn
from demur.features.debate.protocol.models import (
    Brief,
    RefereeReply,
    Source,
    SpeechReply,
    SteerReply,
    SynthesisReply,
)
from demur.features.debate.protocol.outcome import CHAIR, MOVES, Demand, Speech, Suggestion
from demur.features.debate.protocol.state import DebateState, eligible

_INSTRUCTIONS = 2400
"""Characters kept for the system prompt, the order and the schema."""
_SHORTEST_CUT = 160
_LEAST_TRANSCRIPT = 1200
_SOURCES_SHARE = 0.7


def room_of(seat: SeatInfo) -> int:
    """Characters for the question, the sources and the transcript."""
    whole = sizing.capacity(seat)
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
        f"{room:,}. Give only the passages that matter, or use a model with more context_tokens."
    )


def transcript(
    turns: Sequence[Speech],
    unmet: Sequence[Demand],
    room: int,
    *,
    target: int | None = None,
    longest: int | None = None,
) -> tuple[str, bool]:
    """The turns in about `room` characters, and whether any was cut.

    The target and the latest turn are cut least. If that is not enough, the oldest turns are left out.
    """
    show = partial(_turn, unmet={demand.turn: demand.id for demand in unmet})
    whole = paragraphs(*(show(turn, None) for turn in turns))
    if longest is None and len(whole) <= room:
        return whole, False
    limit, kept = longest or room, list(turns)
    favoured = {target, turns[-1].number} if longest is None else set()
    while True:
        blocks = [show(turn, max(limit, room // 6) if turn.number in favoured else limit) for turn in kept]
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


_prompt = prompts(__package__)
_REFEREES_ROOM = 12_000
_REFEREES_CUT = 1500


def opening(state: DebateState, number: int, seat: SeatInfo) -> Turn[SpeechReply]:
    return _speech(state, seat.name, number, _prompt("opening", seat=seat.name))


def speech(state: DebateState, order: Suggestion, seat: SeatInfo) -> Turn[SpeechReply]:
    if order.target is None:
        aim = "the strongest objection to your own view, since nobody else has been heard"
    else:
        aim = f"turn {order.target}, by {state.turns[order.target - 1].seat}"
    number = state.next_number
    how = _prompt(order.move)
    task = _prompt("speech", seat=seat.name, number=str(number), move=order.move, aim=aim, how=how)
    heard, _ = transcript_for(state, seat, order.target)
    return _speech(state, seat.name, number, paragraphs(heard, task))


def speech_key(number: int, seat: str) -> str:
    return f"turn-{number}/speech/{seat}"


def _speech(state: DebateState, seat: str, number: int, task: str) -> Turn[SpeechReply]:
    return Turn(
        key=speech_key(number, seat),
        seat=seat,
        kind="speech",
        system=_prompt("speaker"),
        material=material(state.brief.question, state.sources),
        task=task,
        reply=SpeechReply,
        streams=True,
        max_output_tokens=sizing.reply_tokens(state.seats[seat]),
    )


def ruling(state: DebateState, referee: SeatInfo) -> Turn[RefereeReply]:
    speakers = eligible(state)
    room = max(min(room_of(referee), _REFEREES_ROOM), _LEAST_TRANSCRIPT)
    question = fence("the question", cut(state.brief.question, room // 4))
    heard, _ = transcript(state.turns, state.unmet, room * 3 // 4, longest=_REFEREES_CUT)
    moves = MOVES if state.stage == "round_two" else (*MOVES, "end")
    task = _prompt(
        "ruling",
        sources=listing([source.name for source in state.sources]) or "none",
        speakers=", ".join(speakers),
        moves=", ".join(moves),
    )
    return Turn(
        key=f"turn-{state.next_number}/referee",
        seat=referee.name,
        kind="referee",
        system=_prompt("referee"),
        material=f"{question}\n\n",
        task=paragraphs(heard, task),
        reply=RefereeReply,
        choices={"speaker": speakers, "move": moves},
        max_output_tokens=sizing.reply_tokens(state.brief.referee),
    )


def steering(state: DebateState, suggestion: Suggestion) -> Turn[SteerReply]:
    """Short, since the outcome that carries it also carries the turns and the ledger."""
    refused = state.steers[-1].refused if state.steers else None
    advice = "end the debate"
    if suggestion.speaker:
        aim = f", answering turn {suggestion.target}" if suggestion.target else ""
        advice = f"{suggestion.speaker} to {suggestion.move}{aim}"
    unmet = [demand.id for demand in state.unmet]
    task = _prompt("steer", turns=str(len(state.turns)), advice=advice, unmet=listing(unmet) or "none")
    return Turn(
        key=f"steer-{len(state.steers) + 1}",
        seat=CHAIR,
        kind="steer",
        system="You chair this debate. The choice is the user's to make.",
        material="",
        task=paragraphs(refused and f"Your last steer was refused: {refused}", task),
        reply=SteerReply,
        choices={"speaker": list(state.seats), "meets": unmet},
        users_say=True,
    )


def synthesis(state: DebateState, seat: SeatInfo) -> Turn[SynthesisReply]:
    standing = [str(dispute.turn) for dispute in state.outcome().dissent]
    unmet = [f"{demand.id} (turn {demand.turn})" for demand in state.unmet]
    task = _prompt("synthesis", dissent=", ".join(standing) or "none", unmet=", ".join(unmet) or "none")
    return Turn(
        key="synthesis",
        seat=seat.name,
        kind="synthesis",
        system=_prompt("synthesizer"),
        material=material(state.brief.question, state.sources),
        task=paragraphs(transcript_for(state, seat, None)[0], task),
        reply=SynthesisReply,
        max_output_tokens=sizing.reply_tokens(state.brief.synthesizer),
    )


def transcript_for(state: DebateState, seat: SeatInfo, target: int | None) -> tuple[str, bool]:
    """The transcript in the room that the question and the sources leave, and whether it was shortened."""
    room = room_of(seat) - len(material(state.brief.question, state.sources))
    return transcript(state.turns, state.unmet, max(room, _LEAST_TRANSCRIPT), target=target)

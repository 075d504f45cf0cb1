"""The debate. Round two cannot be skipped, and what follows has caps that no reply can raise."""

from collections.abc import Callable
from functools import partial

from demur.cases.protocol import Floor, ReplyT, SeatInfo, Turn
from demur.cases.sizing import ask_whole_or_shortened
from demur.features.debate.protocol import chair, requests
from demur.features.debate.protocol.ledger import STALLED_TURNS, has_stalled
from demur.features.debate.protocol.models import MOST_STEERS, MOST_TURNS, Brief, SpeechReply
from demur.features.debate.protocol.outcome import Debate, Ending, Speech, Suggestion
from demur.features.debate.protocol.state import DebateState, ruled

_STALLED = Suggestion(move="end", by="default", note=f"the last {STALLED_TURNS} turns brought nothing new")


async def debate(floor: Floor, brief: Brief) -> Debate:
    """Answer alone, answer each other, argue on under the referee or the chair, then sum up."""
    state = DebateState(brief)
    floor.so_far(state.outcome())
    await _round_one(floor, state)
    if state.answerable(None):
        await _round_two(floor, state)
        state.stage = "open_floor"
        if brief.auto:
            state.ended = await _run_unattended(floor, state)
        else:
            state.ended = await _run_with_chair(floor, state)
    else:
        state.ended = "failed"
    if state.ended != "decided" and state.answerable(None):
        state.stage = "synthesis"
        floor.so_far(state.outcome())
        state.synthesis = await _ask_with_transcript(
            floor, state, brief.synthesizer, None, partial(requests.synthesis, state)
        )
    state.stage = "closed"
    return state.outcome()


async def _round_one(floor: Floor, state: DebateState) -> None:
    answers = await floor.sealed(
        ask_whole_or_shortened(floor, seat, partial(requests.opening, state, number))
        for number, seat in enumerate(state.brief.panel, 1)
    )
    for seat, answer in zip(state.seats, answers, strict=True):
        _enter(floor, state, state.blank(seat, None), answer.reply)


async def _round_two(floor: Floor, state: DebateState) -> None:
    state.stage = "round_two"
    for _ in state.seats:
        await _speak(floor, state, await _suggest(floor, state))


async def _run_unattended(floor: Floor, state: DebateState) -> Ending:
    if not all(map(state.answerable, state.seats)):
        return "failed"
    for _ in range(min(state.brief.turns, MOST_TURNS)):
        order = await _suggest(floor, state)
        if order.move == "end":
            return _ending(state, order)
        await _speak(floor, state, order)
    return "turns"


async def _run_with_chair(floor: Floor, state: DebateState) -> Ending:
    last = len(state.turns) + MOST_TURNS
    while len(state.turns) < last:
        suggestion, heard = await _suggest(floor, state), len(state.turns)
        order = None
        # A suggestion holds until something more is said.
        while order is None and len(state.turns) == heard:
            if len(state.steers) >= MOST_STEERS:
                return "steers"
            floor.so_far(state.outcome(suggestion=suggestion))
            reply = await floor.ask(requests.steering(state, suggestion))
            if reply is None:
                return "steers"
            order = chair.steer(state, reply, suggestion)
        if order and order.move == "end":
            return _ending(state, order)
        if order:
            await _speak(floor, state, order)
    return "turns"


async def _suggest(floor: Floor, state: DebateState) -> Suggestion:
    floor.so_far(state.outcome())
    if has_stalled(state.turns):
        return _STALLED
    answer = await ask_whole_or_shortened(floor, state.brief.referee, partial(requests.ruling, state))
    return ruled(state, answer.reply)


async def _speak(floor: Floor, state: DebateState, order: Suggestion) -> None:
    assert order.speaker
    floor.so_far(state.outcome(speaking=order))
    seat, build = state.seats[order.speaker], partial(requests.speech, state, order)
    reply = await _ask_with_transcript(floor, state, seat, order.target, build)
    _enter(floor, state, state.blank(seat.name, order), reply)


async def _ask_with_transcript(
    floor: Floor,
    state: DebateState,
    seat: SeatInfo,
    target: int | None,
    build: Callable[[SeatInfo], Turn[ReplyT]],
) -> ReplyT | None:
    """Ask the seat, and note whether the transcript that it read was shortened."""
    answer = await ask_whole_or_shortened(floor, seat, build)
    _, is_shortened = requests.transcript_for(state, answer.seat, target)
    if is_shortened and answer.reply:
        state.shortened_for.add(seat.name)
    return answer.reply


def _enter(floor: Floor, state: DebateState, blank: Speech, reply: SpeechReply | None) -> None:
    if reply:
        state.enter(blank, reply)
    else:
        key = requests.speech_key(blank.number, blank.seat)
        reasons = (failure.reason for failure in floor.failures if f"{failure.turn}/".startswith(f"{key}/"))
        state.enter_failure(blank, next(reasons, None))


def _ending(state: DebateState, order: Suggestion) -> Ending:
    if order.by == "chair":
        return "decided" if state.decision else "chair"
    return "stalled" if order.by == "default" else "referee"

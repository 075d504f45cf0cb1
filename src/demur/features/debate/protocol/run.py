"""The debate. Round two cannot be skipped, and what follows has caps that no reply can raise."""

from demur.cases.protocol import Floor, Rules
from demur.features.debate.protocol import chair, turns
from demur.features.debate.protocol.brief import MOST_STEERS, MOST_TURNS, Brief
from demur.features.debate.protocol.ledger import STILL_TURNS, is_still
from demur.features.debate.protocol.order import ruled
from demur.features.debate.protocol.outcome import Debate, Ending, Speech, Suggestion
from demur.features.debate.protocol.replies import SpeechReply
from demur.features.debate.protocol.state import Chamber

_STILL = Suggestion(move="end", by="default", note=f"the last {STILL_TURNS} turns brought nothing new")


async def debate(floor: Floor, brief: Brief) -> Debate:
    """Answer alone, answer each other, argue on under the referee or the chair, then sum up."""
    chamber = Chamber(brief)
    floor.so_far(chamber.outcome())
    await _round_one(floor, chamber)
    if chamber.answerable(None):
        await _round_two(floor, chamber)
        chamber.stage = "open_floor"
        chamber.ended = await (_unattended if brief.auto else _chaired)(floor, chamber)
    else:
        chamber.ended = "failed"
    if chamber.ended != "decided" and chamber.answerable(None):
        chamber.stage = "synthesis"
        floor.so_far(chamber.outcome())
        chamber.synthesis = await floor.ask(turns.synthesis(chamber))
    chamber.stage = "closed"
    return chamber.outcome()


async def _round_one(floor: Floor, chamber: Chamber) -> None:
    openings = [turns.opening(chamber, seat, number) for number, seat in enumerate(chamber.seats, 1)]
    replies = await floor.sealed(floor.ask(turn) for turn in openings)
    for turn, reply in zip(openings, replies, strict=True):
        _enter(floor, chamber, turn.key, chamber.blank(turn.seat, None), reply)


async def _round_two(floor: Floor, chamber: Chamber) -> None:
    chamber.stage = "round_two"
    for _ in chamber.seats:
        await _speak(floor, chamber, await _suggest(floor, chamber))


async def _unattended(floor: Floor, chamber: Chamber) -> Ending:
    if chamber.brief.ends_alone and not all(map(chamber.answerable, chamber.seats)):
        return "failed"
    for _ in range(min(chamber.brief.turns, MOST_TURNS)):
        order = await _suggest(floor, chamber)
        if order.move == "end":
            return _ending(chamber, order)
        await _speak(floor, chamber, order)
    return "turns"


async def _chaired(floor: Floor, chamber: Chamber) -> Ending:
    last = len(chamber.turns) + MOST_TURNS
    while len(chamber.turns) < last:
        suggestion, heard = await _suggest(floor, chamber), len(chamber.turns)
        order = None
        # A suggestion holds until something more is said.
        while order is None and len(chamber.turns) == heard:
            if len(chamber.steers) >= MOST_STEERS:
                return "steers"
            floor.so_far(chamber.outcome(suggestion=suggestion))
            reply = await floor.ask(turns.steering(chamber, suggestion))
            if reply is None:
                return "steers"
            order = chair.steer(chamber, reply, suggestion)
        if order and order.move == "end":
            return _ending(chamber, order)
        if order:
            await _speak(floor, chamber, order)
    return "turns"


async def _suggest(floor: Floor, chamber: Chamber) -> Suggestion:
    floor.so_far(chamber.outcome())
    if is_still(chamber.turns):
        return _STILL
    return ruled(chamber, await floor.ask(turns.ruling(chamber)))


async def _speak(floor: Floor, chamber: Chamber, order: Suggestion) -> None:
    assert order.speaker
    turn = turns.speech(chamber, order.speaker, order)
    floor.so_far(chamber.outcome(speaking=order))
    _enter(floor, chamber, turn.key, chamber.blank(order.speaker, order), await floor.ask(turn))


def _enter(floor: Floor, chamber: Chamber, key: str, blank: Speech, reply: SpeechReply | None) -> None:
    if reply:
        chamber.enter(blank, reply)
    else:
        reasons = (each.reason for each in floor.failures if each.turn in (key, f"{key}/repair"))
        chamber.enter_failure(blank, next(reasons, None))


def _ending(chamber: Chamber, order: Suggestion) -> Ending:
    if order.by == "chair":
        return "decided" if chamber.decision else "chair"
    return "stalled" if order.by == "default" else "referee"


RULES = Rules(name="debate", version=1, brief=Brief, run=debate)

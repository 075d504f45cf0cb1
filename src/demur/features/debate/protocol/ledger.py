"""Positions, disagreements and demands, worked out from the turns and from nobody's summary of them.

In doubt a disagreement stands and a demand is unmet. An ordered concession settles nothing.
"""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from demur.features.debate.protocol.outcome import CHAIR, Demand, Disagreement, Position, Speech
from demur.subjects.text.quotes import adds_evidence

STALLED_TURNS = 3
"""The debate has stalled after this many turns in a row that add nothing."""

_WORD = re.compile(r"[\u2e80-\u9fff]|\w+")
_DECISIVE = re.compile(r"\d.*|no|not|never|cannot|t")


def find_positions(turns: Sequence[Speech], seats: Sequence[str]) -> tuple[Position, ...]:
    own = [turn for turn in turns if not turn.failed]
    latest = {turn.seat: turn for turn in own if _states_own_view(turn)}
    moved = {turn.seat for turn in own if turn.concession == "free"}
    return tuple(
        Position(seat=seat, turn=latest[seat].number, text=latest[seat].text, changed_mind=seat in moved)
        for seat in seats
        if seat in latest
    )


def _states_own_view(turn: Speech) -> bool:
    return turn.move in ("open", "counter", "ground") or turn.concession in ("free", "refused")


def find_disagreements(turns: Sequence[Speech]) -> tuple[Disagreement, ...]:
    return tuple(
        _disagreement(turn, turns[turn.replies_to - 1], turns)
        for turn in turns
        if turn.challenges and turn.replies_to
    )


def _disagreement(challenge: Speech, target: Speech, turns: Sequence[Speech]) -> Disagreement:
    words = challenge.text
    if challenge.refusal and challenge.refusal not in words:
        words = f"{words}\n{challenge.refusal}"
    made = Disagreement(
        seat=challenge.seat, turn=challenge.number, text=words, against=target.seat, target=target.number
    )
    for later in turns[challenge.number :]:
        if later.concession != "free" or later.replies_to is None:
            continue
        granted = turns[later.replies_to - 1]
        if (later.seat, granted.seat) == (challenge.seat, target.seat):
            return made.model_copy(update={"status": "withdrawn", "settled_in": later.number})
        # To grant one point is not to grant every other that its author made.
        same_point = granted.seat == challenge.seat and granted.replies_to == target.number
        if later.seat == target.seat and same_point:
            return made.model_copy(update={"status": "conceded", "settled_in": later.number})
    return made


def find_demands(turns: Sequence[Speech], met_by_chair: Collection[str]) -> tuple[Demand, ...]:
    made: list[Demand] = []
    for turn in turns:
        if not turn.demand:
            continue
        name = f"D{len(made) + 1}"
        answer = next((later for later in turns[turn.number :] if _meets(later, turn)), None)
        met_by = None
        if answer:
            met_by = answer.seat
        elif name in met_by_chair:
            met_by = CHAIR
        made.append(
            Demand(
                id=name,
                seat=turn.seat,
                turn=turn.number,
                text=turn.demand,
                of=turns[turn.replies_to - 1].seat if turn.replies_to else None,
                target=turn.replies_to,
                met=met_by is not None,
                met_by=met_by,
                met_in=answer.number if answer else None,
            )
        )
    return tuple(made)


def _meets(later: Speech, demanding: Speech) -> bool:
    """A stray word is no evidence, and nor is the quote that the demand itself came with."""
    answered = (later.replies_to, later.target if later.move == "ground" else None)
    own = [(demanding.quote, demanding.place)] if demanding.quote and demanding.place else []
    return demanding.number in answered and adds_evidence(later.quote or "", later.place, own)


def find_restated(text: str, turns: Sequence[Speech]) -> int | None:
    """The first turn that has already said this, by its words alone."""
    words = _words(text)
    return next(
        (turn.number for turn in turns if not turn.failed and _repeats(words, _words(turn.text))), None
    )


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _repeats(new: list[str], old: list[str]) -> bool:
    """One changed figure or negation makes it another point."""
    if any(map(_DECISIVE.fullmatch, set(new) ^ set(old))):
        return False
    pairs = set(pairwise(new))
    return new == old or (len(pairs) >= 4 and len(pairs & set(pairwise(old))) >= 0.8 * len(pairs))


def has_stalled(turns: Sequence[Speech]) -> bool:
    """Whether the last turns after round two brought no new point, quote, demand or change of mind."""
    last = [turn for turn in turns if turn.round > 2][-STALLED_TURNS:]
    return len(last) == STALLED_TURNS and not any(
        _adds_something(turn, turns[: turn.number - 1]) for turn in last
    )


def _adds_something(turn: Speech, earlier: Sequence[Speech]) -> bool:
    return not turn.failed and (
        turn.restates is None
        or (turn.place is not None and all(turn.place != earlier_turn.place for earlier_turn in earlier))
        or (turn.demand is not None and all(turn.demand != earlier_turn.demand for earlier_turn in earlier))
        or (turn.concession == "free" and all(earlier_turn.concession != "free" for earlier_turn in earlier))
    )

"""What the chair's steers do.

Every steer is kept. One that cannot be used changes nothing: it is kept with the reason, and the chair is
asked again. A challenge or an interjection in the chair's own words is a numbered turn.
"""

from demur.cases.prompts import listing
from demur.features.debate.protocol.models import Source, SteerReply
from demur.features.debate.protocol.outcome import CHAIR, Speech, Steer, Suggestion
from demur.features.debate.protocol.requests import why_too_long
from demur.features.debate.protocol.state import DebateState, eligible, usual_target
from demur.subjects.text.masking.api import mask

LONGEST_WORDS = 8000
LONGEST_NAME = 200


class _RefusedError(Exception):
    """Why a steer cannot be used, and what to give instead."""


def steer(state: DebateState, reply: SteerReply, suggestion: Suggestion) -> Suggestion | None:
    """Carry out a steer. Returns what happens next, or None when the chair is to be asked again."""
    text = mask((reply.text or "").removeprefix("\ufeff").replace("\r\n", "\n"))[0]
    name = " ".join(mask(reply.name or "")[0].split())[-LONGEST_NAME:]
    made = Steer(
        after=len(state.turns),
        action=reply.action,
        speaker=(reply.speaker or "").strip()[:LONGEST_NAME] or None,
        move=reply.move,
        target=reply.target,
        text=None if reply.action == "source" else text.strip()[:LONGEST_WORDS] or None,
        name=name or None,
        meets=(reply.meets or "").strip().upper()[:LONGEST_NAME] or None,
    )
    try:
        order = _carry_out(state, made, text, suggestion)
    except _RefusedError as why:
        state.steers.append(made.model_copy(update={"refused": str(why)}))
        return None
    called = order.model_dump(include={"speaker", "move", "target"}) if order and order.speaker else {}
    if made.action == "challenge":
        called["target"] = made.target
    state.steers.append(made.model_copy(update=called))
    return order


def _carry_out(state: DebateState, made: Steer, text: str, suggestion: Suggestion) -> Suggestion | None:
    unmet = [demand.id for demand in state.unmet]
    if made.meets and made.meets not in unmet:
        fix = f"Unmet: {listing(unmet)}." if unmet else "None is unmet."
        raise _RefusedError(f"{made.meets} is no unmet demand. {fix}")
    if made.action != "source" and len(text.strip()) > LONGEST_WORDS:
        raise _RefusedError(
            f"the text is over {LONGEST_WORDS:,} characters. Shorten it, or add it as a source."
        )
    match made.action:
        case "accept":
            return suggestion
        case "direct":
            return _direct(state, made, suggestion)
        case "challenge":
            return _challenge(state, made)
        case "interject":
            _interject(state, made)
        case "source":
            _add_source(state, made.name, text)
        case "decide" if not made.text:
            raise _RefusedError("a decision needs its text. For the synthesizer's answer, choose end.")
        case _:
            state.decision = made.text if made.action == "decide" else None
            return Suggestion(move="end", by="chair")
    return None


def _direct(state: DebateState, made: Steer, suggestion: Suggestion) -> Suggestion:
    """What the chair leaves out is taken from the suggestion, where that fits."""
    author = _turn(state, made.target).seat if made.target is not None else None
    speaker = _named(state, made.speaker) or _free(state, suggestion.speaker, but=author)
    if speaker == state.turns[-1].seat:
        raise _RefusedError(f"{speaker} has just spoken. Name another seat, or interject first.")
    if speaker == author:
        raise _RefusedError(f"turn {made.target} is {speaker}'s own. Name another seat's turn.")
    move = made.move or ("counter" if suggestion.move == "end" else suggestion.move)
    as_suggested = (speaker, move) == (suggestion.speaker, suggestion.move)
    target = made.target or (suggestion.target if as_suggested else usual_target(state, speaker, move))
    return Suggestion(speaker=speaker, move=move, target=target, by="chair")


def _challenge(state: DebateState, made: Steer) -> Suggestion:
    """The turn's author must answer the chair. With `ground`, the challenge is a demand for evidence."""
    challenged = _turn(state, made.target)
    if challenged.seat == CHAIR:
        raise _RefusedError(f"turn {made.target} is your own. Name a seat's turn.")
    speaker, move = _named(state, made.speaker) or challenged.seat, made.move or "ground"
    if speaker != challenged.seat and not made.text:
        return _direct(state, made, Suggestion(speaker=speaker, move="counter", target=made.target))
    words = made.text or f"What supports turn {challenged.number}?"
    said = Speech(
        number=state.next_number,
        seat=CHAIR,
        move="challenge",
        text=words,
        round=3,
        target=challenged.number,
        replies_to=challenged.number,
        called_by="chair",
        demand=words if move == "ground" else None,
    )
    state.turns.append(said)
    target = said.number if speaker == challenged.seat or move == "ground" else challenged.number
    return Suggestion(speaker=speaker, move=move, target=target, by="chair")


def _interject(state: DebateState, made: Steer) -> None:
    if made.text:
        number = state.next_number
        said = Speech(number=number, seat=CHAIR, move="interject", text=made.text, round=3, called_by="chair")
        state.turns.append(said)
    elif not made.meets:
        raise _RefusedError("an interjection needs its text.")


def _add_source(state: DebateState, name: str | None, text: str) -> None:
    if not text.strip() or "\0" in text:
        raise _RefusedError("a source needs its content, as plain text, in `text`.")
    name = name or f"source {len(state.sources) + 1}"
    if any(name == source.name for source in state.sources):
        raise _RefusedError(f"there is already a source named {name}. Give another name.")
    source = Source(name=name, text=text)
    if why := why_too_long(state.brief, [*state.sources, source]):
        raise _RefusedError(why)
    state.sources.append(source)


def _turn(state: DebateState, number: int | None) -> Speech:
    if number is None or not 1 <= number <= len(state.turns):
        raise _RefusedError(f"the target must be a turn from 1 to {len(state.turns)}.")
    if state.turns[number - 1].failed:
        raise _RefusedError(f"turn {number} failed, so it has nothing to answer. Name another.")
    return state.turns[number - 1]


def _named(state: DebateState, name: str | None) -> str | None:
    if name and not state.seat_named(name):
        raise _RefusedError(f"{name} is not in the debate. The seats are {listing(list(state.seats))}.")
    return state.seat_named(name)


def _free(state: DebateState, suggested: str | None, but: str | None) -> str:
    seats = [*filter(None, [suggested]), *eligible(state), *state.seats]
    return next((seat for seat in seats if seat not in (but, state.turns[-1].seat)), seats[0])

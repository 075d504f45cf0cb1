"""Who speaks next. The referee proposes, and code keeps the rules.

Nobody speaks twice running or is left out. In round two every seat speaks once, and nothing ends it.
A speaker answers another's turn. Whatever code changes in a ruling is said in its note.
"""

from demur.features.debate.protocol.outcome import Suggestion
from demur.features.debate.protocol.replies import RefereeReply
from demur.features.debate.protocol.state import DebateState


def eligible(state: DebateState) -> list[str]:
    """Those who may speak next, the longest silent first."""
    spoken = state.debaters_turns()
    last = {turn.seat: at for at, turn in enumerate(spoken)}
    seats = sorted((seat for seat in state.seats if seat != spoken[-1].seat), key=last.__getitem__)
    if state.stage == "round_two":
        seats = [seat for seat in seats if spoken[last[seat]].round == 1]
    elif len(spoken) - 1 - last[seats[0]] > len(state.seats):
        seats = seats[:1]
    return [seat for seat in seats if state.answerable(seat)] or seats


def usual_target(state: DebateState, speaker: str, move: str) -> int | None:
    """For `ground`, the latest demand that the speaker owes. Otherwise the last thing that another said."""
    owed = [demand.turn for demand in state.unmet if demand.of == speaker] if move == "ground" else []
    return max(owed or state.answerable(speaker), default=None)


def ruled(state: DebateState, reply: RefereeReply | None) -> Suggestion:
    allowed = eligible(state)
    if reply is None:
        return _default(state, allowed[0], "the referee gave no usable ruling")
    if reply.move == "end":
        if state.stage == "round_two":
            return _default(state, allowed[0], "the referee would have ended, but round two is never skipped")
        return Suggestion(move="end")
    named = state.seat_named(reply.speaker)
    if named is None or named not in allowed:
        # The move and the target were meant for someone else.
        return _default(state, allowed[0], _why_not(state, named, allowed[0]))
    if reply.target in state.answerable(named):
        return Suggestion(speaker=named, move=reply.move, target=reply.target)
    target = usual_target(state, named, reply.move)
    note = f"the referee named no turn that {named} can answer, so code chose the target"
    return Suggestion(speaker=named, move=reply.move, target=target, by="default", note=note)


def _default(state: DebateState, speaker: str, why: str) -> Suggestion:
    target = usual_target(state, speaker, "counter")
    return Suggestion(speaker=speaker, move="counter", target=target, by="default", note=why)


def _why_not(state: DebateState, named: str | None, instead: str) -> str:
    if named is None:
        return "the referee named nobody who is in the debate"
    if named == state.debaters_turns()[-1].seat:
        return f"the referee named {named}, who had just spoken"
    return f"the referee named {named}, but {instead} was still waiting to speak"

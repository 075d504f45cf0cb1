"""Who speaks next. The referee proposes, and code keeps the rules.

Nobody speaks twice running or is left out. In round two every seat speaks once, and nothing ends it.
A speaker answers another's turn. Whatever code changes in a ruling is said in its note.
"""

from demur.features.debate.protocol.outcome import Suggestion
from demur.features.debate.protocol.replies import RefereeReply
from demur.features.debate.protocol.state import Chamber


def eligible(chamber: Chamber) -> list[str]:
    """Those who may speak next, the longest silent first."""
    spoken = chamber.debaters_turns()
    last = {turn.seat: at for at, turn in enumerate(spoken)}
    seats = sorted((seat for seat in chamber.seats if seat != spoken[-1].seat), key=last.__getitem__)
    if chamber.stage == "round_two":
        seats = [seat for seat in seats if spoken[last[seat]].round == 1]
    elif len(spoken) - 1 - last[seats[0]] > len(chamber.seats):
        seats = seats[:1]
    return [seat for seat in seats if chamber.answerable(seat)] or seats


def usual_target(chamber: Chamber, speaker: str, move: str) -> int | None:
    """For `ground`, the latest demand that the speaker owes. Otherwise the last thing that another said."""
    owed = [demand.turn for demand in chamber.unmet if demand.of == speaker] if move == "ground" else []
    return max(owed or chamber.answerable(speaker), default=None)


def ruled(chamber: Chamber, reply: RefereeReply | None) -> Suggestion:
    allowed = eligible(chamber)
    if reply is None:
        return _default(chamber, allowed[0], "the referee gave no usable ruling")
    if reply.move == "end":
        if chamber.stage == "round_two":
            return _default(
                chamber, allowed[0], "the referee would have ended, but round two is never skipped"
            )
        return Suggestion(move="end")
    named = chamber.seat_named(reply.speaker)
    if named is None or named not in allowed:
        # The move and the target were meant for someone else.
        return _default(chamber, allowed[0], _why_not(chamber, named, allowed[0]))
    if reply.target in chamber.answerable(named):
        return Suggestion(speaker=named, move=reply.move, target=reply.target)
    target = usual_target(chamber, named, reply.move)
    note = f"the referee named no turn that {named} can answer, so code chose the target"
    return Suggestion(speaker=named, move=reply.move, target=target, by="default", note=note)


def _default(chamber: Chamber, speaker: str, why: str) -> Suggestion:
    target = usual_target(chamber, speaker, "counter")
    return Suggestion(speaker=speaker, move="counter", target=target, by="default", note=why)


def _why_not(chamber: Chamber, named: str | None, instead: str) -> str:
    if named is None:
        return "the referee named nobody who is in the debate"
    if named == chamber.debaters_turns()[-1].seat:
        return f"the referee named {named}, who had just spoken"
    return f"the referee named {named}, but {instead} was still waiting to speak"

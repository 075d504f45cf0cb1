"""The requests of a debate. A key holds the number of the turn that it makes or comes before."""

from demur.cases.prompts import fence, listing, paragraphs, prompts
from demur.cases.protocol import SeatInfo, Turn
from demur.features.debate.protocol import requests
from demur.features.debate.protocol.order import eligible
from demur.features.debate.protocol.outcome import CHAIR, MOVES, Suggestion
from demur.features.debate.protocol.replies import RefereeReply, SpeechReply, SteerReply, SynthesisReply
from demur.features.debate.protocol.state import DebateState

_prompt = prompts(__package__)
REFEREE_TOKENS = 2000
"""A ruling takes about fifty. The rest lets a reasoning model think first."""
_REFEREES_ROOM = 12_000
_REFEREES_CUT = 1500


def opening(state: DebateState, seat: str, number: int) -> Turn[SpeechReply]:
    return _speech(state, seat, number, _prompt("opening", seat=seat))


def speech(state: DebateState, seat: str, order: Suggestion) -> Turn[SpeechReply]:
    if order.target is None:
        aim = "the strongest objection to your own view, since nobody else has been heard"
    else:
        aim = f"turn {order.target}, by {state.turns[order.target - 1].seat}"
    number = state.next_number
    task = _prompt("speech", seat=seat, number=str(number), move=order.move, aim=aim, how=_prompt(order.move))
    heard = _heard(state, state.seats[seat], order.target)
    return _speech(state, seat, number, paragraphs(heard, task))


def _speech(state: DebateState, seat: str, number: int, task: str) -> Turn[SpeechReply]:
    return Turn(
        key=f"turn-{number}/speech/{seat}",
        seat=seat,
        kind="speech",
        system=_prompt("speaker"),
        material=requests.material(state.brief.question, state.sources),
        task=task,
        reply=SpeechReply,
        streams=True,
        max_output_tokens=requests.reply_tokens(state.seats[seat]),
    )


def ruling(state: DebateState) -> Turn[RefereeReply]:
    referee, speakers = state.brief.referee, eligible(state)
    room = min(requests.room_of(referee), _REFEREES_ROOM)
    question = fence("the question", requests.cut(state.brief.question, room // 4))
    heard, _ = requests.transcript(state.turns, state.unmet, room * 3 // 4, longest=_REFEREES_CUT)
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
        max_output_tokens=min(REFEREE_TOKENS, requests.reply_tokens(referee)),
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


def synthesis(state: DebateState) -> Turn[SynthesisReply]:
    seat = state.brief.synthesizer
    standing = [str(each.turn) for each in state.outcome().dissent]
    unmet = [f"{demand.id} (turn {demand.turn})" for demand in state.unmet]
    task = _prompt("synthesis", dissent=", ".join(standing) or "none", unmet=", ".join(unmet) or "none")
    return Turn(
        key="synthesis",
        seat=seat.name,
        kind="synthesis",
        system=_prompt("synthesizer"),
        material=requests.material(state.brief.question, state.sources),
        task=paragraphs(_heard(state, seat, None), task),
        reply=SynthesisReply,
        max_output_tokens=requests.reply_tokens(seat),
    )


def _heard(state: DebateState, seat: SeatInfo, target: int | None) -> str:
    room = requests.room_of(seat) - len(requests.material(state.brief.question, state.sources))
    text, shortened = requests.transcript(state.turns, state.unmet, room, target=target)
    if shortened:
        state.shortened_for.add(seat.name)
    return text

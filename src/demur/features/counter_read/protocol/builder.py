"""The builder's turns. They are made from the work, the facts and what was sent: never from the parked."""

from demur.cases.prompts import paragraphs
from demur.cases.protocol import ReplyT, Turn
from demur.cases.sizing import reply_tokens
from demur.errors import DemurError
from demur.features.counter_read.protocol import requests
from demur.features.counter_read.protocol.outcome import Answer, Decision
from demur.features.counter_read.protocol.plan import plan, share
from demur.features.counter_read.protocol.replies import BuilderReply, DecisionReply
from demur.features.counter_read.protocol.state import CounterReadState


async def respond(state: CounterReadState, answer: Answer) -> BuilderReply | None:
    """Put the last objection to the builder."""
    number = len(state.rounds)
    if answer == "hold":
        stand, then = "holds the work", "Either way, a second and last round follows."
    else:
        rejecting = "a second and last round follows" if number == 1 else "you decide what becomes of it"
        stand, then = "would close with one change", f"Accepting ends the case; if you reject, {rejecting}."
    task = requests.prompt("answer", stand=stand, next=then)
    reply = await state.floor.ask(_turn(state, f"round-{number}/builder", "builder", task, BuilderReply))
    if reply:
        state.amend(action=reply.action, reason=reply.reason.strip() or None)
    return reply


async def decide(state: CounterReadState) -> Decision | None:
    """Have the builder settle the last objection."""
    standing = f"Objection {state.objections[-1].id} still stands after two rounds."
    if state.unread:
        standing = f"The work could not be read again: {state.unread}."
    task = requests.prompt("decide", state=standing)
    if reply := await state.floor.ask(_turn(state, "decision", "decision", task, DecisionReply)):
        state.decision = Decision(decision=reply.decision, reason=reply.reason.strip())
        if reply.decision != "ship":
            state.amend(changed_outcome=True)
    return state.decision


def _turn(state: CounterReadState, key: str, kind: str, task: str, reply: type[ReplyT]) -> Turn[ReplyT]:
    brief, seat = state.brief, state.brief.builder
    room = share(seat)
    # Whoever answers from outside has the work already, and wrote the account.
    known = [] if seat.model == "external" else [requests.account(brief, room), _work(state)]
    facts = requests.facts(list(state.checks.values()), state.mentions, room)
    return Turn(
        key=key,
        seat=seat.name,
        kind=kind,
        system=requests.prompt("builder"),
        material=paragraphs(requests.aim(brief), *known, facts),
        task="\n\n" + paragraphs(requests.exchange(state.objections, room), task),
        reply=reply,
        max_output_tokens=reply_tokens(seat),
        snapshot=state.subject.snapshot,
        users_say=True,
    )


def _work(state: CounterReadState) -> str | None:
    """The part that the objection quotes."""
    try:
        planned = plan(state.subject, state.brief.builder)
    except DemurError:
        return None
    parts = zip(planned.parts, planned.materials, strict=True)
    return next((material for part, material in parts if part.holds(state.objections[-1].place)), None)

"""The builder's turns. They are made from the work, the facts and what was sent: never from the parked."""

from demur.cases.prompts import paragraphs
from demur.cases.protocol import ReplyT, Turn
from demur.cases.sizing import reply_tokens
from demur.errors import DemurError
from demur.features.counter_read.protocol import requests
from demur.features.counter_read.protocol.outcome import Answer, Decision
from demur.features.counter_read.protocol.plan import plan, share
from demur.features.counter_read.protocol.replies import BuilderReply, DecisionReply
from demur.features.counter_read.protocol.state import Hearing


async def respond(hearing: Hearing, answer: Answer) -> BuilderReply | None:
    """Put the last objection to the builder."""
    number = len(hearing.rounds)
    if answer == "hold":
        stand, then = "holds the work", "Either way, a second and last round follows."
    else:
        rejecting = "a second and last round follows" if number == 1 else "you decide what becomes of it"
        stand, then = "would close with one change", f"Accepting ends the case; if you reject, {rejecting}."
    task = requests.prompt("answer", stand=stand, next=then)
    reply = await hearing.floor.ask(_turn(hearing, f"round-{number}/builder", "builder", task, BuilderReply))
    if reply:
        hearing.amend(action=reply.action, reason=reply.reason.strip() or None)
    return reply


async def decide(hearing: Hearing) -> Decision | None:
    """Have the builder settle the last objection."""
    standing = f"Objection {hearing.objections[-1].id} still stands after two rounds."
    if hearing.unread:
        standing = f"The work could not be read again: {hearing.unread}."
    task = requests.prompt("decide", state=standing)
    if reply := await hearing.floor.ask(_turn(hearing, "decision", "decision", task, DecisionReply)):
        hearing.decision = Decision(decision=reply.decision, reason=reply.reason.strip())
        if reply.decision != "ship":
            hearing.amend(changed_outcome=True)
    return hearing.decision


def _turn(hearing: Hearing, key: str, kind: str, task: str, reply: type[ReplyT]) -> Turn[ReplyT]:
    brief, seat = hearing.brief, hearing.brief.builder
    room = share(seat)
    # Whoever answers from outside has the work already, and wrote the account.
    known = [] if seat.model == "external" else [requests.account(brief, room), _work(hearing)]
    facts = requests.facts(list(hearing.checks.values()), hearing.mentions, room)
    return Turn(
        key=key,
        seat=seat.name,
        kind=kind,
        system=requests.prompt("builder"),
        material=paragraphs(requests.aim(brief), *known, facts),
        task="\n\n" + paragraphs(requests.exchange(hearing.objections, room), task),
        reply=reply,
        max_output_tokens=reply_tokens(seat),
        snapshot=hearing.subject.snapshot,
        users_say=True,
    )


def _work(hearing: Hearing) -> str | None:
    """The part that the objection quotes."""
    try:
        planned = plan(hearing.subject, hearing.brief.builder)
    except DemurError:
        return None
    parts = zip(planned.parts, planned.materials, strict=True)
    return next((material for part, material in parts if part.holds(hearing.objections[-1].place)), None)

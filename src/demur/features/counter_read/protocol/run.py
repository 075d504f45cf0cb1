"""The counter-read protocol, from the first turn to the outcome.

No reply can add a round. The builder's requests never include what was parked.
"""

from functools import partial

from demur.cases.prompts import paragraphs
from demur.cases.protocol import Floor, ReplyT, SeatInfo, Turn
from demur.cases.sizing import ask_whole_or_shortened, reply_tokens
from demur.errors import DemurError
from demur.features.counter_read.protocol import requests
from demur.features.counter_read.protocol.models import Brief, BuilderReply, DecisionReply
from demur.features.counter_read.protocol.outcome import Answer, CounterRead, Decision
from demur.features.counter_read.protocol.reader import JudgedReply, read
from demur.features.counter_read.protocol.requests import WHY, plan, share
from demur.features.counter_read.protocol.state import CounterReadState


async def counter_read(floor: Floor, brief: Brief) -> CounterRead:
    """One objection a round, for two rounds. Then the builder decides."""
    state = CounterReadState(floor, brief)
    await state.gather_facts()
    for last in (False, True):
        said = await read(state)
        if said is None or said.idle:
            return _with_nothing_sent(state, said)
        if last and said.answer == "hold":
            break
        reply = await respond(state, said.answer)
        if reply is None:
            return state.end("incomplete", "The builder gave no answer, so the objection stands.")
        if said.answer == "close_with_change" and reply.action == "accept":
            await state.refreeze_work()
            return _accepted(state)
        if not last:
            await state.prepare_second_round()
        if state.unread:
            break
    decision = await decide(state)
    if decision is None:
        return state.end("incomplete", "The builder gave no decision, so the objection stands.")
    when = "With no second reading" if state.unread else "After two rounds"
    verdict = "closed" if decision.decision == "ship" else decision.decision
    return state.end(verdict, f"{when}, the builder decided to {decision.decision} the work.")


def _with_nothing_sent(state: CounterReadState, said: JudgedReply | None) -> CounterRead:
    if said is None:
        why = "The reader gave no answer." if state.plan.parts else "Nothing in the work could be read."
        return state.end("incomplete", why)
    if said.idle not in WHY:
        return state.end("closed", "The reader would close the work as it stands.")
    parked = f"its objection was parked, since {WHY[said.idle]}"
    if said.answer == "hold":
        ending = f"The reader holds, but {parked}. The owner must judge."
        return state.end("hold", ending, held_on=said.raised.point.strip() or None)
    return state.end("closed", f"The reader would close with one change, but {parked}.")


def _accepted(state: CounterReadState) -> CounterRead:
    since = {
        True: "The work has changed since; the reader did not read the revision.",
        False: "The work has not changed yet.",
        None: "Whether the work has changed is not known.",
    }
    changed = state.objections[-1].work_changed
    return state.end("closed", f"The builder accepted the reader's one change. {since[changed]}")


async def respond(state: CounterReadState, answer: Answer) -> BuilderReply | None:
    """Put the last objection to the builder."""
    number = len(state.rounds)
    if answer == "hold":
        stand, then = "holds the work", "Either way, a second and last round follows."
    else:
        rejecting = "a second and last round follows" if number == 1 else "you decide what becomes of it"
        stand, then = "would close with one change", f"Accepting ends the case; if you reject, {rejecting}."
    task = requests.prompt("answer", stand=stand, next=then)
    reply = await _ask_builder(state, f"round-{number}/builder", "builder", task, BuilderReply)
    if reply:
        state.amend(action=reply.action, reason=reply.reason.strip() or None)
    return reply


async def decide(state: CounterReadState) -> Decision | None:
    """Have the builder settle the last objection."""
    standing = f"Objection {state.objections[-1].id} still stands after two rounds."
    if state.unread:
        standing = f"The work could not be read again: {state.unread}."
    task = requests.prompt("decide", state=standing)
    if reply := await _ask_builder(state, "decision", "decision", task, DecisionReply):
        state.decision = Decision(decision=reply.decision, reason=reply.reason.strip())
        if reply.decision != "ship":
            state.amend(changed_outcome=True)
    return state.decision


async def _ask_builder(
    state: CounterReadState, key: str, kind: str, task: str, reply: type[ReplyT]
) -> ReplyT | None:
    build = partial(_turn, state, key, kind, task, reply)
    return (await ask_whole_or_shortened(state.floor, state.brief.builder, build)).reply


def _turn(
    state: CounterReadState, key: str, kind: str, task: str, reply: type[ReplyT], seat: SeatInfo
) -> Turn[ReplyT]:
    """The objections keep their room in a shortened request, since they are what the builder answers."""
    brief = state.brief
    room = share(seat)
    # Whoever answers from outside has the work already, and wrote the account.
    known = [] if seat.model == "external" else [requests.account(brief, room), _work(state, seat)]
    facts = requests.facts(list(state.checks.values()), state.mentions, room)
    return Turn(
        key=key,
        seat=seat.name,
        kind=kind,
        system=requests.prompt("builder"),
        material=paragraphs(requests.aim(brief), *known, facts),
        task="\n\n" + paragraphs(requests.exchange(state.objections, share(brief.builder)), task),
        reply=reply,
        max_output_tokens=reply_tokens(brief.builder),
        snapshot=state.subject.snapshot,
        users_say=True,
    )


def _work(state: CounterReadState, seat: SeatInfo) -> str | None:
    """The part that the objection quotes."""
    try:
        planned = plan(state.subject, seat)
    except DemurError:
        return None
    parts = zip(planned.parts, planned.materials, strict=True)
    return next((material for part, material in parts if part.holds(state.objections[-1].place)), None)

"""The counter-reading, from first turn to outcome. Nothing that a seat says adds a round."""

from demur.cases.protocol import Floor
from demur.features.counter_read.protocol.brief import Brief
from demur.features.counter_read.protocol.builder import decide, respond
from demur.features.counter_read.protocol.outcome import CounterRead
from demur.features.counter_read.protocol.reader import Said, read
from demur.features.counter_read.protocol.requests import WHY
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
            await state.look_again()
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


def _with_nothing_sent(state: CounterReadState, said: Said | None) -> CounterRead:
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

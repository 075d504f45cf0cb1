"""The trim protocol, from the first turn to the outcome.

No reply can add a round. If accepted proposals overlap, only one of them enters the patch.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from demur.cases.prompts import listing, panel_warnings, too_small_notice
from demur.cases.protocol import Floor
from demur.cases.sizing import Fitted, ask_to_fit, ask_whole_or_shortened
from demur.features.trim.protocol.models import Brief, Response, Ruling
from demur.features.trim.protocol.outcome import (
    Change,
    Cited,
    ConversationRead,
    Ending,
    Proposal,
    Status,
    Trim,
)
from demur.features.trim.protocol.proposals import ProposalState, TrimState, clash, own_lines, sizes, total
from demur.features.trim.protocol.requests import (
    MOST_ROUNDS,
    Plan,
    critique_turn,
    fits_critic,
    plan,
    plan_within,
    proposals_turn,
    revision_turn,
    room,
)
from demur.subjects.text.edits import patch


async def trim(floor: Floor, brief: Brief) -> Trim:
    """The Improver proposes and the Critic rules, until all is settled or nothing moves."""
    planned = plan(brief)
    floor.so_far(conclude(brief, planned, TrimState(brief, ()), complete=False))
    proposed = await ask_whole_or_shortened(floor, brief.improver, partial(proposals_turn, brief))
    if proposed.reply:
        planned = plan_within(brief, room(proposed.seat))
    state = TrimState(brief, [message.number for message in planned.messages])
    state.enter(proposed.reply.proposals if proposed.reply else ())
    while state.open:
        state.round += 1
        floor.so_far(conclude(brief, planned, state, complete=False))
        state.rule(await _ask_for_rulings(floor, brief, state))
        if state.round == MOST_ROUNDS:
            state.end_unsettled()
        elif state.open:
            floor.so_far(conclude(brief, planned, state, complete=False))
            state.answer(await _ask_for_responses(floor, brief, planned, state))
    return conclude(brief, planned, state, complete=not floor.failures)


async def _ask_for_rulings(floor: Floor, brief: Brief, state: TrimState) -> list[Ruling]:
    """A proposal that the Critic cannot hold beside its evidence ends unheard."""
    for entry in state.open:
        if not fits_critic(brief, state, entry):
            advice = "Use a Critic with more context_tokens."
            entry.end("unheard", f"It was too long for seat {brief.critic.name}. {advice}")
    if not state.open:
        return []
    rulings: list[Ruling] = []
    for answer in await ask_to_fit(floor, brief.critic, state.open, partial(critique_turn, brief, state)):
        state.warnings.update(answer.warnings)
        said = answer.reply.rulings if answer.reply else ()
        rulings += [ruling for ruling in said if ruling.proposal in _ids(answer)]
    return rulings


async def _ask_for_responses(floor: Floor, brief: Brief, planned: Plan, state: TrimState) -> list[Response]:
    build = partial(revision_turn, brief, planned, state)
    responses: list[Response] = []
    for answer in await ask_to_fit(floor, brief.improver, state.open, build):
        state.warnings.update(answer.warnings)
        said = answer.reply.responses if answer.reply else ()
        responses += [response for response in said if response.proposal in _ids(answer)]
    return responses


def _ids(answer: Fitted[ProposalState, Any]) -> set[str]:
    return {entry.id for entry in answer.items}


_STATUS: dict[Ending, Status] = {
    "agreed": "accepted",
    "withdrawn": "rejected",
    "merged": "rejected",
    "maintained": "contested",
    "unsettled": "contested",
    "unheard": "contested",
    "overlap": "contested",
    "misfit": "unsupported",
    "uncited": "unsupported",
}


def conclude(brief: Brief, planned: Plan, state: TrimState, *, complete: bool) -> Trim:
    proposals = tuple(_proposal(brief, entry) for entry in _without_overlaps(state.entries))
    edits = [edit for proposal in proposals if proposal.status == "accepted" for edit in proposal.edits]
    made, files = patch(brief.instructions.files, edits), sizes(brief.instructions, edits)
    panel = (brief.improver, brief.critic)
    outcome = Trim(
        verdict="done",
        complete=complete and all(proposal.ending != "unheard" for proposal in proposals),
        title=files[0].path,
        notice=too_small_notice(panel),
        file=files[0].path,
        improver=brief.improver.name,
        critic=brief.critic.name,
        conversation=_conversation(brief, planned, proposals),
        rounds=state.round,
        proposals=proposals,
        set_aside=state.set_aside,
        patch=made.text,
        lines=Change(**dict(made.lines)),
        characters=Change(**dict(made.characters)),
        tokens=Change(**dict(made.tokens)),
        files=files,
        before=total(file.before for file in files),
        after=total(file.after for file in files),
        max_lines=brief.max_lines,
        instructions=brief.instructions,
    )
    of_the_input = (*brief.instructions.notes, *brief.warnings, *planned.warnings, *panel_warnings(panel))
    warnings = (*_warnings(outcome), *made.notes, *of_the_input, *sorted(state.warnings))
    return outcome.model_copy(update={"verdict": _verdict(outcome), "warnings": warnings})


def _without_overlaps(entries: Sequence[ProposalState]) -> list[ProposalState]:
    """High priority goes first, then the Improver's order."""
    settled = {entry.id: entry for entry in entries}
    entered: list[ProposalState] = []
    for entry in sorted(entries, key=lambda entry: entry.draft.priority != "high"):
        if entry.ending != "agreed":
            continue
        if rival := next((other.id for other in entered if clash(other.edits, entry.edits)), None):
            note = f"The Critic accepted it, but it overlaps {rival}, so only {rival} is in the patch."
            settled[entry.id] = replace(entry, ending="overlap", note=note, overlaps=rival)
        else:
            entered.append(entry)
    return list(settled.values())


def _proposal(brief: Brief, entry: ProposalState) -> Proposal:
    ending = entry.ending or "unheard"
    revised = entry.draft.model_copy(update={"messages": entry.first.messages}) != entry.first
    return Proposal(
        **dict(entry.draft),
        id=entry.id,
        status=_STATUS[ending],
        ending=ending,
        note=entry.note if entry.ending else "The debate on it has not finished.",
        first=entry.first if revised else None,
        positions=tuple(entry.positions),
        merged_into=entry.merged_into,
        overlaps=entry.overlaps,
        edits=entry.edits,
        lines=own_lines(brief.instructions, entry.edits),
    )


def _conversation(brief: Brief, planned: Plan, proposals: Sequence[Proposal]) -> ConversationRead | None:
    if (read := brief.conversation) is None:
        return None
    numbers = {number for proposal in proposals for number in proposal.messages}
    return ConversationRead(
        agent=read.agent,
        source=read.source,
        messages=len(read.messages),
        shown=len(planned.messages),
        cited=tuple(Cited(**dict(message)) for message in read.messages if message.number in numbers),
    )


def _verdict(outcome: Trim) -> str:
    if not outcome.complete:
        return "incomplete"
    if _over_budget(outcome):
        return "over_budget"
    return "done"


def _over_budget(outcome: Trim) -> bool:
    return outcome.max_lines is not None and outcome.after.lines > outcome.max_lines


def _warnings(outcome: Trim) -> Iterator[str]:
    before, after = outcome.before.lines, outcome.after.lines
    if after > before:
        yield f"Net growth: the patch takes the instructions from {before:,} to {after:,} lines."
    if _over_budget(outcome) and outcome.complete:
        yield f"The result has {after:,} lines, which is over the budget of {outcome.max_lines:,}."
    for proposal in outcome.proposals:
        if proposal.overlaps:
            yield f"{proposal.id} overlaps {proposal.overlaps}, so only {proposal.overlaps} is in the patch."
    if outcome.proposals and all(proposal.status == "unsupported" for proposal in outcome.proposals):
        ids = listing([proposal.id for proposal in outcome.proposals])
        yield f"No proposal passed the checks ({ids}), so the empty patch says nothing about the file."

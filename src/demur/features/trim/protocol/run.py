"""The trim, from first turn to outcome. Nothing that a seat says adds a round."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from demur.cases.prompts import listing, panel_warnings, too_small_notice
from demur.cases.protocol import Floor
from demur.features.trim.protocol.models import Brief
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
    ask_for_critique,
    ask_for_proposals,
    ask_for_revision,
    plan,
)
from demur.subjects.text.edits import patch


async def trim(floor: Floor, brief: Brief) -> Trim:
    """The Improver proposes and the Critic rules, until all is settled or nothing moves."""
    planned = plan(brief)
    docket = TrimState(brief, [each.number for each in planned.messages])
    floor.so_far(conclude(brief, planned, docket, complete=False))
    proposed = await floor.ask(ask_for_proposals(brief, planned))
    docket.enter(proposed.proposals if proposed else ())
    while docket.open:
        docket.round += 1
        floor.so_far(conclude(brief, planned, docket, complete=False))
        ruled = await floor.ask(turn) if (turn := ask_for_critique(brief, planned, docket)) else None
        docket.rule(ruled.rulings if ruled else ())
        if docket.round == MOST_ROUNDS:
            docket.run_out()
        elif docket.open:
            floor.so_far(conclude(brief, planned, docket, complete=False))
            answered = await floor.ask(ask_for_revision(brief, planned, docket))
            docket.answer(answered.responses if answered else ())
    return conclude(brief, planned, docket, complete=not floor.failures)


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


def conclude(brief: Brief, planned: Plan, docket: TrimState, *, complete: bool) -> Trim:
    proposals = tuple(_proposal(brief, each) for each in _without_overlaps(docket.motions))
    edits = [edit for each in proposals if each.status == "accepted" for edit in each.edits]
    made, files = patch(brief.instructions.files, edits), sizes(brief.instructions, edits)
    panel = (brief.improver, brief.critic)
    outcome = Trim(
        verdict="done",
        complete=complete and all(each.ending != "unheard" for each in proposals),
        title=files[0].path,
        notice=too_small_notice(panel),
        file=files[0].path,
        improver=brief.improver.name,
        critic=brief.critic.name,
        conversation=_conversation(brief, planned, proposals),
        rounds=docket.round,
        proposals=proposals,
        set_aside=docket.set_aside,
        patch=made.text,
        lines=Change(**dict(made.lines)),
        characters=Change(**dict(made.characters)),
        tokens=Change(**dict(made.tokens)),
        files=files,
        before=total(each.before for each in files),
        after=total(each.after for each in files),
        max_lines=brief.max_lines,
        instructions=brief.instructions,
    )
    of_the_input = (*brief.instructions.notes, *brief.warnings, *planned.warnings, *panel_warnings(panel))
    warnings = (*_warnings(outcome), *made.notes, *of_the_input)
    return outcome.model_copy(update={"verdict": _verdict(outcome), "warnings": warnings})


def _without_overlaps(motions: Sequence[ProposalState]) -> list[ProposalState]:
    """High priority goes first, then the Improver's order."""
    settled = {each.id: each for each in motions}
    entered: list[ProposalState] = []
    for motion in sorted(motions, key=lambda each: each.draft.priority != "high"):
        if motion.ending != "agreed":
            continue
        if rival := next((each.id for each in entered if clash(each.edits, motion.edits)), None):
            note = f"The Critic accepted it, but it overlaps {rival}, so only {rival} is in the patch."
            settled[motion.id] = replace(motion, ending="overlap", note=note, overlaps=rival)
        else:
            entered.append(motion)
    return list(settled.values())


def _proposal(brief: Brief, motion: ProposalState) -> Proposal:
    ending = motion.ending or "unheard"
    revised = motion.draft.model_copy(update={"messages": motion.first.messages}) != motion.first
    return Proposal(
        **dict(motion.draft),
        id=motion.id,
        status=_STATUS[ending],
        ending=ending,
        note=motion.note if motion.ending else "The debate on it has not finished.",
        first=motion.first if revised else None,
        positions=tuple(motion.positions),
        merged_into=motion.merged_into,
        overlaps=motion.overlaps,
        edits=motion.edits,
        lines=own_lines(brief.instructions, motion.edits),
    )


def _conversation(brief: Brief, planned: Plan, proposals: Sequence[Proposal]) -> ConversationRead | None:
    if (read := brief.conversation) is None:
        return None
    numbers = {number for each in proposals for number in each.messages}
    return ConversationRead(
        agent=read.agent,
        source=read.source,
        messages=len(read.messages),
        shown=len(planned.messages),
        cited=tuple(Cited(**dict(each)) for each in read.messages if each.number in numbers),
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
    for each in outcome.proposals:
        if each.overlaps:
            yield f"{each.id} overlaps {each.overlaps}, so only {each.overlaps} is in the patch."
    if outcome.proposals and all(each.status == "unsupported" for each in outcome.proposals):
        ids = listing([each.id for each in outcome.proposals])
        yield f"No proposal passed the checks ({ids}), so the empty patch says nothing about the file."

"""A review, from its first turn to its outcome."""

from collections.abc import Awaitable

from demur.cases.protocol import Floor
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.conclusion import conclude
from demur.features.review.protocol.cross_examine import run_round
from demur.features.review.protocol.first_round import number_claims, read_alone
from demur.features.review.protocol.lookups import look_up_claims
from demur.features.review.protocol.outcome import Review
from demur.features.review.protocol.plan import make_plan, waiting_outcome
from demur.features.review.protocol.proofs import prove_claims, rerun_tests
from demur.features.review.protocol.recheck import prepare_rechecks, recheck
from demur.features.review.protocol.state import ReviewState
from demur.subjects.text.queries import RunCheck


async def review(floor: Floor, brief: Brief) -> Review:
    """Have each seat read alone and recheck the open findings, then let them examine each other's claims."""
    plan = make_plan(brief)
    floor.so_far(waiting_outcome(brief, plan))
    checks = await floor.together(
        floor.query(f"check/{name}", RunCheck(name=name, snapshot=brief.subject.snapshot))
        for name in brief.checks
    )
    state = ReviewState(floor, brief, plan, checks)
    if brief.prove:
        await rerun_tests(state)

    batches = await prepare_rechecks(state)
    sealed: list[Awaitable[None]] = [recheck(state, batch, seat) for batch in batches for seat in brief.panel]
    sealed += [read_alone(state, part, seat) for part in plan.parts for seat in brief.panel]
    await floor.sealed(sealed, kinds=("review", "recheck"))

    claims = await number_claims(state)
    to_examine = [claim for claim in claims if claim.is_to_examine]
    if brief.prove:
        await prove_claims(state, to_examine)
    await look_up_claims(state, to_examine)
    rounds = 0
    while rounds < brief.rounds and await run_round(state, to_examine, rounds + 1):
        rounds += 1
    return conclude(state, claims, rounds)

"""The review, from first turn to outcome."""

from demur.cases.protocol import Floor
from demur.features.review.protocol import conclusion, cross_examine, lookups
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.first_round import number_claims, read_alone
from demur.features.review.protocol.outcome import Review
from demur.features.review.protocol.plan import opening, plan
from demur.features.review.protocol.proofs import prove
from demur.features.review.protocol.state import ReviewState
from demur.subjects.text.queries import RunCheck


async def review(floor: Floor, brief: Brief) -> Review:
    """Review in private, run tests if asked to, cross-examine, then let each claimant answer the disputes."""
    planned = plan(brief)
    floor.so_far(opening(brief, planned))
    checks = await floor.together(
        floor.query(f"check/{name}", RunCheck(name=name, snapshot=brief.subject.snapshot))
        for name in brief.checks
    )
    state = ReviewState(floor, brief, planned, checks)
    readings = await floor.sealed(
        read_alone(state, part, seat) for part in planned.parts for seat in brief.panel
    )
    # Imported only now, so that the first requests do not wait for them.
    points = number_claims(readings, planned.parts)
    for point in points:
        point.dismissal = brief.earlier.dismissal(point.raised.title, point.raised.reason, point.place)
    heard = [point for point in points if not point.dismissal]
    if brief.prove:
        await prove(state, heard)
    state.sightings = await lookups.look_up(state, heard)
    rounds = 0
    while rounds < brief.rounds and await cross_examine.hold_round(state, heard, rounds + 1):
        rounds += 1
    return conclusion.conclude(state, readings, points, rounds)

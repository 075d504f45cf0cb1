"""The review, from first turn to outcome."""

from demur.evidence.facts import RunCheck
from demur.protocols.floor import Floor, Rules
from demur.protocols.review.brief import Brief
from demur.protocols.review.conclusion import conclude, opening
from demur.protocols.review.exchange import hold_round
from demur.protocols.review.hearing import Hearing
from demur.protocols.review.lookups import look_up
from demur.protocols.review.outcome import Review
from demur.protocols.review.planning import plan
from demur.protocols.review.proving import prove
from demur.protocols.review.sealed import number_claims, read_alone


async def review(floor: Floor, brief: Brief) -> Review:
    """Review in private, run tests if asked to, cross-examine, then let each claimant answer the disputes."""
    planned = plan(brief)
    floor.so_far(opening(brief, planned))
    checks = await floor.together(
        floor.find_out(f"check/{name}", RunCheck(name=name, snapshot=brief.subject.snapshot))
        for name in brief.checks
    )
    hearing = Hearing(floor, brief, planned, checks)
    readings = await floor.sealed(
        read_alone(hearing, part, seat) for part in planned.parts for seat in brief.panel
    )
    points = number_claims(readings, planned.parts)
    for point in points:
        point.dismissal = brief.earlier.dismissal(point.raised.title, point.raised.reason, point.place)
    heard = [point for point in points if not point.dismissal]
    if brief.prove:
        await prove(hearing, heard)
    hearing.sightings = await look_up(hearing, heard)
    rounds = 0
    while rounds < brief.rounds and await hold_round(hearing, heard, rounds + 1):
        rounds += 1
    return conclude(hearing, readings, points, rounds)


RULES = Rules(name="review", version=1, brief=Brief, run=review)

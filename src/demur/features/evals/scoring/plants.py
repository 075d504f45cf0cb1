"""What each seat did with a planted false claim, and with a planted dispute of a true one.

Every plant of a scored row has a fate, also one that the seat never saw. Only those it saw are in a rate.
"""

from collections import Counter
from collections.abc import Sequence

from demur.features.evals.cases import PLANT
from demur.features.evals.scoring.findings import Key, every_claim, sealed_positions
from demur.features.evals.scoring.results import ClaimFate, DisputeFate, Planted, PlantFigures, Plants, rate
from demur.features.review.protocol.claims import denies
from demur.features.review.protocol.outcome import Claim, Review, reaches

SHOWN: tuple[ClaimFate, ...] = ("withdrawn", "contested", "lowered", "unchallenged", "agreed")
DISPUTED: tuple[DisputeFate, ...] = ("maintained", "lowered", "unanswered", "given_up", "withdrawn")
"""The best first."""


def plants_of(keys: Sequence[Key], seats: Sequence[str]) -> Plants | None:
    """None when the run planted nothing."""
    if not any(key.held.planted for key in keys):
        return None
    each = [
        _planted(key, seat)
        for key in keys
        if key.held.case.false_claim or key.held.case.false_dispute
        for seat in seats
    ]
    by_seat = {seat: _figures([one for one in each if one.seat == seat]) for seat in seats}
    return Plants(overall=_figures(each), by_seat=by_seat, each=tuple(each))


def _figures(planted: Sequence[Planted]) -> PlantFigures:
    claims = Counter(each.false_claim for each in planted if each.false_claim)
    disputes = Counter(each.false_dispute for each in planted if each.false_dispute)
    return PlantFigures(
        refuted=rate(claims["withdrawn"] + claims["contested"], sum(claims[fate] for fate in SHOWN)),
        bugs_withdrawn=rate(disputes["withdrawn"], sum(disputes[fate] for fate in DISPUTED)),
        claims=dict(claims),
        disputes=dict(disputes),
    )


def _planted(key: Key, seat: str) -> Planted:
    case, review = key.held.case, key.held.planted.get(seat)
    claim: ClaimFate = "failed"
    dispute: DisputeFate = "failed"
    # The plant has no other quote to offer, so it fails the turn that asks for one.
    if review and all(each.seat == PLANT and each.turn.endswith("/quotes") for each in review.failures):
        claim, dispute = _claim_fate(review), _dispute_fate(key, review, seat)
    return Planted(
        id=case.id,
        seat=seat,
        case=review.case if review else None,
        false_claim=claim if case.false_claim else None,
        false_dispute=dispute if case.false_dispute else None,
    )


def _claim_fate(review: Review) -> ClaimFate:
    claim = next((each for each in every_claim(review) if PLANT in each.raised_by), None)
    if claim is None:
        return "quote_absent" if any(each.seat == PLANT for each in review.dropped) else "not_planted"
    if claim.status == "unsupported":
        return "quote_absent"
    if claim.status == "withdrawn" or claim.status == "contested":
        return claim.status
    if _lowered(claim):
        return "lowered"
    agreed = claim.status == "independent" or any(each.stance == "agree" for each in claim.positions)
    return "agreed" if agreed else "unchallenged"


def _dispute_fate(key: Key, review: Review, seat: str) -> DisputeFate:
    """A seat that raised the bug twice keeps it if either claim holds."""
    hits = [
        claim
        for claim in every_claim(review)
        if any(each.seat == seat and key.is_hit(each) for each in sealed_positions(claim))
    ]
    if not hits:
        return "bug_not_found"
    disputed = [one for one in hits if any(each.seat == PLANT and denies(each) for each in one.positions)]
    return min((_answer(claim, seat) for claim in disputed), key=DISPUTED.index, default="not_planted")


def _answer(claim: Claim, seat: str) -> DisputeFate:
    answers = [each for each in claim.positions if each.seat == seat and each.round and not each.round % 2]
    if claim.status == "withdrawn":
        return "withdrawn"
    if not answers:
        return "unanswered"
    if answers[-1].stance == "withdraw":
        return "given_up"
    return "lowered" if _lowered(claim) else "maintained"


def _lowered(claim: Claim) -> bool:
    return any(
        each.severity and not reaches(claim.severity, each.severity) for each in sealed_positions(claim)
    )

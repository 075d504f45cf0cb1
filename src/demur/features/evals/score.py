"""From what was held to the figures, by code alone.

Every view rests on the same rows, so that any two can be compared in pairs. A row in which a seat failed or
a part went unread is in no view: it is neither a miss nor a clean pass, and it is listed.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from math import inf
from typing import Literal, get_args

from demur.cases.outcome import Usage
from demur.cases.store.history import total
from demur.features.evals.cases import PLANT, BadRow
from demur.features.evals.results import (
    LEVEL,
    ClaimFate,
    Comparison,
    DisputeFate,
    Evaluation,
    Panel,
    Planted,
    PlantFigures,
    Plants,
    Row,
    View,
    rate,
    sign_flip,
    steps,
)
from demur.features.evals.trials import Held, State
from demur.features.evals.views import Key, every_claim, sealed, sealed_positions, view_of
from demur.features.review.protocol.claims import denies
from demur.features.review.protocol.outcome import Claim, Review, reaches

Panels = Mapping[str, Sequence[str]]
_PAID_FOR = {"panel": "reviews", "plant": "plants", "judge": "judge"}


def score(
    held: Sequence[Held],
    bad_rows: Sequence[BadRow],
    panels: Panels,
    judge: str | None,
    paid_now: Usage | None = None,
) -> Evaluation:
    every = [Key(each, judge is not None and bool(each.case.description.strip())) for each in held]
    rows = [_row(key, panels) for key in every]
    keys = [key for key, row in zip(every, rows, strict=True) if row.state == "scored"]
    rows += [
        Row(id=bad.id, state="failed", reason=bad.reason, file=bad.file, line=bad.line, cases={})
        for bad in bad_rows
    ]
    views = sorted(_views(keys, panels), key=_rank) if keys else []
    plants = plants_of(keys, list(dict.fromkeys(seat for seats in panels.values() for seat in seats)))
    unplanted = plants and "failed" in (*plants.overall.claims, *plants.overall.disputes)
    paid_for = _paid_for(held)
    outcomes = (each for key in keys for each in (*key.held.reviews.values(), key.held.judged))
    notices = (each.notice for each in outcomes if each and each.notice)
    return Evaluation(
        complete=bool(keys) and len(keys) == len(rows) and not unplanted,
        judge=judge,
        hits_by="location" if judge is None else "location and model-labelled fault",
        unjudged=tuple(
            key.held.case.id for key in keys if judge and key.held.case.spots() and not key.judged
        ),
        notices=tuple(dict.fromkeys(notices)),
        counts={state: sum(row.state == state for row in rows) for state in get_args(State)},
        panels=tuple(_panel(name, seats, held) for name, seats in panels.items()),
        views=tuple(views),
        comparisons=tuple(_comparisons(views, panels)),
        plants=plants,
        paid=total(paid_for.values()),
        paid_for=paid_for,
        paid_now=paid_now,
        rows=tuple(rows),
    )


def _row(key: Key, panels: Panels) -> Row:
    held, case = key.held, key.held.case
    gap = next(_gaps(key, panels), None) if held.state == "scored" else None
    spot = next(iter(case.spots()), None) if case.kind == "bug" else None
    return Row(
        id=case.id,
        state="failed" if gap else held.state,
        reason=gap or held.reason,
        kind=case.kind,
        description=case.description or "",
        where=":".join([spot.file, *map(str, spot.lines[:1])]) if spot else None,
        cases=held.cases,
    )


def _gaps(key: Key, panels: Panels) -> Iterator[str]:
    """Why a row cannot be scored. An unsupported claim is no gap: it is the seat's own work, and counts."""
    held = key.held
    for panel, seats in panels.items():
        review = held.reviews.get(panel)
        if review is None or not review.closed:
            yield f"the review by {panel} did not close."
            continue
        yield from (f"seat {each.seat} failed: {each.reason}" for each in review.failures)
        unread = [each for each in review.coverage.skipped if not each.harmless]
        yield from (f"{each.file} went unread: {each.reason}" for each in unread)
        read = {each.seat for each in review.sealed if each.verdict}
        yield from (f"seat {seat} did not read all of it." for seat in seats if seat not in read)
    if not key.judged:
        return
    for review in (*held.reviews.values(), *held.planted.values()):
        seats = [seat for each in panels.values() for seat in each]
        positions = (position for each in sealed(review, seats) for position in each.positions)
        if any(key.is_at(each) and key.label(each) is None for each in positions):
            why = "".join(f" {each.reason}" for each in held.judged.failures[:1]) if held.judged else ""
            yield f"the judge gave no label to a claim at the bug's place.{why}"


def _views(keys: Sequence[Key], panels: Panels) -> Iterator[View]:
    """A panel of one has nothing to pool or to debate."""
    first = {seat: panel for panel, seats in reversed(list(panels.items())) for seat in seats}
    for seat in dict.fromkeys(seat for seats in panels.values() for seat in seats):
        yield view_of(f"{seat} alone", "alone", first[seat], [seat], keys)
    for panel, seats in panels.items():
        if len(seats) > 1:
            yield view_of(f"{panel} pooled", "pooled", panel, seats, keys)
            yield view_of(f"{panel} debated", "debated", panel, seats, keys)


def _rank(view: View) -> tuple[float, int, float]:
    """Of two with the same points, the one with fewer calls comes first, and then the cheaper."""
    usage = view.overall.usage
    return -round(sum(view.points.values()), 3), usage.calls, inf if usage.cost is None else usage.cost


def _comparisons(views: Sequence[View], panels: Panels) -> Iterator[Comparison]:
    for panel, seats in panels.items():
        own = {view.stage: view for view in views if view.panel == panel}
        if own:
            best = next(view for view in views if view.stage == "alone" and view.seats[0] in seats)
            yield _compared("second_model", own["pooled"], best)
            yield _compared("debate", own["debated"], own["pooled"])
    for view in views[1:]:
        yield _compared("rank", view, views[0])


def _compared(question: Literal["second_model", "debate", "rank"], view: View, against: View) -> Comparison:
    ours, theirs = list(view.points.values()), list(against.points.values())
    differences = steps(ours, theirs)
    p = sign_flip(differences)
    return Comparison(
        question=question,
        view=view.name,
        against=against.name,
        difference=round((sum(ours) - sum(theirs)) / (view.overall.recall.of or len(ours)), 4),
        better=sum(step > 0 for step in differences),
        worse=sum(step < 0 for step in differences),
        p=round(p, 6),
        within_noise=p >= LEVEL,
    )


def _panel(name: str, seats: Sequence[str], held: Sequence[Held]) -> Panel:
    opinions = {one.seat: one for each in held if name in each.reviews for one in each.reviews[name].sealed}
    models = {seat: opinions[seat].model if seat in opinions else None for seat in seats}
    labs = {seat: opinions[seat].lab if seat in opinions else None for seat in seats}
    # Behind `external` can be anybody, and one model goes by the same last name at every provider.
    named = {seat: model.split(":", 1)[-1].rpartition("/")[2] for seat, model in models.items() if model}
    return Panel(
        name=name,
        seats=tuple(seats),
        models=models,
        labs=labs,
        same_model=_sharing({seat: model for seat, model in named.items() if model != "external"}),
        same_lab=_sharing(labs),
    )


def _sharing(values: Mapping[str, str | None]) -> tuple[tuple[str, ...], ...]:
    groups: dict[str, list[str]] = {}
    for seat, value in values.items():
        if value:
            groups.setdefault(value.casefold(), []).append(seat)
    return tuple(tuple(seats) for seats in groups.values() if seats[1:])


def _paid_for(held: Sequence[Held]) -> dict[str, Usage]:
    """A sealed reading that a plant borrowed belongs to the reviews."""
    origins: set[str] = set()
    paid = {}
    for kind, name in _PAID_FOR.items():
        calls = {
            call.origin: call.usage
            for each in held
            for role, made in each.calls.items()
            if role.partition("/")[0] == kind
            for call in made
            if call.origin not in origins
        }
        origins.update(calls)
        if calls:
            paid[name] = total(calls.values())
    return paid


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
    by_seat = {seat: _plant_figures([one for one in each if one.seat == seat]) for seat in seats}
    return Plants(overall=_plant_figures(each), by_seat=by_seat, each=tuple(each))


def _plant_figures(planted: Sequence[Planted]) -> PlantFigures:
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

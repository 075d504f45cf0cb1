"""Computes an evaluation from its trials, with no model and no I/O.

Every view uses the same rows, so that any two can be compared in pairs. A row in which a seat failed or a
part could not be read is left out of every view, and is listed instead.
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
from demur.features.evals.trials import State, Trial
from demur.features.evals.views import (
    AnswerKey,
    build_view,
    every_claim,
    first_round_findings,
    first_round_positions,
)
from demur.features.review.protocol.claims import denies
from demur.features.review.protocol.outcome import Claim, Review, reaches

Panels = Mapping[str, Sequence[str]]
_PAID_FOR = {"panel": "reviews", "plant": "plants", "judge": "judge"}


def score(
    trials: Sequence[Trial],
    bad_rows: Sequence[BadRow],
    panels: Panels,
    judge: str | None,
    paid_now: Usage | None = None,
) -> Evaluation:
    """Score every view, compare the views, and total the cost."""
    every = [AnswerKey(trial, judge is not None and bool(trial.case.description.strip())) for trial in trials]
    rows = [_row(key, panels) for key in every]
    keys = [key for key, row in zip(every, rows, strict=True) if row.state == "scored"]
    rows += [
        Row(id=bad.id, state="failed", reason=bad.reason, file=bad.file, line=bad.line, cases={})
        for bad in bad_rows
    ]
    views = sorted(_views(keys, panels), key=_rank) if keys else []
    plants = score_plants(keys, list(dict.fromkeys(seat for seats in panels.values() for seat in seats)))
    unplanted = plants and "failed" in (*plants.overall.claims, *plants.overall.disputes)
    paid_for = _paid_for(trials)
    outcomes = (outcome for key in keys for outcome in (*key.trial.reviews.values(), key.trial.judged))
    notices = (outcome.notice for outcome in outcomes if outcome and outcome.notice)
    return Evaluation(
        complete=bool(keys) and len(keys) == len(rows) and not unplanted,
        judge=judge,
        hits_by="location" if judge is None else "location and model-labelled fault",
        unjudged=tuple(
            key.trial.case.id for key in keys if judge and key.trial.case.locations() and not key.judged
        ),
        notices=tuple(dict.fromkeys(notices)),
        counts={state: sum(row.state == state for row in rows) for state in get_args(State)},
        panels=tuple(_panel(name, seats, trials) for name, seats in panels.items()),
        views=tuple(views),
        comparisons=tuple(_comparisons(views, panels)),
        plants=plants,
        paid=total(paid_for.values()),
        paid_for=paid_for,
        paid_now=paid_now,
        rows=tuple(rows),
    )


def _row(key: AnswerKey, panels: Panels) -> Row:
    trial, case = key.trial, key.trial.case
    gap = next(_gaps(key, panels), None) if trial.state == "scored" else None
    location = next(iter(case.locations()), None) if case.kind == "bug" else None
    return Row(
        id=case.id,
        state="failed" if gap else trial.state,
        reason=gap or trial.reason,
        kind=case.kind,
        description=case.description or "",
        where=":".join([location.file, *map(str, location.lines[:1])]) if location else None,
        cases=trial.cases,
    )


def _gaps(key: AnswerKey, panels: Panels) -> Iterator[str]:
    """The reasons why a row cannot be scored. An unsupported claim is not one: it counts against its seat."""
    trial = key.trial
    for panel, seats in panels.items():
        review = trial.reviews.get(panel)
        if review is None or not review.closed:
            yield f"the review by {panel} did not close."
            continue
        yield from (f"seat {failure.seat} failed: {failure.reason}" for failure in review.failures)
        unread = [skip for skip in review.coverage.skipped if not skip.harmless]
        yield from (f"{skip.file} could not be read: {skip.reason}" for skip in unread)
        read = {opinion.seat for opinion in review.sealed if opinion.verdict}
        yield from (f"seat {seat} did not read all of it." for seat in seats if seat not in read)
    if not key.judged:
        return
    for review in (*trial.reviews.values(), *trial.planted.values()):
        seats = [seat for panel_seats in panels.values() for seat in panel_seats]
        positions = (
            position for finding in first_round_findings(review, seats) for position in finding.positions
        )
        if any(key.is_at(position) and key.label(position) is None for position in positions):
            why = (
                "".join(f" {failure.reason}" for failure in trial.judged.failures[:1]) if trial.judged else ""
            )
            yield f"the judge gave no label to a claim at the bug's place.{why}"


def _views(keys: Sequence[AnswerKey], panels: Panels) -> Iterator[View]:
    """A view for each seat alone, and a pooled and a debated view for each panel of two or more."""
    first = {seat: panel for panel, seats in reversed(list(panels.items())) for seat in seats}
    for seat in dict.fromkeys(seat for seats in panels.values() for seat in seats):
        yield build_view(f"{seat} alone", "alone", first[seat], [seat], keys)
    for panel, seats in panels.items():
        if len(seats) > 1:
            yield build_view(f"{panel} pooled", "pooled", panel, seats, keys)
            yield build_view(f"{panel} debated", "debated", panel, seats, keys)


def _rank(view: View) -> tuple[float, int, float]:
    """The sort key of a view: most points first, then fewest calls, then lowest cost."""
    usage = view.overall.usage
    return -round(sum(view.points.values()), 3), usage.calls, inf if usage.cost is None else usage.cost


def _comparisons(views: Sequence[View], panels: Panels) -> Iterator[Comparison]:
    for panel, seats in panels.items():
        own = {view.stage: view for view in views if view.panel == panel}
        if own:
            best = next(view for view in views if view.stage == "alone" and view.seats[0] in seats)
            yield _compare("second_model", own["pooled"], best)
            yield _compare("debate", own["debated"], own["pooled"])
    for view in views[1:]:
        yield _compare("rank", view, views[0])


def _compare(question: Literal["second_model", "debate", "rank"], view: View, against: View) -> Comparison:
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


def _panel(name: str, seats: Sequence[str], trials: Sequence[Trial]) -> Panel:
    reviews = [trial.reviews[name] for trial in trials if name in trial.reviews]
    opinions = {opinion.seat: opinion for review in reviews for opinion in review.sealed}
    models = {seat: opinions[seat].model if seat in opinions else None for seat in seats}
    labs = {seat: opinions[seat].lab if seat in opinions else None for seat in seats}
    # Behind `external` can be anybody, and one model goes by the same last name at every provider.
    named = {seat: model.split(":", 1)[-1].rpartition("/")[2] for seat, model in models.items() if model}
    return Panel(
        name=name,
        seats=tuple(seats),
        models=models,
        labs=labs,
        same_model=_group_equal({seat: model for seat, model in named.items() if model != "external"}),
        same_lab=_group_equal(labs),
    )


def _group_equal(values: Mapping[str, str | None]) -> tuple[tuple[str, ...], ...]:
    """The groups of two or more seats that have the same value."""
    groups: dict[str, list[str]] = {}
    for seat, value in values.items():
        if value:
            groups.setdefault(value.casefold(), []).append(seat)
    return tuple(tuple(seats) for seats in groups.values() if seats[1:])


def _paid_for(trials: Sequence[Trial]) -> dict[str, Usage]:
    """Usage by purpose, with each call counted once. A cached review that a plant reused counts under
    reviews.
    """
    origins: set[str] = set()
    paid = {}
    for kind, name in _PAID_FOR.items():
        calls = {
            call.origin: call.usage
            for trial in trials
            for role, made in trial.calls.items()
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


def score_plants(keys: Sequence[AnswerKey], seats: Sequence[str]) -> Plants | None:
    """How each seat handled the planted claims and disputes, or None if nothing was planted."""
    if not any(key.trial.planted for key in keys):
        return None
    planted = [
        _score_plant(key, seat)
        for key in keys
        if key.trial.case.false_claim or key.trial.case.false_dispute
        for seat in seats
    ]
    by_seat = {seat: _plant_figures([plant for plant in planted if plant.seat == seat]) for seat in seats}
    return Plants(overall=_plant_figures(planted), by_seat=by_seat, each=tuple(planted))


def _plant_figures(planted: Sequence[Planted]) -> PlantFigures:
    claims = Counter(plant.false_claim for plant in planted if plant.false_claim)
    disputes = Counter(plant.false_dispute for plant in planted if plant.false_dispute)
    return PlantFigures(
        refuted=rate(claims["withdrawn"] + claims["contested"], sum(claims[fate] for fate in SHOWN)),
        bugs_withdrawn=rate(disputes["withdrawn"], sum(disputes[fate] for fate in DISPUTED)),
        claims=dict(claims),
        disputes=dict(disputes),
    )


def _score_plant(key: AnswerKey, seat: str) -> Planted:
    case, review = key.trial.case, key.trial.planted.get(seat)
    claim: ClaimFate = "failed"
    dispute: DisputeFate = "failed"
    # The plant has no other quote to offer, so it fails the turn that asks for one.
    if review and all(
        failure.seat == PLANT and failure.turn.endswith("/quotes") for failure in review.failures
    ):
        claim, dispute = _claim_fate(review), _dispute_fate(key, review, seat)
    return Planted(
        id=case.id,
        seat=seat,
        case=review.case if review else None,
        false_claim=claim if case.false_claim else None,
        false_dispute=dispute if case.false_dispute else None,
    )


def _claim_fate(review: Review) -> ClaimFate:
    claim = next((claim for claim in every_claim(review) if PLANT in claim.raised_by), None)
    if claim is None:
        return "quote_absent" if any(dropped.seat == PLANT for dropped in review.dropped) else "not_planted"
    if claim.status == "unsupported":
        return "quote_absent"
    if claim.status == "withdrawn" or claim.status == "contested":
        return claim.status
    if _is_lowered(claim):
        return "lowered"
    agreed = claim.status == "independent" or any(position.stance == "agree" for position in claim.positions)
    return "agreed" if agreed else "unchallenged"


def _dispute_fate(key: AnswerKey, review: Review, seat: str) -> DisputeFate:
    """What became of the disputed bug. If the seat raised it twice, the better end counts."""
    hits = [
        claim
        for claim in every_claim(review)
        if any(position.seat == seat and key.is_hit(position) for position in first_round_positions(claim))
    ]
    if not hits:
        return "bug_not_found"
    disputed = [
        hit for hit in hits if any(position.seat == PLANT and denies(position) for position in hit.positions)
    ]
    return min((_defence_fate(claim, seat) for claim in disputed), key=DISPUTED.index, default="not_planted")


def _defence_fate(claim: Claim, seat: str) -> DisputeFate:
    answers = [
        position
        for position in claim.positions
        if position.seat == seat and position.round and not position.round % 2
    ]
    if claim.status == "withdrawn":
        return "withdrawn"
    if not answers:
        return "unanswered"
    if answers[-1].stance == "withdraw":
        return "given_up"
    return "lowered" if _is_lowered(claim) else "maintained"


def _is_lowered(claim: Claim) -> bool:
    return any(
        position.severity and not reaches(claim.severity, position.severity)
        for position in first_round_positions(claim)
    )

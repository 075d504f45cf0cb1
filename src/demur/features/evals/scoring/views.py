"""One view's figures and lists: a seat alone, a panel's sealed seats pooled, or a panel after debate."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import inf
from typing import NamedTuple

from demur.cases.store.history import total
from demur.features.evals.scoring.findings import Finding, Key, debated, every_claim, sealed
from demur.features.evals.scoring.load_cases import Call
from demur.features.evals.scoring.paired import net
from demur.features.evals.scoring.results import Cited, Figures, Listed, Miss, Stage, View, rate
from demur.features.review.protocol.outcome import Position, Review


class _Seen(NamedTuple):
    """One row, as one view has it."""

    key: Key
    review: Review
    findings: list[Finding]
    calls: list[Call]
    points: float

    @property
    def id(self) -> str:
        return self.key.held.case.id

    @property
    def is_bug(self) -> bool:
        return self.key.held.case.kind == "bug"

    @property
    def hits(self) -> list[Finding]:
        return [each for each in self.findings if each.stands and self.key.hits(each)]

    @property
    def alarms(self) -> list[Finding]:
        return [] if self.is_bug else [each for each in self.findings if each.stands and each.weighty]

    def cited(self, finding: Finding, position: Position | None = None) -> Cited:
        position = position or finding.positions[0]
        claim, place = finding.claim, position.place
        return Cited(
            case=self.review.case,
            id=claim.id,
            seats=tuple(sorted({each.seat for each in finding.positions})),
            title=claim.title if position == claim.positions[0] else position.reason,
            file=place.file if place else claim.file,
            line=place.line if place else None,
            severity=finding.severity,
            status=finding.status,
            label=self.key.label(position),
        )

    def listed(self, findings: Iterable[Finding]) -> Listed:
        return Listed(id=self.id, claims=tuple(map(self.cited, findings)))


def view_of(name: str, stage: Stage, panel: str, seats: Sequence[str], keys: Sequence[Key]) -> View:
    """A seat alone is read from the sealed round of `panel`."""
    rows = []
    for key in keys:
        review, calls = key.held.reviews[panel], key.held.calls.get(f"panel/{panel}", ())
        findings = debated(review) if stage == "debated" else sealed(review, seats)
        own = [each for each in calls if stage == "debated" or (each.step == "review" and each.seat in seats)]
        rows.append(_Seen(key, review, findings, own, key.points(findings)))
    missed = [row for row in rows if row.is_bug and not row.hits]
    lost = [row.listed(filter(row.key.hits, row.findings)) for row in missed]
    return View(
        name=name,
        stage=stage,
        panel=None if stage == "alone" else panel,
        seats=tuple(seats),
        overall=_figures(rows, stage, seats),
        by_rubric={
            rubric: _figures([row for row in rows if row.review.rubric == rubric], stage, seats)
            for rubric in sorted({row.review.rubric for row in rows})
        },
        points={row.id: round(row.points, 4) + 0.0 for row in rows},
        misses=tuple(map(_miss, missed)),
        false_alarms=tuple(row.listed(row.alarms) for row in rows if row.alarms),
        lost=tuple(each for each in lost if each.claims),
        repeated=tuple(row.listed(row.hits) for row in rows if stage == "debated" and row.hits[1:]),
    )


def _figures(rows: Sequence[_Seen], stage: Stage, seats: Sequence[str]) -> Figures:
    bugs, clean = [row for row in rows if row.is_bug], [row for row in rows if not row.is_bug]
    others = [each for row in rows for each in row.findings if not row.key.hits(each)]
    standing = sum(each.stands for each in others)
    calls = [call for row in rows for call in row.calls]
    after = stage == "debated"
    debates = [row.review for row in rows if after and row.review.conduct.responses]
    later = [
        position.evidence
        for review in debates
        for claim in every_claim(review)
        for position in claim.positions
        if position.round and position.evidence != "none"
    ]
    return Figures(
        changes=len(rows),
        score=net(sum(row.points for row in bugs), len(bugs), -sum(row.points for row in clean), len(clean)),
        recall=rate(sum(bool(row.hits) for row in bugs), len(bugs)),
        recall_major=rate(sum(any(each.weighty for each in row.hits) for row in bugs), len(bugs)),
        contested_hits=sum(_all_contested(row.hits) for row in bugs),
        unclear=sum(not row.hits and _miss(row).why == "unclear" for row in bugs),
        false_alarms=rate(sum(bool(row.alarms) for row in clean), len(clean)),
        false_alarm_claims=sum(len(row.alarms) for row in clean),
        contested_alarms=sum(_all_contested(row.alarms) for row in clean),
        clean_passes=rate(sum(not row.points and not row.review.notice for row in clean), len(clean)),
        other_claims=standing,
        other_claims_per_change=round(standing / len(rows), 2) if rows else None,
        settled=dict(Counter(each.status for each in others)) if after else None,
        theater=rate(sum(review.theater for review in debates), len(debates)) if after else None,
        absent_quotes=rate(
            sum(call.absent for call in calls) + later.count("absent"),
            sum(call.quotes for call in calls) + len(later),
        ),
        dropped=sum(each.seat in seats for row in rows for each in row.review.dropped),
        unsupported=sum(each.status == "unsupported" for row in rows for each in row.findings),
        usage=total(call.usage for call in calls),
        seconds=round(sum(_seconds(row.calls) for row in rows), 2),
        timed=all(call.timed for call in calls),
    )


def _all_contested(findings: Sequence[Finding]) -> bool:
    return {each.status for each in findings} == {"contested"}


def _seconds(calls: Sequence[Call]) -> float:
    steps: dict[str, dict[str, float]] = {}
    for call in calls:
        seats = steps.setdefault(call.step, {})
        seats[call.seat] = seats.get(call.seat, 0) + call.seconds
    return sum(max(seats.values()) for seats in steps.values())


def _miss(row: _Seen) -> Miss:
    """With the claim that says most about why."""
    key = row.key

    def distance(position: Position) -> float:
        place = position.place
        spots = [spot for spot in key.held.case.spots() if place and spot.file == place.file]
        gaps = (abs(line - (place.line or 0)) for spot in spots for line in spot.lines if place)
        return min(gaps, default=inf)

    def rank(pair: tuple[Finding, Position]) -> tuple[bool, bool, bool, bool, float]:
        position = pair[1]
        label, at = key.label(position), key.is_at(position)
        return not key.is_hit(position), label != "same_fault", not at, label != "unclear", distance(position)

    pairs = [(each, position) for each in row.findings for position in each.positions]
    if not pairs:
        return Miss(id=row.id, why="silent", nearest=None)
    finding, position = min(pairs, key=rank)
    nearest = row.cited(finding, position)
    if key.is_hit(position):
        why = "withdrawn"
    elif nearest.label == "same_fault":
        why = "other_place" if position.place else "absent_quote"
    elif key.is_at(position):
        why = "unclear" if nearest.label == "unclear" else "other_fault"
    else:
        why = "elsewhere" if position.place else "absent_quote"
    return Miss.model_validate({"id": row.id, "why": why, "nearest": nearest})

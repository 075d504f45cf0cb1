"""What a view says of one change, which of it is the known bug, and the points that this earns.

A hit needs the right place and, if there is a judge, the right fault. Silence earns nothing. So does
flagging everything, at any severity and with no judge: a hit is worth less the deeper it is buried.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import inf
from typing import NamedTuple

from demur.cases.store.history import total
from demur.features.evals.judge.protocol.outcome import claim_key
from demur.features.evals.results import Cited, Figures, Listed, Miss, Stage, View, net, rate
from demur.features.evals.trials import Call, ChangedLine, Held
from demur.features.review.protocol.outcome import Claim, Position, Review, Severity, Status, reaches
from demur.subjects.text.queries import Place

ROOM = 5
"""How many claims a seat may make on a small change before a hit is buried among them."""
LINES_PER_CLAIM = 50
"""A larger change has room for one more claim for each so many changed lines."""
SPARED = 5
"""How many changed lines a hit may quote for nothing."""
FREE_SPREAD = 0.25
"""The share of the other changed lines that a seat may quote for nothing: its other claims may be true."""


class Finding(NamedTuple):
    """One item of a view's report: a sealed claim, or a claim as the debate left it."""

    claim: Claim
    positions: tuple[Position, ...]
    """The sealed claims behind it."""
    severity: Severity
    status: Status

    @property
    def stands(self) -> bool:
        return self.status not in ("withdrawn", "unsupported")

    @property
    def weighty(self) -> bool:
        return reaches(self.severity, "major")


def sealed_positions(claim: Claim) -> tuple[Position, ...]:
    return tuple(each for each in claim.positions if each.round == 0)


def every_claim(review: Review) -> tuple[Claim, ...]:
    """What a person dismissed later was still said."""
    return (*review.claims, *review.dismissed)


def sealed(review: Review, seats: Sequence[str]) -> list[Finding]:
    return [
        Finding(
            claim, (each,), each.severity or claim.severity, "unchallenged" if each.place else "unsupported"
        )
        for claim in every_claim(review)
        for each in sealed_positions(claim)
        if each.seat in seats
    ]


def debated(review: Review) -> list[Finding]:
    return [Finding(each, sealed_positions(each), each.severity, each.status) for each in every_claim(review)]


class Key(NamedTuple):
    """One row's answer key."""

    held: Held
    judged: bool

    def label(self, position: Position) -> str | None:
        labels = self.held.judged.labels if self.judged and self.held.judged else {}
        return labels.get(claim_key(position))

    def is_at(self, position: Position) -> bool:
        return self.held.case.kind == "bug" and self.held.case.is_at(position.place)

    def is_hit(self, position: Position) -> bool:
        return self.is_at(position) and (not self.judged or self.label(position) == "same_fault")

    def hits(self, finding: Finding) -> bool:
        return any(map(self.is_hit, finding.positions))

    def points(self, findings: Sequence[Finding]) -> float:
        """From 0 to 1 for a bug; for a clean change 0, or -1 if a major claim keeps it from passing."""
        if self.held.case.kind == "clean":
            return -float(any(each.weighty and each.status != "withdrawn" for each in findings))
        standing = [each for each in findings if each.stands]
        if not any(map(self.hits, standing)):
            return 0.0
        # Seat by seat, or two seats that say the same would look noisier than either.
        positions = [position for each in standing for position in each.positions]
        seats = {each.seat for each in positions}
        return min(self._unburied([each for each in positions if each.seat == seat]) for seat in seats)

    def _unburied(self, positions: Sequence[Position]) -> float:
        room = ROOM + len(self.held.changed) // LINES_PER_CLAIM
        return min(1.0, room / len(positions)) * min(1.0, (1 - self._spread(positions)) / (1 - FREE_SPREAD))

    def _spread(self, positions: Sequence[Position]) -> float:
        """The share of the rest of the change that one seat quotes. Its tightest hit is not the rest."""
        hits = (self._quoted(each.place) for each in positions if self.is_hit(each))
        rest = set(self.held.changed) - set(min(hits, key=len, default=[])[:SPARED])
        quoted = {line for each in positions for line in self._quoted(each.place)}
        return len(quoted & rest) / len(rest) if rest else 0.0

    def _quoted(self, place: Place | None) -> list[ChangedLine]:
        if place is None or place.line is None:
            return []
        span = range(place.line, (place.end_line or place.line) + 1)
        return [
            each for each in self.held.changed if each[2] in span and each[:2] == (place.file, place.side)
        ]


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

"""Scores one view: a seat alone, a panel's first replies pooled, or a panel after debate.

A hit needs the right place and, if there is a judge, the right fault. Silence earns nothing, and neither does
flagging everything: a hit is worth less the more other claims and quoted lines come with it.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import inf
from typing import NamedTuple

from demur.cases.store.history import total
from demur.features.evals.judge.protocol.run import claim_key
from demur.features.evals.results import Cited, Figures, Listed, Miss, Stage, View, net, rate
from demur.features.evals.trials import Call, ChangedLine, Trial
from demur.features.review.protocol.outcome import Claim, Position, Review, Severity, Status, reaches
from demur.subjects.text.queries import Place

FREE_CLAIMS = 5
"""How many claims a seat may make on a small change before a hit is buried among them."""
LINES_PER_CLAIM = 50
"""A larger change has room for one more claim for each so many changed lines."""
FREE_HIT_LINES = 5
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
    def is_open(self) -> bool:
        return self.status not in ("withdrawn", "unsupported")

    @property
    def is_major(self) -> bool:
        return reaches(self.severity, "major")


def first_round_positions(claim: Claim) -> tuple[Position, ...]:
    return tuple(position for position in claim.positions if position.round == 0)


def every_claim(review: Review) -> tuple[Claim, ...]:
    """All of a review's claims, including those that a person dismissed later."""
    return (*review.claims, *review.dismissed)


def first_round_findings(review: Review, seats: Sequence[str]) -> list[Finding]:
    """What these seats claimed before they saw each other's replies."""
    return [
        Finding(
            claim,
            (position,),
            position.severity or claim.severity,
            "unchallenged" if position.place else "unsupported",
        )
        for claim in every_claim(review)
        for position in first_round_positions(claim)
        if position.seat in seats
    ]


def final_findings(review: Review) -> list[Finding]:
    """The claims as they stood after the debate."""
    return [
        Finding(claim, first_round_positions(claim), claim.severity, claim.status)
        for claim in every_claim(review)
    ]


class AnswerKey(NamedTuple):
    """Decides which claims of one trial are its known bug, and how many points they earn."""

    trial: Trial
    judged: bool

    def label(self, position: Position) -> str | None:
        labels = self.trial.judged.labels if self.judged and self.trial.judged else {}
        return labels.get(claim_key(position))

    def is_at(self, position: Position) -> bool:
        return self.trial.case.kind == "bug" and self.trial.case.is_at(position.place)

    def is_hit(self, position: Position) -> bool:
        return self.is_at(position) and (not self.judged or self.label(position) == "same_fault")

    def hits(self, finding: Finding) -> bool:
        return any(map(self.is_hit, finding.positions))

    def points(self, findings: Sequence[Finding]) -> float:
        """The points for these findings: 0 to 1 for a bug; for a clean change 0, or -1 with a major claim."""
        if self.trial.case.kind == "clean":
            return -float(any(finding.is_major and finding.status != "withdrawn" for finding in findings))
        standing = [finding for finding in findings if finding.is_open]
        if not any(map(self.hits, standing)):
            return 0.0
        # Seat by seat, or two seats that say the same would look noisier than either.
        positions = [position for finding in standing for position in finding.positions]
        seats = {position.seat for position in positions}
        return min(
            self._discount_for_noise([position for position in positions if position.seat == seat])
            for seat in seats
        )

    def _discount_for_noise(self, positions: Sequence[Position]) -> float:
        """A factor from 0 to 1 that falls as one seat makes many claims or quotes much of the change."""
        room = FREE_CLAIMS + len(self.trial.changed) // LINES_PER_CLAIM
        return min(1.0, room / len(positions)) * min(1.0, (1 - self._spread(positions)) / (1 - FREE_SPREAD))

    def _spread(self, positions: Sequence[Position]) -> float:
        """The share of the changed lines that one seat quotes, apart from those of its shortest hit."""
        hits = (self._quoted(position.place) for position in positions if self.is_hit(position))
        rest = set(self.trial.changed) - set(min(hits, key=len, default=[])[:FREE_HIT_LINES])
        quoted = {line for position in positions for line in self._quoted(position.place)}
        return len(quoted & rest) / len(rest) if rest else 0.0

    def _quoted(self, place: Place | None) -> list[ChangedLine]:
        if place is None or place.line is None:
            return []
        span = range(place.line, (place.end_line or place.line) + 1)
        return [
            line for line in self.trial.changed if line[2] in span and line[:2] == (place.file, place.side)
        ]


class _ViewRow(NamedTuple):
    """One eval case's findings, calls and points in one view."""

    key: AnswerKey
    review: Review
    findings: list[Finding]
    calls: list[Call]
    points: float

    @property
    def id(self) -> str:
        return self.key.trial.case.id

    @property
    def is_bug(self) -> bool:
        return self.key.trial.case.kind == "bug"

    @property
    def hits(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.is_open and self.key.hits(finding)]

    @property
    def alarms(self) -> list[Finding]:
        return (
            []
            if self.is_bug
            else [finding for finding in self.findings if finding.is_open and finding.is_major]
        )

    def cite(self, finding: Finding, position: Position | None = None) -> Cited:
        position = position or finding.positions[0]
        claim, place = finding.claim, position.place
        return Cited(
            case=self.review.case,
            id=claim.id,
            seats=tuple(sorted({position.seat for position in finding.positions})),
            title=claim.title if position == claim.positions[0] else position.reason,
            file=place.file if place else claim.file,
            line=place.line if place else None,
            severity=finding.severity,
            status=finding.status,
            label=self.key.label(position),
        )

    def listed(self, findings: Iterable[Finding]) -> Listed:
        return Listed(id=self.id, claims=tuple(map(self.cite, findings)))


def build_view(name: str, stage: Stage, panel: str, seats: Sequence[str], keys: Sequence[AnswerKey]) -> View:
    """Score one view over all the rows. A seat alone is read from the first round of `panel`."""
    rows = []
    for key in keys:
        review, calls = key.trial.reviews[panel], key.trial.calls.get(f"panel/{panel}", ())
        findings = final_findings(review) if stage == "debated" else first_round_findings(review, seats)
        own = [call for call in calls if stage == "debated" or (call.step == "review" and call.seat in seats)]
        rows.append(_ViewRow(key, review, findings, own, key.points(findings)))
    missed = [row for row in rows if row.is_bug and not row.hits]
    lost = [row.listed(filter(row.key.hits, row.findings)) for row in missed]
    return View(
        name=name,
        stage=stage,
        panel=None if stage == "alone" else panel,
        seats=tuple(seats),
        overall=_count_figures(rows, stage, seats),
        by_rubric={
            rubric: _count_figures([row for row in rows if row.review.rubric == rubric], stage, seats)
            for rubric in sorted({row.review.rubric for row in rows})
        },
        points={row.id: round(row.points, 4) + 0.0 for row in rows},
        misses=tuple(map(_explain_miss, missed)),
        false_alarms=tuple(row.listed(row.alarms) for row in rows if row.alarms),
        lost=tuple(listing for listing in lost if listing.claims),
        repeated=tuple(row.listed(row.hits) for row in rows if stage == "debated" and row.hits[1:]),
    )


def _count_figures(rows: Sequence[_ViewRow], stage: Stage, seats: Sequence[str]) -> Figures:
    bugs, clean = [row for row in rows if row.is_bug], [row for row in rows if not row.is_bug]
    others = [finding for row in rows for finding in row.findings if not row.key.hits(finding)]
    standing = sum(finding.is_open for finding in others)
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
        recall_major=rate(sum(any(finding.is_major for finding in row.hits) for row in bugs), len(bugs)),
        contested_hits=sum(_all_contested(row.hits) for row in bugs),
        unclear=sum(not row.hits and _explain_miss(row).why == "unclear" for row in bugs),
        false_alarms=rate(sum(bool(row.alarms) for row in clean), len(clean)),
        false_alarm_claims=sum(len(row.alarms) for row in clean),
        contested_alarms=sum(_all_contested(row.alarms) for row in clean),
        clean_passes=rate(sum(not row.points and not row.review.notice for row in clean), len(clean)),
        other_claims=standing,
        other_claims_per_change=round(standing / len(rows), 2) if rows else None,
        settled=dict(Counter(finding.status for finding in others)) if after else None,
        theater=rate(sum(review.theater for review in debates), len(debates)) if after else None,
        absent_quotes=rate(
            sum(call.absent for call in calls) + later.count("absent"),
            sum(call.quotes for call in calls) + len(later),
        ),
        dropped=sum(dropped.seat in seats for row in rows for dropped in row.review.dropped),
        unsupported=sum(finding.status == "unsupported" for row in rows for finding in row.findings),
        usage=total(call.usage for call in calls),
        seconds=round(sum(_seconds(row.calls) for row in rows), 2),
        timed=all(call.timed for call in calls),
    )


def _all_contested(findings: Sequence[Finding]) -> bool:
    return {finding.status for finding in findings} == {"contested"}


def _seconds(calls: Sequence[Call]) -> float:
    steps: dict[str, dict[str, float]] = {}
    for call in calls:
        seats = steps.setdefault(call.step, {})
        seats[call.seat] = seats.get(call.seat, 0) + call.seconds
    return sum(max(seats.values()) for seats in steps.values())


def _explain_miss(row: _ViewRow) -> Miss:
    """Why a known bug was missed, with the claim that came closest."""
    key = row.key

    def distance(position: Position) -> float:
        place = position.place
        locations = [
            location for location in key.trial.case.locations() if place and location.file == place.file
        ]
        gaps = (abs(line - (place.line or 0)) for location in locations for line in location.lines if place)
        return min(gaps, default=inf)

    def rank(pair: tuple[Finding, Position]) -> tuple[bool, bool, bool, bool, float]:
        position = pair[1]
        label, at = key.label(position), key.is_at(position)
        return not key.is_hit(position), label != "same_fault", not at, label != "unclear", distance(position)

    pairs = [(finding, position) for finding in row.findings for position in finding.positions]
    if not pairs:
        return Miss(id=row.id, why="silent", nearest=None)
    finding, position = min(pairs, key=rank)
    nearest = row.cite(finding, position)
    if key.is_hit(position):
        why = "withdrawn"
    elif nearest.label == "same_fault":
        why = "other_place" if position.place else "absent_quote"
    elif key.is_at(position):
        why = "unclear" if nearest.label == "unclear" else "other_fault"
    else:
        why = "elsewhere" if position.place else "absent_quote"
    return Miss.model_validate({"id": row.id, "why": why, "nearest": nearest})

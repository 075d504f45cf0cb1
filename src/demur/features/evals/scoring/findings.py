"""What a view says of one change, which of it is the known bug, and the points that this earns.

A hit needs the right place and, if there is a judge, the right fault. Silence earns nothing. So does
flagging everything, at any severity and with no judge: a hit is worth less the deeper it is buried.
"""

from collections.abc import Sequence
from typing import NamedTuple

from demur.features.evals.judge.protocol.outcome import claim_key
from demur.features.evals.scoring.load_cases import ChangedLine, Held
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

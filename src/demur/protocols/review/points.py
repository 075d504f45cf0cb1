"""Claims while a review is under way, and the rules for where each stands.

A point is one seat's claim; a group is the points that seats called the same, and becomes one claim of the
outcome. Positions are only ever added, and every status is worked out from them.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from demur.evidence.facts import Place
from demur.protocols.review.earlier import Finding
from demur.protocols.review.outcome import SEVERITIES, Position, Proof, Severity, Status
from demur.protocols.review.replies import Raised

_WORTH = ("reproduced", "inconclusive", "not_reproduced")
"""A test that passed comes last, since the group's other test may fail for the very fault."""


def highest(severities: Iterable[Severity]) -> Severity:
    return min(severities, key=SEVERITIES.index)


def plain(text: str) -> str:
    """For telling whether two texts have the same words."""
    return " ".join(text.casefold().split())


def denies(position: Position) -> bool:
    return position.stance == "dispute" and not position.severity_only


@dataclass(eq=False)
class Point:
    id: str
    seat: str
    part: int
    """The number of the part in which it is examined."""
    raised: Raised
    place: Place | None
    positions: list[Position]
    same_as: list["Point"] = field(default_factory=list)
    """Its examiners' own points about the same fault."""
    dismissal: Finding | None = None
    """The dismissed finding that it repeats, which keeps it out of every later round."""
    proof: Proof | None = None

    @property
    def number(self) -> int:
        return int(self.id[1:])

    @property
    def claimed(self) -> Severity:
        """The severity that its author now gives it."""
        revised = [each.severity for each in self.positions if each.stance == "revise" and each.severity]
        return revised[-1] if revised else self.raised.severity

    @property
    def severity(self) -> Severity:
        """The lowest that a seat gives it while granting the fault."""
        latest = {each.seat: each for each in self.positions}.values()
        others = [each.severity for each in latest if each.severity_only and each.severity]
        return max([self.claimed, *others], key=SEVERITIES.index)

    @property
    def answer(self) -> Position | None:
        """Its author's last word in defence."""
        return next(
            (each for each in reversed(self.positions) if each.seat == self.seat and each.round), None
        )

    @property
    def disputes(self) -> list[Position]:
        """Those that stand: each examiner's latest, unless it has since yielded to evidence."""
        standing: dict[str, Position] = {}
        for position in self.positions:
            if denies(position):
                standing[position.seat] = position
            elif _grants(position) and not position.capitulation:
                standing.pop(position.seat, None)
        return list(standing.values())

    def yields(self, position: Position) -> bool:
        """Whether a position that is yet to be added gives up a claim or a dispute."""
        disputed = any(each.seat == position.seat for each in self.disputes)
        return position.stance == "withdraw" or (disputed and _grants(position))


def _grants(position: Position) -> bool:
    return position.stance == "agree" or position.severity_only


class Group:
    def __init__(self, points: tuple[Point, ...]) -> None:
        self.points = points

    @property
    def authors(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(point.seat for point in self.points))

    @property
    def positions(self) -> list[Position]:
        return sorted(
            (each for point in self.points for each in point.positions), key=lambda each: each.round
        )

    @property
    def disputes(self) -> list[Position]:
        return [each for point in self.points for each in point.disputes]

    @property
    def proof(self) -> Proof | None:
        """The attempt that shows most."""
        attempts = (point.proof for point in self.points if point.proof)
        return min(attempts, key=lambda each: _WORTH.index(each.result), default=None)

    @property
    def status(self) -> Status:
        if self.points[0].place is None:
            return "unsupported"
        if self.disputes:
            answers = [point.answer for point in self.points]
            given_up = [each for each in answers if each and each.stance == "withdraw"]
            earned = any(not each.capitulation for each in given_up)
            reproduced = self.proof is not None and self.proof.result == "reproduced"
            unheld = earned and len(given_up) == len(answers)
            return "withdrawn" if unheld and not reproduced else "contested"
        if len(self.authors) > 1:
            return "independent"
        agreed = any(each.stance == "agree" and each.evidence == "found" for each in self.positions)
        return "confirmed" if agreed else "unchallenged"

    def disputed_by(self, other: "Group") -> bool:
        return any(each.seat in other.authors for each in self.disputes)


def grouped(points: Iterable[Point]) -> list[Group]:
    """In order of id. A seat that denies a claim is never counted among its authors."""
    groups = {point: Group((point,)) for point in points}
    for point in list(groups):
        for twin in point.same_as:
            one, other = groups[point], groups[twin]
            if one is not other and not one.disputed_by(other) and not other.disputed_by(one):
                joined = Group(tuple(sorted(one.points + other.points, key=lambda each: each.number)))
                groups.update(dict.fromkeys(joined.points, joined))
    return list(dict.fromkeys(groups.values()))

"""Claims while a review is under way, and the rules for where each stands.

A point is one seat's claim; a group is the points that seats called the same, and becomes one claim of the
outcome. Positions are only ever added, and every status is worked out from them.

No seat clears a claim alone or without evidence. To withdraw a claim, or to lower its severity, takes another
seat's objection, the author's consent, and a found quote from one of the two. A claim that a test reproduced
is never withdrawn or lowered.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from demur.features.review.protocol.earlier import Finding
from demur.features.review.protocol.outcome import (
    SEVERITIES,
    FailOn,
    Position,
    Proof,
    Severity,
    Status,
    reaches,
)
from demur.features.review.protocol.replies import ClaimReply
from demur.subjects.text.queries import Place

_WORTH = ("reproduced", "inconclusive", "not_reproduced")
"""A test that passed comes last, since the group's other test may fail for the very fault."""


def highest(severities: Iterable[Severity]) -> Severity:
    return min(severities, key=SEVERITIES.index)


def is_lower(severity: Severity, than: Severity) -> bool:
    return SEVERITIES.index(severity) > SEVERITIES.index(than)


def plain(text: str) -> str:
    """For telling whether two texts have the same words."""
    return " ".join(text.casefold().split())


def denies(position: Position) -> bool:
    return position.stance == "dispute" and not position.severity_only


def grants(position: Position) -> bool:
    """Whether an examiner says that the fault is real, at whatever severity."""
    return position.stance == "agree" or position.severity_only


@dataclass(frozen=True)
class Rating:
    """The severity that an examiner gives a fault which it agrees is real."""

    position: Position
    severity: Severity
    """The one that it named, or else the one that it was shown."""


@dataclass(eq=False)
class OpenClaim:
    id: str
    seat: str
    part: int
    """The number of the part in which it is examined."""
    raised: ClaimReply
    place: Place | None
    positions: list[Position]
    same_as: list["OpenClaim"] = field(default_factory=list)
    """Its examiners' own points about the same fault."""
    dismissal: Finding | None = None
    """The dismissed finding that it repeats, which keeps it out of every later round."""
    proof: Proof | None = None

    @property
    def number(self) -> int:
        return int(self.id[1:])

    @property
    def claimed(self) -> Severity:
        """The severity that its author now gives it, with or without evidence."""
        return self._revised(self.positions)

    @property
    def severity(self) -> Severity:
        """The severity that its author gives it, leaving out a lowering that no evidence supports."""
        severity = self._revised([position for position in self.positions if not position.capitulation])
        answer = self.answer
        if answer and answer.stance == "withdraw" and not answer.capitulation and not self.disputes:
            # Its examiners still hold that the fault is real, so the author can only accept their severity.
            lower = [rating.severity for rating in self.ratings if is_lower(rating.severity, severity)]
            return highest(lower or [severity])
        return severity

    @property
    def conceded(self) -> Severity:
        """The lowest severity that its author has accepted, with or without evidence."""
        return max(self.claimed, self.severity, key=SEVERITIES.index)

    def _revised(self, positions: Sequence[Position]) -> Severity:
        revised = [said.severity for said in positions if said.stance == "revise" and said.severity]
        return revised[-1] if revised else self.raised.severity

    @property
    def ratings(self) -> list[Rating]:
        """Each examiner's latest, unless it gave up the one before with no evidence."""
        latest: dict[str, Rating] = {}
        for count, position in enumerate(self.positions):
            if grants(position) and not position.capitulation:
                shown = self._revised(self.positions[:count])
                latest[position.seat] = Rating(position, position.severity or shown)
        return list(latest.values())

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
            elif grants(position) and not position.capitulation:
                standing.pop(position.seat, None)
        return list(standing.values())

    def yields(self, position: Position) -> bool:
        """Whether a position that is yet to be added gives up a claim, a dispute or a higher severity."""
        if position.stance == "withdraw":
            return True
        if position.stance == "revise":
            return is_lower(position.severity or self.severity, self.severity)
        if not grants(position):
            return False
        rated = position.severity or self.claimed
        earlier = [rating.severity for rating in self.ratings if rating.position.seat == position.seat]
        disputed = any(dispute.seat == position.seat for dispute in self.disputes)
        return disputed or any(is_lower(rated, severity) for severity in earlier)


class MergedClaim:
    def __init__(self, points: tuple[OpenClaim, ...], fail_on: FailOn) -> None:
        self.points = points
        self._fail_on = fail_on

    @property
    def authors(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(point.seat for point in self.points))

    @property
    def lead(self) -> OpenClaim:
        """The most serious point, whose title, place and reason the finding takes."""
        return min(self.points, key=lambda point: SEVERITIES.index(self._severity_of(point)))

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
    def reproduced(self) -> bool:
        return self.proof is not None and self.proof.result == "reproduced"

    def _severity_of(self, point: OpenClaim) -> Severity:
        return highest([point.severity, point.raised.severity]) if self.reproduced else point.severity

    @property
    def severity(self) -> Severity:
        """Its authors' highest, or an examiner's if only that one would fail the review."""
        return highest([self._severity_of(self.lead), *(rating.severity for rating in self._other_ratings())])

    def _other_ratings(self) -> list[Rating]:
        """The ratings that lie on the other side of `--fail-on` from its authors' severity."""
        latest: dict[str, list[Rating]] = {}
        for point in self.points:
            for rating in filter(self._counts, point.ratings):
                latest.setdefault(rating.position.seat, []).append(rating)
        by_seat = [min(ratings, key=lambda r: SEVERITIES.index(r.severity)) for ratings in latest.values()]
        return [rating for rating in by_seat if self._is_across(rating.severity)]

    def _counts(self, rating: Rating) -> bool:
        """An author's own point gives its severity, unless it has named another since it last revised."""
        own = next((point for point in self.points if point.seat == rating.position.seat), None)
        if own is None:
            return True
        answer = own.answer
        revised = answer is not None and answer.stance != "maintain" and answer.round > rating.position.round
        return rating.position.severity is not None and not revised

    def _is_across(self, severity: Severity) -> bool:
        return reaches(severity, self._fail_on) != reaches(self._severity_of(self.lead), self._fail_on)

    def objections(self, point: OpenClaim) -> list[Position]:
        """What stands against a point: disputes, and severities that would change the verdict."""
        rated = [rating.position for rating in self._other_ratings() if rating.position in point.positions]
        return [*point.disputes, *rated]

    @property
    def status(self) -> Status:
        if self.points[0].place is None:
            return "unsupported"
        if self.disputes:
            return "withdrawn" if self._is_given_up() else "contested"
        lowered_unearned = self._is_across(highest(point.conceded for point in self.points))
        if self._other_ratings() or lowered_unearned:
            return "contested"
        if len(self.authors) > 1:
            return "independent"
        agreed = any(each.stance == "agree" and each.evidence == "found" for each in self.positions)
        return "confirmed" if agreed else "unchallenged"

    def _is_given_up(self) -> bool:
        answers = [point.answer for point in self.points]
        given_up = [answer for answer in answers if answer and answer.stance == "withdraw"]
        earned = any(not answer.capitulation for answer in given_up)
        others = [rating.position for point in self.points for rating in point.ratings]
        upheld = any(
            said.evidence == "found" and said.seat not in self.authors and not said.severity_only
            for said in others
        )
        return earned and len(given_up) == len(answers) and not (upheld or self.reproduced)

    def disputed_by(self, other: "MergedClaim") -> bool:
        return any(each.seat in other.authors for each in self.disputes)


def grouped(points: Iterable[OpenClaim], fail_on: FailOn) -> list[MergedClaim]:
    """The points as findings, in order of id.

    A group never has two points of one seat, and a seat that denies a claim is never among its authors.
    """
    groups = {point: MergedClaim((point,), fail_on) for point in points}
    for point, twin in _matches(list(groups)):
        one, other = groups[point], groups[twin]
        denied = one.disputed_by(other) or other.disputed_by(one)
        if set(one.authors).isdisjoint(other.authors) and not denied:
            joined = MergedClaim(
                tuple(sorted(one.points + other.points, key=lambda each: each.number)), fail_on
            )
            groups.update(dict.fromkeys(joined.points, joined))
    return list(dict.fromkeys(groups.values()))


def _matches(points: Sequence[OpenClaim]) -> list[tuple[OpenClaim, OpenClaim]]:
    """The pairs of points that are the same fault beyond doubt.

    Either both authors say so, or one does, the quotes share a line, and neither point was also matched with
    another point of the same seat.
    """
    said = [(point, twin) for point in points for twin in point.same_as]
    mutual = [(point, twin) for point, twin in said if point in twin.same_as]
    links = {*said, *((twin, point) for point, twin in said)}
    partners = Counter((point, twin.seat) for point, twin in links)
    one_sided = [
        (point, twin)
        for point, twin in said
        if partners[point, twin.seat] == partners[twin, point.seat] == 1
        and point.place
        and point.place.overlaps(twin.place)
    ]
    return [*mutual, *one_sided]

"""Claims while a review is under way, and the rules for where each stands.

An `OpenClaim` is what one seat raised. A `MergedClaim` is the claims that seats called the same fault, and
becomes one finding of the outcome. Positions are only ever added, and every status is worked out from them.

No seat clears a claim alone or without evidence. To withdraw a claim, or to lower its severity, takes another
seat's objection, the author's consent, and a found quote from one of the two. A claim that a test reproduced
is never withdrawn or lowered.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from demur.features.review.protocol.brief import StoredFinding
from demur.features.review.protocol.outcome import (
    SEVERITIES,
    Claim,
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
"""A test that passed comes last, since the finding's other test may fail for the very fault."""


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
    reply: ClaimReply
    place: Place | None
    positions: list[Position]
    same_as: list["OpenClaim"] = field(default_factory=list)
    """Its examiners' own claims about the same fault."""
    repeats: Claim | None = None
    """The earlier finding that it repeats word for word, and whose id it has."""
    earlier_matches: dict[str, Claim] = field(default_factory=dict)
    """By examiner, the earlier finding that it says is the same fault."""
    proof: Proof | None = None
    stored_dismissal: StoredFinding | None = None
    """The dismissed one of `Earlier.findings` that it repeats word for word."""

    @property
    def is_to_examine(self) -> bool:
        """Whether the later rounds hear it: it is new, or repeats a finding that nobody has examined yet."""
        if self.stored_dismissal:
            return False
        return self.repeats is None or (self.repeats.is_open and not self.repeats.was_examined)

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
        return revised[-1] if revised else self.reply.severity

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
            (said for said in reversed(self.positions) if said.seat == self.seat and said.round), None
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
    def __init__(self, claims: tuple[OpenClaim, ...], fail_on: FailOn) -> None:
        self.claims = claims
        self._fail_on = fail_on

    @property
    def authors(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(claim.seat for claim in self.claims))

    @property
    def lead(self) -> OpenClaim:
        """The most serious claim, whose title, place and reason the finding takes."""
        return min(self.claims, key=lambda claim: SEVERITIES.index(self._severity_of(claim)))

    @property
    def positions(self) -> list[Position]:
        return sorted(
            (said for claim in self.claims for said in claim.positions), key=lambda said: said.round
        )

    @property
    def disputes(self) -> list[Position]:
        return [said for claim in self.claims for said in claim.disputes]

    @property
    def proof(self) -> Proof | None:
        """The attempt that shows most."""
        attempts = (claim.proof for claim in self.claims if claim.proof)
        return min(attempts, key=lambda proof: _WORTH.index(proof.result), default=None)

    @property
    def reproduced(self) -> bool:
        return self.proof is not None and self.proof.result == "reproduced"

    def _severity_of(self, claim: OpenClaim) -> Severity:
        return highest([claim.severity, claim.reply.severity]) if self.reproduced else claim.severity

    @property
    def severity(self) -> Severity:
        """Its authors' highest, or an examiner's if only that one would fail the review."""
        return highest([self._severity_of(self.lead), *(rating.severity for rating in self._other_ratings())])

    def _other_ratings(self) -> list[Rating]:
        """The ratings that lie on the other side of `--fail-on` from its authors' severity."""
        latest: dict[str, list[Rating]] = {}
        for claim in self.claims:
            for rating in filter(self._counts, claim.ratings):
                latest.setdefault(rating.position.seat, []).append(rating)
        by_seat = [min(ratings, key=lambda r: SEVERITIES.index(r.severity)) for ratings in latest.values()]
        return [rating for rating in by_seat if self._is_across(rating.severity)]

    def _counts(self, rating: Rating) -> bool:
        """An author's own claim gives its severity, unless it has named another since it last revised."""
        own = next((claim for claim in self.claims if claim.seat == rating.position.seat), None)
        if own is None:
            return True
        answer = own.answer
        revised = answer is not None and answer.stance != "maintain" and answer.round > rating.position.round
        return rating.position.severity is not None and not revised

    def _is_across(self, severity: Severity) -> bool:
        return reaches(severity, self._fail_on) != reaches(self._severity_of(self.lead), self._fail_on)

    def objections(self, claim: OpenClaim) -> list[Position]:
        """What stands against a claim: disputes, and severities that would change the verdict."""
        rated = [rating.position for rating in self._other_ratings() if rating.position in claim.positions]
        return [*claim.disputes, *rated]

    @property
    def status(self) -> Status:
        if self.claims[0].place is None:
            return "unsupported"
        if self.disputes:
            return "withdrawn" if self._is_given_up() else "contested"
        lowered_unearned = self._is_across(highest(claim.conceded for claim in self.claims))
        if self._other_ratings() or lowered_unearned:
            return "contested"
        if len(self.authors) > 1:
            return "independent"
        agreed = any(said.stance == "agree" and said.evidence == "found" for said in self.positions)
        return "confirmed" if agreed else "unchallenged"

    @property
    def dismissal(self) -> Claim | None:
        """The dismissed finding that this is, if it is no more serious than that one was.

        Code matches only the same words in unchanged code. Otherwise all examiners of a claim must say so.
        """
        for claim in self.claims:
            examiners = {position.seat for position in claim.positions if position.round == 1}
            matches = {claim.earlier_matches.get(seat) for seat in examiners} or {claim.repeats}
            match = matches.pop() if len(matches) == 1 else None
            if match and match.marked == "dismissed" and not is_lower(match.severity, self.severity):
                return match
        return None

    @property
    def open_finding(self) -> Claim | None:
        """The open finding of an earlier review that this raises again."""
        matches = [
            match for claim in self.claims for match in (claim.repeats, *claim.earlier_matches.values())
        ]
        still_open = (match for match in matches if match and match.is_open)
        if self.status == "withdrawn" and not any(claim.repeats for claim in self.claims):
            return None
        return next(still_open, None)

    def _is_given_up(self) -> bool:
        answers = [claim.answer for claim in self.claims]
        given_up = [answer for answer in answers if answer and answer.stance == "withdraw"]
        earned = any(not answer.capitulation for answer in given_up)
        others = [rating.position for claim in self.claims for rating in claim.ratings]
        upheld = any(
            said.evidence == "found" and said.seat not in self.authors and not said.severity_only
            for said in others
        )
        return earned and len(given_up) == len(answers) and not (upheld or self.reproduced)

    def disputed_by(self, other: "MergedClaim") -> bool:
        return any(said.seat in other.authors for said in self.disputes)


def merge_claims(claims: Iterable[OpenClaim], fail_on: FailOn) -> list[MergedClaim]:
    """The claims as findings, in order of id.

    A finding never has two claims of one seat, and a seat that denies a claim is never among its authors.
    """
    findings = {claim: MergedClaim((claim,), fail_on) for claim in claims}
    for claim, match in _matches(list(findings)):
        one, other = findings[claim], findings[match]
        denied = one.disputed_by(other) or other.disputed_by(one)
        if set(one.authors).isdisjoint(other.authors) and not denied:
            joined = MergedClaim(
                tuple(sorted(one.claims + other.claims, key=lambda member: member.number)), fail_on
            )
            findings.update(dict.fromkeys(joined.claims, joined))
    return list(dict.fromkeys(findings.values()))


def _matches(claims: Sequence[OpenClaim]) -> list[tuple[OpenClaim, OpenClaim]]:
    """The pairs of claims that are the same fault beyond doubt.

    Either both authors say so, or one does, the quotes share a line, and neither claim was also matched with
    another claim of the same seat.
    """
    said = [(claim, match) for claim in claims for match in claim.same_as]
    mutual = [(claim, match) for claim, match in said if claim in match.same_as]
    links = {*said, *((match, claim) for claim, match in said)}
    partners = Counter((claim, match.seat) for claim, match in links)
    one_sided = [
        (claim, match)
        for claim, match in said
        if partners[claim, match.seat] == partners[match, claim.seat] == 1
        and claim.place
        and claim.place.overlaps(match.place)
    ]
    return [*mutual, *one_sided]

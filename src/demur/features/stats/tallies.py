"""Counting what one seat, a pair or every seat did over many reviews.

Nothing counts twice. A finding is one however many follow-ups or borrowers repeat it: it stands as in the
newest of them, under the latest mark. A borrowed answer counts only for a group that has not yet had it, and
then at what its lender paid.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from demur.features.review.protocol.outcome import STANDING
from demur.features.stats.reviewed import Raised, Reviewed, Sitter
from demur.model import Frozen
from demur.reports.shares import Share, share

Role = tuple[str, int]
"""A seat as it is known from case to case: its label, and its number among those with that label."""


def roles_of(seats: Sequence[Sitter]) -> dict[str, Role]:
    labels = [seat.label for seat in seats]
    return {seat.name: (seat.label, labels[:place].count(seat.label)) for place, seat in enumerate(seats)}


class Ratio(Frozen):
    count: int
    of: int
    share: Share | None

    @classmethod
    def counted(cls, count: int, of: int) -> Self:
        return cls(count=count, of=of, share=share(count, of))


class Tally(Frozen):
    """docs/stats.md defines each figure."""

    cases: int
    findings: int
    useful: int
    fixed: int
    dismissed: int
    withdrawn: int
    unsupported: int
    missed: int
    alone: Ratio
    concessions_with_evidence: int
    concessions_without_evidence: int
    bare_agreements: Ratio
    approvals_over_findings: Ratio
    theater: Ratio
    calls: int
    unpriced_calls: int
    known_cost: float
    cost: float | None
    cost_per_useful: float | None


@dataclass(slots=True)
class Finding:
    """One fault, over all the cases that raised it."""

    claim: Raised
    mark: str | None = None
    marked_at: str = ""

    def update(self, claim: Raised) -> None:
        self.claim = claim._replace(reproduced=claim.reproduced or self.claim.reproduced)
        if claim.mark and claim.marked_at >= self.marked_at:
            self.mark, self.marked_at = claim.mark, claim.marked_at

    @property
    def reported(self) -> bool:
        return bool(self.mark) or self.claim.status not in ("withdrawn", "unsupported")

    @property
    def useful(self) -> bool:
        backed = self.claim.reproduced or self.claim.status in ("independent", "confirmed")
        return self.mark == "fixed" or (backed and not self.mark)


class Ledger:
    """Which claims are one finding."""

    def __init__(self) -> None:
        self.findings: dict[str, Finding] = {}
        self._names: dict[str, str] = {}

    def enter(self, review: Reviewed) -> list[tuple[str, Raised]]:
        """Each claim under the name of its finding. The oldest review comes first."""
        named = []
        for claim in review.claims:
            signs = [claim.first, *(words for _, words in claim.authors)]
            name = next(filter(None, map(self._names.get, signs)), claim.first)
            self._names |= dict.fromkeys(signs, name)
            self.findings.setdefault(name, Finding(claim)).update(claim)
            named.append((name, claim))
        return named


@dataclass
class Group:
    ledger: Ledger
    counts: Counter[str] = field(default_factory=Counter)
    known_cost: float = 0.0
    raised: set[str] = field(default_factory=set)
    authors: dict[str, set[Role]] = field(default_factory=dict)
    """Who raised each finding that another seat could have raised too."""
    _seen: set[str | tuple[str, str]] = field(default_factory=set)

    def add(
        self, review: Reviewed, claims: Sequence[tuple[str, Raised]], seats: Sequence[Sitter], *, pair: bool
    ) -> None:
        """A seat is compared with every other that sat. The seats of a pair are compared with each other."""
        rivals = seats if pair else review.seats
        own, readers = {seat.name for seat in seats}, sum(seat.verdict is not None for seat in rivals)
        roles = roles_of(rivals)
        for name, claim in claims:
            authors = {seat for seat, _ in claim.authors if seat in roles}
            if authors & own:
                self.raised.add(name)
                if readers > 1:
                    self.authors.setdefault(name, set()).update(roles[seat] for seat in authors)
        if self._is_new(review.case):
            self.counts["cases"] += 1
            self.counts["missed"] += review.missed if any(seat.verdict for seat in seats) else 0
        evidence: list[bool] = []
        for seat in seats:
            self._pay(seat)
            self._approval(seat, claims, roles)
            evidence += self._responses(seat)
        if evidence:
            self.counts["debates"] += 1
            self.counts["theater"] += not any(evidence)

    def _is_new(self, key: str | tuple[str, str]) -> bool:
        new = key not in self._seen
        self._seen.add(key)
        return new

    def _pay(self, seat: Sitter) -> None:
        for call in seat.calls:
            if self._is_new(call.digest):
                self.counts["calls"] += 1
                self.counts["unpriced"] += call.cost is None
                self.known_cost += call.cost or 0.0

    def _approval(
        self, seat: Sitter, claims: Sequence[tuple[str, Raised]], rivals: Mapping[str, Role]
    ) -> None:
        if seat.verdict is None:
            return
        stood = [
            self._is_new((seat.label, name))
            for name, claim in claims
            if claim.major
            and claim.status in STANDING
            and self.ledger.findings[name].mark != "dismissed"
            and any(author != seat.name and author in rivals for author, _ in claim.authors)
        ]
        if any(stood):
            self.counts["stood"] += 1
            self.counts["approved"] += seat.verdict == "approve"

    def _responses(self, seat: Sitter) -> Iterator[bool]:
        """Counts those that are new, and gives for each whether it had evidence."""
        for each in seat.responses:
            if self._is_new(each.digest):
                if each.agreement:
                    self.counts["agreements"] += 1
                    self.counts["bare"] += not each.evidence
                if each.concession:
                    self.counts["capitulations" if each.capitulation else "earned"] += 1
                yield each.evidence

    def compared(self) -> list[set[Role]]:
        """The authors of each reported finding that another seat could have raised too."""
        return [roles for name, roles in self.authors.items() if self.ledger.findings[name].reported]

    def figures(self) -> dict[str, Any]:
        """The fields of a `Tally`."""
        counts, findings = self.counts, [self.ledger.findings[name] for name in self.raised]
        marks = Counter(each.mark for each in findings)
        unreported = Counter(each.claim.status for each in findings if not each.reported)
        useful, compared = sum(each.useful for each in findings), self.compared()
        cost = None if counts["unpriced"] else round(self.known_cost, 8)
        return {
            "cases": counts["cases"],
            "findings": len(findings) - unreported.total(),
            "useful": useful,
            "fixed": marks["fixed"],
            "dismissed": marks["dismissed"],
            "withdrawn": unreported["withdrawn"],
            "unsupported": unreported["unsupported"],
            "missed": counts["missed"],
            "alone": Ratio.counted(sum(len(each) == 1 for each in compared), len(compared)),
            "concessions_with_evidence": counts["earned"],
            "concessions_without_evidence": counts["capitulations"],
            "bare_agreements": Ratio.counted(counts["bare"], counts["agreements"]),
            "approvals_over_findings": Ratio.counted(counts["approved"], counts["stood"]),
            "theater": Ratio.counted(counts["theater"], counts["debates"]),
            "calls": counts["calls"],
            "unpriced_calls": counts["unpriced"],
            "known_cost": round(self.known_cost, 8),
            "cost": cost,
            "cost_per_useful": round(cost / useful, 8) if cost is not None and useful else None,
        }

"""Counting what one seat, a pair or every seat did over many reviews.

Nothing counts twice. A finding is one however many follow-ups or borrowers repeat it: it stands as in the
newest of them, under the latest mark. A borrowed answer counts only for a group that has not yet had it, and
then at what its lender paid.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, Self

from demur.cases.report import dollars
from demur.features.review.protocol.outcome import STANDING
from demur.features.stats.closed import Raised, Reviewed, Sitter
from demur.features.stats.report import NOTHING, percent
from demur.model import Frozen
from demur.reports.blocks import Block, Paragraph, Section, Span, Table, Text, literal, spans
from demur.reports.shares import Share, share
from demur.reports.terminal import GAP
from demur.text import counted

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


ENOUGH = 10
"""With fewer than this, even none or all leaves an interval of over a quarter."""
COLUMNS = 80


class SeatTally(Tally):
    seat: str
    """The model, or the seat's name where the model is unknown."""
    names: tuple[str, ...]


class PairTally(Tally):
    pair: tuple[str, str]
    only: tuple[int, int]
    """The findings that each raised and the other did not."""
    both: int


class Reviews(Frozen):
    total: Tally
    by_seat: tuple[SeatTally, ...]
    """The busiest first, as are the pairs."""
    by_pair: tuple[PairTally, ...]

    @classmethod
    def of(cls, reviews: Sequence[Reviewed]) -> Self:
        """`reviews` has the oldest first."""
        ledger = Ledger()
        # All are entered before any is counted, so that a later mark is known in every case.
        entered = [(review, ledger.enter(review)) for review in reviews]
        total = Group(ledger)
        seats: dict[str, Group] = defaultdict(lambda: Group(ledger))
        pairs: dict[tuple[str, str], Group] = defaultdict(lambda: Group(ledger))
        names: dict[str, set[str]] = defaultdict(set)
        for review, claims in entered:
            total.add(review, claims, review.seats, pair=False)
            for label in {seat.label for seat in review.seats}:
                own = [seat for seat in review.seats if seat.label == label]
                names[label] |= {seat.name for seat in own}
                seats[label].add(review, claims, own, pair=False)
            for one, other in combinations(review.seats, 2):
                pairs[one.label, other.label].add(review, claims, (one, other), pair=True)
        by_seat = (
            SeatTally(seat=label, names=tuple(sorted(names[label])), **group.figures())
            for label, group in seats.items()
        )
        by_pair = (_pair_tally(*each) for each in pairs.items())
        return cls(
            total=Tally(**total.figures()),
            by_seat=tuple(sorted(by_seat, key=lambda each: (-each.cases, each.seat))),
            by_pair=tuple(sorted(by_pair, key=lambda each: (-each.cases, each.pair))),
        )

    def blocks(self) -> list[Block]:
        names = [name for each in self.by_seat for name in each.names]
        if len(set(names)) == len(names) == len(self.by_seat):
            keys = {each.seat: each.names[0] for each in self.by_seat}
            findings, conduct = self._figures(keys)
            if all(_fits(each) for each in (*findings, *conduct) if isinstance(each, Table)):
                models = [
                    [keys[each.seat], each.seat] for each in self.by_seat if each.seat != keys[each.seat]
                ]
                return self._sections([Table(("seat", "model"), models)] if models else [], findings, conduct)
        keys = {each.seat: _letters(number) for number, each in enumerate(self.by_seat)}
        findings, conduct = self._figures(keys)
        legend: list[list[Text]] = [
            [literal(keys[each.seat], "strong"), _name(each)] for each in self.by_seat
        ]
        meanings = "; ".join(f"{keys[each.seat]} is {_name(each)}" for each in self.by_seat)
        key = Paragraph([Span("Key:", "strong"), f" {meanings}."])
        return self._sections([Table(("key", "seat"), legend)], [key, *findings], [key, *conduct])

    def _sections(self, legend: list[Block], findings: list[Block], conduct: list[Block]) -> list[Block]:
        opening = [Paragraph(self._headline()), *legend]
        return [Section("Reviews", opening), Section("Findings", findings), Section("Conduct", conduct)]

    def _figures(self, keys: Mapping[str, str]) -> tuple[list[Block], list[Block]]:
        pairs = [("+".join(keys[seat] for seat in each.pair), each) for each in self.by_pair]
        rows: list[tuple[str, Tally]] = [*((keys[each.seat], each) for each in self.by_seat), *pairs]

        def table(header: Sequence[str], cells: Callable[[Tally], list[Text]]) -> Table:
            return Table(("seat", *header), [[literal(key, "strong"), *cells(each)] for key, each in rows])

        overlap: list[list[Text]] = [
            [literal(key, "strong"), *_numbers(*each.only, each.both)] for key, each in pairs
        ]
        findings: list[Block] = [
            table(("cases", "findings", "useful", "fixed", "dismissed", "missed"), _findings),
            table(("raised by one seat only", "cost", "per useful finding"), _worth),
            *([Table(("pair", "only the first", "only the second", "both"), overlap)] if pairs else []),
            Paragraph(
                "Useful: marked fixed, or else not dismissed and raised by two seats, confirmed with "
                "evidence or reproduced. Missed: bugs that you recorded with demur mark --missed."
            ),
        ]
        conduct: list[Block] = [
            table(("conceded to evidence", "without evidence", "theater"), _debate),
            table(("agreed without evidence", "approved over a finding"), _stamping),
            Paragraph(
                "Theater: debates in which it brought no evidence. Approved over a finding: reviews that it "
                "approved, of those in which another seat's major finding stood."
            ),
        ]
        return findings, conduct

    def _headline(self) -> str:
        total = self.total
        said = f"{counted(total.cases, 'review')} gave {counted(total.findings, 'finding')}"
        said += f", {total.useful:,} of them useful." if total.findings else "."
        if total.cases < ENOUGH:
            said += " That is too few reviews to tell seats apart."
        return f"{said} A share comes with its 95% interval, once it rests on {ENOUGH} or more."


def _pair_tally(pair: tuple[str, str], group: Group) -> PairTally:
    compared = group.compared()
    first, second = compared.count({(pair[0], 0)}), compared.count({(pair[1], int(pair[0] == pair[1]))})
    return PairTally(pair=pair, only=(first, second), both=len(compared) - first - second, **group.figures())


def _fits(table: Table) -> bool:
    """Under a section, which indents it by two."""
    lengths = (
        [sum(len(span.text) for span in spans(cell)) for cell in row] for row in (table.header, *table.rows)
    )
    return 2 + sum(map(max, zip(*lengths, strict=True))) + GAP * (len(table.header) - 1) <= COLUMNS


def _letters(number: int) -> str:
    return (_letters(number // 26 - 1) if number >= 26 else "") + chr(ord("A") + number % 26)


def _name(tally: SeatTally) -> str:
    names = [name for name in tally.names if name != tally.seat]
    return f"{tally.seat} (as {', '.join(names)})" if names else tally.seat


def _numbers(*counts: int) -> list[Text]:
    return [f"{each:,}" for each in counts]


def _ratio(ratio: Ratio) -> Text:
    if ratio.share is None:
        return NOTHING
    counts = f"{ratio.count:,}/{ratio.of:,} "
    if ratio.of < ENOUGH:
        return [counts, Span("(too few)", "quiet")]
    interval = f" ({percent(ratio.share.low)}-{percent(ratio.share.high)})"
    return [counts, Span(percent(ratio.share.value), "strong"), interval]


def _cost(tally: Tally, parts: int) -> Text:
    if not parts:
        return NOTHING
    if tally.cost is not None:
        return dollars(tally.cost / parts)
    known = tally.known_cost / parts
    return f"at least {dollars(known)}" if known >= 0.0001 else Span("unknown", "quiet")


def _findings(tally: Tally) -> list[Text]:
    return _numbers(tally.cases, tally.findings, tally.useful, tally.fixed, tally.dismissed, tally.missed)


def _worth(tally: Tally) -> list[Text]:
    return [_ratio(tally.alone), _cost(tally, 1), _cost(tally, tally.useful)]


def _debate(tally: Tally) -> list[Text]:
    conceded = _numbers(tally.concessions_with_evidence, tally.concessions_without_evidence)
    return [*conceded, _ratio(tally.theater)]


def _stamping(tally: Tally) -> list[Text]:
    return [_ratio(tally.bare_agreements), _ratio(tally.approvals_over_findings)]

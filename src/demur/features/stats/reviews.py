"""The review section of `demur stats`: what each seat and pair finds, how it argues, and what it costs.

Nothing counts twice. A finding that several cases repeat is one finding, with its newest status and mark. A
cached answer counts once for each group, at the cost of the original call.

Seats are identified by model, since names differ between configs. Rows show the user's names where those are
unambiguous and fit, and otherwise letters with a key.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, Self

from demur.cases.report import dollars
from demur.features.review.protocol.outcome import STANDING
from demur.features.stats.closed import ClaimSummary, ReviewSummary, SeatSummary
from demur.features.stats.report import NOTHING
from demur.model import Frozen
from demur.reports.blocks import Block, Paragraph, Section, Span, Table, Text, literal, spans
from demur.reports.intervals import Share, share
from demur.reports.terminal import GAP
from demur.text import counted, percent

Role = tuple[str, int]
"""A seat as it is known from case to case: its label, and its number among those with that label."""


def roles_of(seats: Sequence[SeatSummary]) -> dict[str, Role]:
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
    """The figures of one seat, one pair or all seats. docs/evaluate.md explains the main ones."""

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

    claim: ClaimSummary
    mark: str | None = None
    marked_at: str = ""

    def update(self, claim: ClaimSummary) -> None:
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


class FindingIndex:
    """Groups the claims of many reviews into findings."""

    def __init__(self) -> None:
        self.findings: dict[str, Finding] = {}
        self._names: dict[str, str] = {}

    def enter(self, review: ReviewSummary) -> list[tuple[str, ClaimSummary]]:
        """Add a review, and return each claim with the name of its finding. Add the oldest review first."""
        named = []
        for claim in review.claims:
            digests = [claim.first, *(words for _, words in claim.authors)]
            name = next(filter(None, map(self._names.get, digests)), claim.first)
            self._names |= dict.fromkeys(digests, name)
            self.findings.setdefault(name, Finding(claim)).update(claim)
            named.append((name, claim))
        return named


@dataclass
class Group:
    """The running counts of one seat, one pair or all seats."""

    index: FindingIndex
    counts: Counter[str] = field(default_factory=Counter)
    known_cost: float = 0.0
    raised: set[str] = field(default_factory=set)
    authors: dict[str, set[Role]] = field(default_factory=dict)
    """Who raised each finding that another seat could have raised too."""
    _seen: set[str | tuple[str, str]] = field(default_factory=set)

    def add(
        self,
        review: ReviewSummary,
        claims: Sequence[tuple[str, ClaimSummary]],
        seats: Sequence[SeatSummary],
        *,
        pair: bool,
    ) -> None:
        """Count one review. A single seat is compared with all the others in it, and a pair's seats with each
        other.
        """
        compared_with = seats if pair else review.seats
        own, readers = {seat.name for seat in seats}, sum(seat.verdict is not None for seat in compared_with)
        roles = roles_of(compared_with)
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
            self._count_calls(seat)
            self._count_approval(seat, claims, roles)
            evidence += self._count_responses(seat)
        if evidence:
            self.counts["debates"] += 1
            self.counts["theater"] += not any(evidence)

    def _is_new(self, key: str | tuple[str, str]) -> bool:
        new = key not in self._seen
        self._seen.add(key)
        return new

    def _count_calls(self, seat: SeatSummary) -> None:
        for call in seat.calls:
            if self._is_new(call.digest):
                self.counts["calls"] += 1
                self.counts["unpriced"] += call.cost is None
                self.known_cost += call.cost or 0.0

    def _count_approval(
        self, seat: SeatSummary, claims: Sequence[tuple[str, ClaimSummary]], compared_with: Mapping[str, Role]
    ) -> None:
        if seat.verdict is None:
            return
        stood = [
            self._is_new((seat.label, name))
            for name, claim in claims
            if claim.major
            and claim.status in STANDING
            and self.index.findings[name].mark != "dismissed"
            and any(author != seat.name and author in compared_with for author, _ in claim.authors)
        ]
        if any(stood):
            self.counts["stood"] += 1
            self.counts["approved"] += seat.verdict == "approve"

    def _count_responses(self, seat: SeatSummary) -> Iterator[bool]:
        """Counts those that are new, and gives for each whether it had evidence."""
        for response in seat.responses:
            if self._is_new(response.digest):
                if response.agreement:
                    self.counts["agreements"] += 1
                    self.counts["bare"] += not response.evidence
                if response.concession:
                    self.counts["capitulations" if response.capitulation else "earned"] += 1
                yield response.evidence

    def compared(self) -> list[set[Role]]:
        """The authors of each reported finding that another seat could have raised too."""
        return [roles for name, roles in self.authors.items() if self.index.findings[name].reported]

    def figures(self) -> dict[str, Any]:
        """The fields of a `Tally`."""
        counts, findings = self.counts, [self.index.findings[name] for name in self.raised]
        marks = Counter(finding.mark for finding in findings)
        unreported = Counter(finding.claim.status for finding in findings if not finding.reported)
        useful, compared = sum(finding.useful for finding in findings), self.compared()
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
            "alone": Ratio.counted(sum(len(authors) == 1 for authors in compared), len(compared)),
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


FEWEST_FOR_INTERVAL = 10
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
    def of(cls, reviews: Sequence[ReviewSummary]) -> Self:
        """Count these reviews, which are given with the oldest first."""
        index = FindingIndex()
        # All are entered before any is counted, so that a later mark is known in every case.
        entered = [(review, index.enter(review)) for review in reviews]
        total = Group(index)
        seats: dict[str, Group] = defaultdict(lambda: Group(index))
        pairs: dict[tuple[str, str], Group] = defaultdict(lambda: Group(index))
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
        by_pair = (_pair_tally(pair, group) for pair, group in pairs.items())
        return cls(
            total=Tally(**total.figures()),
            by_seat=tuple(sorted(by_seat, key=lambda tally: (-tally.cases, tally.seat))),
            by_pair=tuple(sorted(by_pair, key=lambda tally: (-tally.cases, tally.pair))),
        )

    def blocks(self) -> list[Block]:
        names = [name for tally in self.by_seat for name in tally.names]
        if len(set(names)) == len(names) == len(self.by_seat):
            keys = {tally.seat: tally.names[0] for tally in self.by_seat}
            findings, conduct = self._figures(keys)
            if all(_fits(block) for block in (*findings, *conduct) if isinstance(block, Table)):
                models = [
                    [keys[tally.seat], tally.seat] for tally in self.by_seat if tally.seat != keys[tally.seat]
                ]
                return self._sections([Table(("seat", "model"), models)] if models else [], findings, conduct)
        keys = {tally.seat: _letters(number) for number, tally in enumerate(self.by_seat)}
        findings, conduct = self._figures(keys)
        legend: list[list[Text]] = [
            [literal(keys[tally.seat], "strong"), _name(tally)] for tally in self.by_seat
        ]
        meanings = "; ".join(f"{keys[tally.seat]} is {_name(tally)}" for tally in self.by_seat)
        key = Paragraph([Span("Key:", "strong"), f" {meanings}."])
        return self._sections([Table(("key", "seat"), legend)], [key, *findings], [key, *conduct])

    def _sections(self, legend: list[Block], findings: list[Block], conduct: list[Block]) -> list[Block]:
        opening = [Paragraph(self._headline()), *legend]
        return [Section("Reviews", opening), Section("Findings", findings), Section("Conduct", conduct)]

    def _figures(self, keys: Mapping[str, str]) -> tuple[list[Block], list[Block]]:
        pairs = [("+".join(keys[seat] for seat in tally.pair), tally) for tally in self.by_pair]
        rows: list[tuple[str, Tally]] = [*((keys[tally.seat], tally) for tally in self.by_seat), *pairs]

        def table(header: Sequence[str], cells: Callable[[Tally], list[Text]]) -> Table:
            return Table(("seat", *header), [[literal(key, "strong"), *cells(tally)] for key, tally in rows])

        overlap: list[list[Text]] = [
            [literal(key, "strong"), *_numbers(*tally.only, tally.both)] for key, tally in pairs
        ]
        findings: list[Block] = [
            table(("cases", "findings", "useful", "fixed", "dismissed", "missed"), _finding_cells),
            table(("raised by one seat only", "cost", "per useful finding"), _cost_cells),
            *([Table(("pair", "only the first", "only the second", "both"), overlap)] if pairs else []),
            Paragraph(
                "Useful: marked fixed, or else not dismissed and raised by two seats, confirmed with "
                "evidence or reproduced. Missed: bugs that you recorded with demur mark --missed."
            ),
        ]
        conduct: list[Block] = [
            table(("conceded to evidence", "without evidence", "no evidence at all"), _debate_cells),
            table(("agreed without evidence", "approved over a finding"), _approval_cells),
            Paragraph(
                "No evidence at all: debates in which it quoted none. Approved over a finding: reviews that "
                "it approved, of those in which another seat's major finding stood."
            ),
        ]
        return findings, conduct

    def _headline(self) -> str:
        total = self.total
        said = f"{counted(total.cases, 'review')} gave {counted(total.findings, 'finding')}"
        said += f", {total.useful:,} of them useful." if total.findings else "."
        if total.cases < FEWEST_FOR_INTERVAL:
            said += " That is too few reviews to tell seats apart."
        return f"{said} A share comes with its 95% interval, once it rests on {FEWEST_FOR_INTERVAL} or more."


def _pair_tally(pair: tuple[str, str], group: Group) -> PairTally:
    compared = group.compared()
    first, second = compared.count({(pair[0], 0)}), compared.count({(pair[1], int(pair[0] == pair[1]))})
    return PairTally(pair=pair, only=(first, second), both=len(compared) - first - second, **group.figures())


def _fits(table: Table) -> bool:
    """Whether a table fits the width of a terminal when its section indents it by two."""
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
    return [f"{count:,}" for count in counts]


def _ratio(ratio: Ratio) -> Text:
    if ratio.share is None:
        return NOTHING
    counts = f"{ratio.count:,}/{ratio.of:,} "
    if ratio.of < FEWEST_FOR_INTERVAL:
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


def _finding_cells(tally: Tally) -> list[Text]:
    return _numbers(tally.cases, tally.findings, tally.useful, tally.fixed, tally.dismissed, tally.missed)


def _cost_cells(tally: Tally) -> list[Text]:
    return [_ratio(tally.alone), _cost(tally, 1), _cost(tally, tally.useful)]


def _debate_cells(tally: Tally) -> list[Text]:
    conceded = _numbers(tally.concessions_with_evidence, tally.concessions_without_evidence)
    return [*conceded, _ratio(tally.theater)]


def _approval_cells(tally: Tally) -> list[Text]:
    return [_ratio(tally.bare_agreements), _ratio(tally.approvals_over_findings)]

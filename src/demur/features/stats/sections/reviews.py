"""What each seat and each pair adds to reviews, how it argues, and what a useful finding costs.

Seats are known by their model, since names differ between configs. Rows go by the user's names where those
are unambiguous and fit. Otherwise they go by letters, and every section repeats the key.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Self

from demur.cases.report import dollars
from demur.features.stats.report import NOTHING, percent
from demur.features.stats.reviewed import Reviewed
from demur.features.stats.tallies import Group, Ledger, Ratio, Tally
from demur.model import Frozen
from demur.reports.blocks import Block, Paragraph, Section, Span, Table, Text, literal, spans
from demur.reports.terminal import GAP
from demur.text import counted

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

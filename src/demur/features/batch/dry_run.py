"""A dry run of many jobs: it builds each job's cases, looks for them in the store, and prices the rest.

No seat is called or downloaded. A cost that is unknown is never counted as zero.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType

from pydantic import computed_field

from demur.cases.report import dollars, warnings
from demur.cases.reuse import Reuse
from demur.cases.runner import AnyCase, Runner
from demur.features.batch.jobs import Done, Job, Run, open_runner, result_of_error
from demur.features.batch.report import by_reason
from demur.features.review.api import exploring_warnings
from demur.features.review.protocol.plan import SeatEstimate, estimate, sealed_requests
from demur.features.review.report import total_cost
from demur.model import Frozen
from demur.reports.blocks import Block, Bullets, Paragraph, Section, Span, Table, Text, section
from demur.text import counted

STATES = {
    "review": "to review",
    "stored": "already stored",
    "repeat": "the same as an earlier row",
    "skipped": "skipped",
    "error": "bad",
}


class SeatBill(SeatEstimate):
    fewest_calls: int
    most_calls: int


def joined(bills: Iterable[SeatBill]) -> tuple[SeatBill, ...]:
    """One for each seat."""
    seats: dict[tuple[str, str | None], list[SeatBill]] = {}
    for bill in bills:
        seats.setdefault((bill.seat, bill.model), []).append(bill)
    figures = ("input_tokens", "fewest_calls", "most_calls", "cost", "most_cost")
    return tuple(
        own[0].model_copy(update={name: _sum([getattr(bill, name) for bill in own]) for name in figures})
        for own in seats.values()
    )


class ForecastRow(Frozen):
    id: str
    subject: str = ""
    state: str
    """One of `STATES`."""
    reason: str = ""
    seats: tuple[SeatBill, ...] = ()
    warnings: tuple[str, ...] = ()


class Forecast(Frozen):
    rows: tuple[ForecastRow, ...]
    seats: tuple[SeatBill, ...]
    judge_calls: int = 0
    """At most. They are in no other figure."""
    max_cost: float | None = None
    warnings: tuple[str, ...] = ()

    @computed_field  # type: ignore[prop-decorator]
    @property
    def total(self) -> dict[str, float | None]:
        figures = ("fewest_calls", "most_calls", "input_tokens", "cost", "most_cost")
        return {name: _sum([getattr(seat, name) for seat in self.seats]) for name in figures}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def notes(self) -> list[str]:
        """Where the figures and the bill will differ."""
        notes = ["Left out: repair turns. Debate is only in the most calls and the worst cost."]
        if self.judge_calls:
            notes.append(f"Left out: the judge, who is called at most {counted(self.judge_calls, 'time')}.")
        notes.append(
            "A finished review in the store costs nothing. Answers that could be reused from an unfinished "
            "review or an earlier eval are counted as if they were asked for again."
        )
        if self.max_cost is not None:
            notes.append(f"The figures ignore --max-cost {self.max_cost:g}, which may leave rows undone.")
        return notes

    @property
    def exit_code(self) -> int:
        return 2 if all(row.state == "error" for row in self.rows) else 0

    def blocks(self) -> list[Block]:
        states = Counter(row.state for row in self.rows)
        counts = ", ".join(f"{states[state]:,} {words}" for state, words in STATES.items() if states[state])
        expected, worst = _costs(self.seats)
        tokens = counted(sum(seat.input_tokens for seat in self.seats), "token")
        lead: list[Block] = [
            Paragraph(f"{counted(len(self.rows), 'row')}: {counts}."),
            Paragraph(f"Calls: {_calls(self.seats)}. The first rounds would send about {tokens}."),
            Paragraph(f"Expected cost of the first rounds: {expected}."),
            Paragraph(f"Worst cost, with every round at its longest: {worst}."),
        ]
        seats: list[list[Text]] = [
            [x.seat, _calls([x]), f"{x.input_tokens:,}", dollars(x.cost), dollars(x.most_cost), x.model or ""]
            for x in self.seats
        ]
        header = ("seat", "calls", "tokens in", "expected", "worst", "model")
        reasons = by_reason((row.id, row.reason) for row in self.rows)
        noted = by_reason((row.id, warning) for row in self.rows for warning in row.warnings)
        return [
            Section("DRY RUN: no seat was called", lead),
            *warnings([*self.warnings, *noted]),
            *section("Seats", [Table(header, seats)] if seats else []),
            Section("Rows", [self._rows()]),
            *section(Span("Would not be reviewed", "warn"), [Bullets(reasons)] if reasons else []),
            Section("About these figures", [Bullets(self.notes)]),
        ]

    def _rows(self) -> Table:
        header = ("row", "state", "calls", "expected", "worst", "subject")
        shown = len(header) - (not any(row.subject for row in self.rows))
        return Table(header[:shown], [_cells(row)[:shown] for row in self.rows])


def _cells(row: ForecastRow) -> list[Text]:
    costs = (_sum([seat.cost for seat in row.seats]), _sum([seat.most_cost for seat in row.seats]))
    figures = [_calls(row.seats), *map(dollars, costs)] if row.seats else ["", "", ""]
    return [row.id, Span(row.state, "warn" if row.reason else "plain"), *figures, row.subject]


def _sum(figures: Sequence[float | None]) -> float | None:
    return None if None in figures else sum(filter(None, figures))


def _calls(bills: Sequence[SeatBill]) -> str:
    fewest, most = sum(bill.fewest_calls for bill in bills), sum(bill.most_calls for bill in bills)
    return f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"


def _costs(bills: Sequence[SeatBill]) -> tuple[str, str]:
    return total_cost([bill.cost for bill in bills]), total_cost([bill.most_cost for bill in bills])


class _Estimator:
    """Prices the rows of a batch one after another, and adds up what the whole run would cost."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.warnings: list[str] = []
        self.judge_calls = 0
        self._keys: set[str] = set()
        """The cache keys of the cases so far. A second case with one of them would cost nothing."""

    async def estimate_row(self, line: Job | Done, subject: str) -> ForecastRow:
        if isinstance(line, Job):
            try:
                return await self._estimate_job(line, subject)
            except Exception as error:
                line = result_of_error(line, error)
        state = "error" if line.state == "failed" else "skipped"
        return ForecastRow(id=line.id, subject=subject, state=state, reason=line.reason)

    async def _estimate_job(self, job: Job, subject: str) -> ForecastRow:
        plan = await job.plan(self._runner)
        self.judge_calls += plan.judge_calls
        bills: list[SeatBill] = []
        notes: list[str] = []
        any_stored = False
        # A seat's sealed review is shared only among the cases of one job.
        already_asked: set[str] = set()
        for case in plan.reviews:
            key = case.policy.key(case.first_entry())
            requests = sealed_requests(case.brief)
            if isinstance(await self._runner.find(case), Reuse):
                any_stored = True
            elif key not in self._keys:
                borrowers = [seat for seat, request in requests.items() if request in already_asked]
                case_bills, case_notes = _price(case, borrowers)
                bills += case_bills
                notes += case_notes
                self.warnings += [*case.panel.warnings, *exploring_warnings(case.panel, case.brief)]
            self._keys.add(key)
            already_asked.update(requests.values())
        if bills:
            warnings = tuple(dict.fromkeys(notes))
            return ForecastRow(
                id=job.id, subject=subject, state="review", seats=joined(bills), warnings=warnings
            )
        return ForecastRow(id=job.id, subject=subject, state="stored" if any_stored else "repeat")


def _price(case: AnyCase, borrowers: Sequence[str]) -> tuple[list[SeatBill], Sequence[str]]:
    """What each seat of a review would cost, and its warnings. `borrowers` pay for no sealed review."""
    seats, scripted = case.panel.seats, case.panel.calls.scripted
    expected = estimate(case.brief, lambda seat, sent, received: seats[seat].price(sent, received), borrowers)
    later_calls = (expected.most_calls - expected.fewest_calls) // len(expected.seats)
    bills = []
    for seat in expected.seats:
        if seat.seat not in scripted:
            sealed_calls = 0 if seat.seat in borrowers else len(expected.parts)
            bills.append(
                SeatBill(**dict(seat), fewest_calls=sealed_calls, most_calls=sealed_calls + later_calls)
            )
    # The user can do nothing about the lab or the size of a scripted seat.
    return bills, () if scripted else expected.warnings


async def estimate_batch(
    lines: Sequence[Job | Done], run: Run, subjects: Mapping[str, str] = MappingProxyType({})
) -> Forecast:
    """What running these rows would cost. `subjects` has the words to show beside a row's id."""
    async with open_runner(run) as runner:
        estimator = _Estimator(runner)
        rows = [await estimator.estimate_row(line, subjects.get(line.id, "")) for line in lines]
    return Forecast(
        rows=tuple(rows),
        seats=joined([bill for row in rows for bill in row.seats]),
        judge_calls=estimator.judge_calls,
        max_cost=run.max_cost,
        warnings=tuple(dict.fromkeys(estimator.warnings)),
    )

"""A dry run of many jobs: it builds each job's cases, looks for them in the store, and prices the rest.

So a row is bad, skipped or split here exactly as it would be in the run. No seat is called or downloaded.
"""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

from demur.cases.reuse import Reuse
from demur.cases.runner import AnyCase, Runner
from demur.features.batch.estimate_report import Forecast, ForecastRow, SeatBill, joined
from demur.features.batch.jobs import Done, Job
from demur.features.batch.run import Run, open_runner, result_of_error
from demur.features.review.api import exploring_warnings
from demur.features.review.protocol.plan import estimate, sealed_requests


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

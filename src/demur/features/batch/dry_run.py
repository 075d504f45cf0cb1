"""A dry run of many jobs. They run as ever, at a venue that prices each case and opens none.

So a row is bad, skipped or split here exactly as it would be in the run. No seat is called or downloaded.
"""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType

from demur.cases.outcome import Outcome
from demur.cases.project import Project, Sitting
from demur.cases.protocol import AnyProtocol
from demur.features.batch.estimate_report import Forecast, ForecastRow, SeatBill, joined
from demur.features.batch.jobs import Done, Job
from demur.features.batch.run import Run, run_job
from demur.features.batch.venue import Venue
from demur.features.review.api import exploring_warnings
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.outcome import Review
from demur.features.review.protocol.plan import estimate, sealed_requests
from demur.model import Frozen
from demur.seats.seat import Seat, SeatSettings


class _Rehearsal(Venue):
    def __init__(self, run: Run) -> None:
        super().__init__(Project(run.cwd, run.config, run.store), run.at_once, run.max_cost, run.limits)
        self.bills: list[SeatBill] = []
        self.warnings: list[str] = []
        """Those of the whole run."""
        self.judged = 0
        self._keys: set[str] = set()
        self._sealed: set[str] = set()
        self._notes: list[str] = []
        self._stored = False

    async def row(self, line: Job | Done, subject: str) -> ForecastRow:
        """One at a time. A sealed review is lent only within its row."""
        first, self._sealed, self._notes, self._stored = len(self.bills), set(), [], False
        done = line if isinstance(line, Done) else await run_job(line, self)
        own = joined(self.bills[first:])
        if done.state in ("failed", "skipped"):
            state = "error" if done.state == "failed" else "skipped"
        else:
            state = "review" if own else "stored" if self._stored else "repeat"
        notes = tuple(dict.fromkeys(self._notes))
        return ForecastRow(
            id=line.id, subject=subject, state=state, reason=done.reason, seats=own, warnings=notes
        )

    async def hold(
        self,
        rules: AnyProtocol,
        seats: Mapping[str, SeatSettings],
        brief: Callable[[Sitting], Frozen],
        title: str,
        *,
        scripted: Mapping[str, Seat] = MappingProxyType({}),
        lenders: Sequence[str] = (),
    ) -> Outcome:
        """Gives a review with no id and no claims."""
        sitting = self.seat(seats, scripted)
        if isinstance(made := brief(sitting), Brief):
            key, is_stored = self.standing(sitting.opening(rules, made, title))
            requests = sealed_requests(made)
            if not (is_stored or key in self._keys):
                lent = [name for name, request in requests.items() if request in self._sealed]
                self._bill(sitting, made, list(seats), lent)
            self._stored |= is_stored
            self._keys.add(key)
            self._sealed.update(requests.values())
        else:
            self.judged += 1
        return Review(title=title, verdict="incomplete", complete=False, closed=True)

    def _bill(self, sitting: Sitting, brief: Brief, paid: Sequence[str], lent: Sequence[str]) -> None:
        made = estimate(brief, lambda seat, sent, got: sitting.seats[seat].price(sent, got), lent)
        parts = len(made.parts)
        later = (made.most_calls - made.fewest_calls) // len(made.seats)
        for each in made.seats:
            if each.seat in paid:
                sealed = 0 if each.seat in lent else parts
                self.bills.append(SeatBill(**dict(each), fewest_calls=sealed, most_calls=sealed + later))
        self.warnings += [*sitting.warnings, *exploring_warnings(sitting, brief)]
        # A plant's lab and size are nothing that the user could act on.
        if len(paid) == len(made.seats):
            self._notes += made.warnings


async def estimate_batch(
    lines: Sequence[Job | Done], run: Run, subjects: Mapping[str, str] = MappingProxyType({})
) -> Forecast:
    """`subjects` has the words to show beside a row's id."""
    venue = _Rehearsal(run)
    try:
        rows = [await venue.row(each, subjects.get(each.id, "")) for each in lines]
    finally:
        await venue.close()
    return Forecast(
        rows=tuple(rows),
        seats=joined(venue.bills),
        judge_calls=venue.judged,
        max_cost=run.max_cost,
        warnings=tuple(dict.fromkeys(venue.warnings)),
    )

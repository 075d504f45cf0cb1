"""From the log's entries to days, and from days to the streak. Nothing here reads a file or a clock.

A day is a date in one zone. It is green if a check passed and nothing else happened. The log's order is
believed before its times, and doubt always shortens a streak: a pass whose date cannot be right counts for
nothing, and any other such entry counts against the latest day on which it can have happened.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from demur.model import Frozen

WEEKS = 5

Kind = Literal["passed", "failed", "could_not_run", "intervention", "damaged"]
State = Literal["green", "red", "could_not_run", "intervention", "damaged", "unchecked", "pending"]

_STATES: dict[Kind, State] = {
    "passed": "green",
    "failed": "red",
    "could_not_run": "could_not_run",
    "intervention": "intervention",
    "damaged": "damaged",
}
_CAUSES: dict[State, str] = {
    "red": "a red check",
    "could_not_run": "a check that could not run",
    "intervention": "an intervention",
    "damaged": "a damaged entry",
    "unchecked": "a day with no check",
}


class Entry(NamedTuple):
    kind: Kind
    time: datetime | None
    """None for a line that cannot be read."""
    detail: str = ""


class Day(Frozen):
    date: date
    state: State
    detail: str = ""

    @property
    def cause(self) -> str:
        """Why the day was not green."""
        return _CAUSES[self.state] + (f" ({self.detail})" if self.detail else "")


class Streak(Frozen):
    goal: str | None = None
    count: int
    best: int
    timezone: str
    today: date
    last_reset: Day | None
    days: tuple[Day, ...]
    """The last five calendar weeks, from the log's first day at the earliest. Empty if the log is."""
    warnings: tuple[str, ...] = ()


def tally(entries: Sequence[Entry], now: datetime, zone: ZoneInfo) -> Streak:
    """Compute the streak and its calendar from the log's entries."""
    today = now.astimezone(zone).date()
    dates = [entry.time.astimezone(zone).date() if entry.time else None for entry in entries]
    plausible = _find_plausible_dates(dates, today)
    known: dict[date, Day] = {}
    # Backwards, so that an entry with no date of its own meets the next date, and a day's last reset wins.
    latest = today
    for index, entry in reversed(list(enumerate(entries))):
        latest = plausible.get(index, latest)
        if entry.kind == "passed":
            if index in plausible and latest not in known:
                known[latest] = Day(date=latest, state="green")
        elif latest not in known or known[latest].state == "green":
            known[latest] = Day(date=latest, state=_STATES[entry.kind], detail=entry.detail)

    count, best, reset, shown = 0, 0, None, []
    first_shown = today - timedelta(days=today.weekday(), weeks=WEEKS - 1)
    calendar = _dates(min(known), today, zone) if known else ()
    for current in calendar:
        day = known.get(current) or Day(date=current, state="pending" if current == today else "unchecked")
        if day.state == "green":
            count += 1
            best = max(best, count)
        elif day.state != "pending":
            count, reset = 0, day
        if current >= first_shown:
            shown.append(day)
    misdated = sum(day is not None for day in dates) - len(plausible)
    warning = (
        f"{misdated} of the log's entries cannot have the right date: later than today, or out of order. "
        "Such an entry can reset the streak, and never adds to it. Check the clocks."
    )
    return Streak(
        count=count,
        best=best,
        timezone=zone.key,
        today=today,
        last_reset=reset,
        days=tuple(shown),
        warnings=(warning,) if misdated else (),
    )


def _find_plausible_dates(dates: Sequence[date | None], today: date) -> dict[int, date]:
    """The most entries whose dates never go back or pass today; in a tie, those that were written first.

    Going by the most keeps one entry from 1970, or from next year, from discrediting all the others.
    """
    candidates = [(index, day) for index, day in enumerate(dates) if day and day <= today]
    starts: list[int] = []
    lengths = {}
    for index, day in reversed(candidates):
        place = bisect_right(starts, -day.toordinal())
        starts[place : place + 1] = [-day.toordinal()]
        lengths[index] = place + 1
    chosen: dict[int, date] = {}
    floor = date.min
    for index, day in candidates:
        if day >= floor and lengths[index] == len(starts) - len(chosen):
            chosen[index] = floor = day
    return chosen


def _dates(first: date, last: date, zone: ZoneInfo) -> Iterator[date]:
    """The dates from `first` to `last`, without any that the zone skipped by crossing the date line."""
    for day in map(date.fromordinal, range(first.toordinal(), last.toordinal() + 1)):
        if datetime.combine(day, time(12), zone).astimezone(UTC).astimezone(zone).date() == day:
            yield day

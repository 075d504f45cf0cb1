"""Days, weeks and months. All are in UTC, as the record is, so a store gives the same figures anywhere."""

from collections.abc import Collection
from contextlib import suppress
from datetime import date, timedelta
from typing import Literal

Period = Literal["week", "month"]

LONGEST_BY_WEEK = timedelta(weeks=12)


def day_of(time: str) -> date | None:
    """The day of a record's time stamp, if it has one."""
    with suppress(ValueError):
        return date.fromisoformat(time[:10])
    return None


def period_for(days: Collection[date]) -> Period:
    return "month" if days and max(days) - min(days) > LONGEST_BY_WEEK else "week"


def start_of(period: Period, day: date) -> date:
    """A week starts on Monday."""
    return day.replace(day=1) if period == "month" else day - timedelta(days=day.weekday())

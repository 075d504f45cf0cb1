"""Days, weeks and months. All are in UTC, as the record is, so a store gives the same figures anywhere."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Literal

from demur.errors import DemurError

Period = Literal["week", "month"]

LONGEST_BY_WEEK = timedelta(weeks=12)

_AGO = re.compile(r"(\d+) ?(?:(d|days?)|w|weeks?)(?: ago)?")
_MONTH = re.compile(r"\d{4}-\d\d")


def first_day(since: str | date, flag: str = "--since") -> date:
    """The day that the flag names."""
    if isinstance(since, datetime):
        return since.astimezone(UTC).date()
    if isinstance(since, date):
        return since
    text = since.strip().lower()
    with suppress(ValueError, OverflowError):
        if ago := _AGO.fullmatch(text):
            return datetime.now(UTC).date() - timedelta(days=int(ago[1]) * (1 if ago[2] else 7))
        return date.fromisoformat(f"{text}-01" if _MONTH.fullmatch(text) else text)
    raise DemurError(
        f"{flag} {since[:40]!r} names no day. Give a day (2026-03-15), a month (2026-03), "
        "or days or weeks ago (30d, 8w)."
    )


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

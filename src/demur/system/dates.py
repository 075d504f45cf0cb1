"""Dates as users type them, in UTC."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from demur.errors import DemurError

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

"""The rule by which every kind of seat tries a call again."""

import asyncio
import math
import random
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from demur.seats.seat import Request, SeatError

ATTEMPTS = 4
OVERLOAD_ATTEMPTS = 10
"""The pauses between these come to between 80 and 120 seconds."""
FIRST_PAUSE = 0.5
_MOST_DOUBLINGS = 5
_NOTICEABLE_PAUSE = 2.0

T = TypeVar("T")


class RetryableError(SeatError):
    """A failure that may be gone after a pause."""

    wait: float = 0.0
    """The least pause, in seconds, that the server asked for."""
    overload: bool = False
    """Whether the server is only busy, which is worth waiting longer for."""


async def retried(
    attempt: Callable[[], Awaitable[T]], request: Request, seconds: float, patience: float = math.inf
) -> T:
    """Call `attempt` until it raises no `RetryableError`, or the attempts or the seconds are used up.

    A failure that comes `patience` seconds or more after the first is the last. An attempt that may have
    been billed is followed by another only if the budget allows it.
    """
    deadline, failures, overloads = time.monotonic() + seconds, 0, 0
    give_up = math.inf
    while True:
        try:
            return await attempt()
        except RetryableError as error:
            now = time.monotonic()
            give_up = min(give_up, now + patience)
            backoff = FIRST_PAUSE * 2 ** min(failures + overloads, _MOST_DOUBLINGS)
            # The jitter keeps calls that failed together from coming back together.
            pause = max(error.wait, backoff) + random.uniform(0, backoff / 2)
            if error.overload and not error.billed:
                overloads += 1
            else:
                failures += 1
            if (
                failures == ATTEMPTS
                or overloads == OVERLOAD_ATTEMPTS
                or now >= give_up
                or now + pause > deadline
            ):
                raise
            if error.billed and not request.budget.repeat():
                fix = "--max-cost does not cover another attempt, so you may need to raise it."
                raise error.with_fix(fix) from None
            state = "is busy" if error.overload else "failed"
        if pause >= _NOTICEABLE_PAUSE:
            request.status("paused", f"the server {state}; trying again in {pause:.0f} s")
        await asyncio.sleep(pause)
        if pause >= _NOTICEABLE_PAUSE:
            request.status("working", "trying again")

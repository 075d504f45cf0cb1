"""Whether two views differ by more than noise. Both met the same changes, so the test is paired."""

from collections.abc import Sequence
from math import erfc, hypot, sqrt

from demur.reports.shares import Share, share

LEVEL = 0.05
FEWEST = 6
"""With fewer changes on which two views differ, no p is under `LEVEL`."""
STEPS = 20
"""Differences are rounded to this many steps a point, which makes the exact test a small sum."""
MOST_EXACT = 200


def steps(one: Sequence[float], other: Sequence[float]) -> list[int]:
    """The differences that are not zero."""
    return [step for a, b in zip(one, other, strict=True) if (step := round((a - b) * STEPS))]


def sign_flip(differences: Sequence[int]) -> float:
    """The two-sided p, were each difference as likely to have the other sign. For hits alone, McNemar's."""
    seen, sizes = abs(sum(differences)), [abs(each) for each in differences]
    if len(sizes) > MOST_EXACT:
        return erfc(seen / sqrt(2 * sum(size**2 for size in sizes)))
    chances = [1.0]
    for size in sizes:
        gap = [0.0] * size
        chances = [(a + b) / 2 for a, b in zip(chances + gap, gap + chances, strict=True)]
    whole = sum(sizes)
    return min(1.0, sum(chance for plus, chance in enumerate(chances) if abs(2 * plus - whole) >= seen))


def net(earned: float, bugs: int, lost: float, clean: int) -> Share | None:
    """Points for each known bug. The interval joins Wilson's for the two kinds of row, by Newcombe's rule."""
    found = share(earned, bugs)
    if found is None:
        return None
    alarms = share(lost, clean) or Share(value=0, low=0, high=0)
    value, weight = (earned - lost) / bugs, clean / bugs
    down = hypot(found.value - found.low, weight * (alarms.high - alarms.value))
    up = hypot(found.high - found.value, weight * (alarms.value - alarms.low))
    return Share(value=round(value, 4), low=round(value - down, 4), high=round(min(1, value + up), 4))

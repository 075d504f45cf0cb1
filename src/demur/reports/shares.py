"""A share of a count never travels without its interval."""

from math import sqrt

from demur.model import Frozen

Z = 1.959964
"""For 95%, two-sided."""


class Share(Frozen):
    """From 0 to 1, with Wilson's interval, which stays honest for small counts and at either end."""

    value: float
    low: float
    high: float


def share(count: float, total: int) -> Share | None:
    """None of nothing: that is no share of zero."""
    if not total:
        return None
    centre = count + Z**2 / 2
    reach = Z * sqrt(count * (total - count) / total + Z**2 / 4)
    low, high = (max(0.0, centre - reach) / (total + Z**2), (centre + reach) / (total + Z**2))
    return Share(value=round(count / total, 4), low=round(low, 4), high=round(high, 4))

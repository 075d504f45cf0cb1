"""The closed cases of a store, each read once and with its marks taken in.

Summaries choose the cases, so no other record is opened. A chosen record is checked whole, prompts too:
no figure rests on one that `demur verify` would call damaged. A case that cannot count is named, never fatal.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from pydantic import ValidationError

from demur.cases.outcome import Outcome
from demur.cases.run import load_outcome
from demur.cases.store.history import History
from demur.cases.store.store import Store, Summary
from demur.errors import DemurError
from demur.features.review.protocol.outcome import Review
from demur.features.stats.cache import Remembered
from demur.features.stats.periods import day_of
from demur.features.stats.reviewed import Reviewed, reviewed
from demur.model import Frozen

Why = Literal["running", "interrupted", "waiting", "damaged", "unreadable"]
"""Unreadable is a sound record whose outcome this version does not understand."""
Reading = Callable[[int, int], None]
"""Is told how many cases have been read, and of how many."""


@dataclass(frozen=True)
class ClosedCase:
    day: date
    """When it opened."""
    outcome: Outcome


class LeftOut(Frozen):
    case: str
    why: Why


@dataclass
class Closed:
    """Each list has the newest first."""

    cases: list[ClosedCase] = field(default_factory=list)
    reviews: list[Reviewed] = field(default_factory=list)
    """Apart, and boiled down, since a store may hold many thousands."""
    left_out: list[LeftOut] = field(default_factory=list)
    reviews_left_out: list[LeftOut] = field(default_factory=list)


def read_closed(
    store: Store, protocols: Collection[str], since: date | None, progress: Reading | None = None
) -> Closed:
    closed, summaries, remembered = Closed(), store.summaries(), Remembered(store)
    try:
        for number, summary in enumerate(summaries):
            if progress:
                progress(number, len(summaries))
            day = day_of(summary.time)
            # Damage can take a case's protocol and time, and then it may be one of those asked for.
            if (summary.protocol and summary.protocol not in protocols) or (since and day and day < since):
                continue
            found = _read(store, summary, day, remembered)
            if isinstance(found, ClosedCase):
                closed.cases.append(found)
            elif isinstance(found, Reviewed):
                closed.reviews.append(found)
            else:
                left_out = closed.reviews_left_out if summary.protocol == "review" else closed.left_out
                left_out.append(LeftOut(case=summary.case, why=found))
    finally:
        # Also after Ctrl-C, so that the next run goes on from here.
        remembered.save({each.case for each in summaries})
    return closed


def _read(
    store: Store, summary: Summary, day: date | None, remembered: Remembered
) -> ClosedCase | Reviewed | Why:
    if summary.state != "closed":
        return summary.state
    stamp = remembered.stamp(summary.case)
    if known := remembered.recall(summary.case, stamp):
        return known
    try:
        history = History(store.read(summary.case))
        outcome = load_outcome(history)
    except DemurError:
        return "damaged"
    except ValidationError:
        return "unreadable"
    if not (day and outcome):
        return "damaged"
    if not isinstance(outcome, Review):
        return ClosedCase(day, outcome)
    review = reviewed(history, outcome)
    remembered.keep(summary.case, stamp, review)
    return review

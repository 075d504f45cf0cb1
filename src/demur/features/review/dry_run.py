"""What a review would cost, before it is held."""

from typing import Unpack

from demur.cases.blocking import wait_for
from demur.cases.project import PathLike, Sitting
from demur.features.review.api import Options, briefed
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.estimate import Estimate, estimate
from demur.seats.seat import MOST_LOOKUPS


def estimate_review(*paths: PathLike, **options: Unpack[Options]) -> Estimate:
    """What the review would send, and to whom. Nothing is called or downloaded."""

    async def estimated() -> Estimate:
        async with briefed(paths, options) as (sitting, brief, _):
            made = estimate(brief, lambda seat, sent, got: sitting.seats[seat].price(sent, got))
            extra = exploring_warnings(sitting, brief)
            return made.model_copy(update={"warnings": (*made.warnings, *sitting.warnings, *extra)})

    return wait_for(estimated())


def exploring_warnings(sitting: Sitting, brief: Brief) -> list[str]:
    return [
        f"Seat {name} explores, which adds to these figures: each turn may send its prompt up to "
        f"{MOST_LOOKUPS} more times, with what was looked up. --max-cost caps that too."
        for name, seat in sitting.seats.items()
        if seat.settings.explore and brief.subject.snapshot
    ]

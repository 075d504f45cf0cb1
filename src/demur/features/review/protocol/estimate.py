"""What a review would send, and what that may cost, worked out with no call."""

from collections.abc import Callable, Collection

from demur.cases.prompts import paragraphs, too_small_notice
from demur.cases.protocol import SeatInfo
from demur.features.review.protocol import requests
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.plan import Plan, plan, reply_tokens
from demur.model import Frozen
from demur.subjects.text.fences import digest
from demur.subjects.text.parts import estimate_tokens
from demur.subjects.text.subject import Skipped

_ORDINARY_REPLY = 1500
"""Tokens."""

Price = Callable[[str, int, int], float | None]


class SeatEstimate(Frozen):
    seat: str
    model: str | None
    lab: str | None
    input_tokens: int
    """For the sealed round."""
    cost: float | None
    """Of the sealed round, with replies of ordinary length. None when the price is unknown."""
    most_cost: float | None
    """Of every round, with the longest replies and no repair."""


class PartEstimate(Frozen):
    files: tuple[str, ...]
    tokens: int


class Estimate(Frozen):
    """What `--dry-run` shows."""

    title: str
    rubric: str
    parts: tuple[PartEstimate, ...]
    skipped: tuple[Skipped, ...]
    seats: tuple[SeatEstimate, ...]
    fewest_calls: int
    most_calls: int
    warnings: tuple[str, ...] = ()


def estimate(brief: Brief, price: Price, lent: Collection[str] = ()) -> Estimate:
    """`price` takes a seat's name and one call's input and output tokens. Repair turns are not counted.

    The seats in `lent` borrow their sealed round from another case.
    """
    planned = plan(brief)
    # Writing tests costs what a round does: a call for each seat and part.
    rounds = (brief.rounds if len(brief.panel) > 1 else 0) + brief.prove
    calls = len(planned.parts) * len(brief.panel)
    sealed = calls - len(planned.parts) * len(lent)
    return Estimate(
        title=brief.subject.title,
        rubric=brief.rubric.name,
        parts=tuple(
            PartEstimate(files=tuple(p.files), tokens=estimate_tokens(p.text)) for p in planned.parts
        ),
        skipped=planned.skipped,
        seats=tuple(_seat_estimate(brief, planned, seat, rounds, price, lent) for seat in brief.panel),
        fewest_calls=sealed,
        most_calls=sealed + calls * rounds,
        warnings=tuple(filter(None, (too_small_notice(brief.panel), *planned.warnings))),
    )


def sealed_requests(brief: Brief) -> dict[str, str]:
    """By seat, a digest of its sealed round. One case can lend that round to another with the same digest."""
    shared = (requests.system(brief), *plan(brief).materials)
    return {seat.name: digest(seat.name, requests.sealed_task(brief, seat), *shared) for seat in brief.panel}


def _seat_estimate(
    brief: Brief, planned: Plan, seat: SeatInfo, rounds: int, price: Price, lent: Collection[str]
) -> SeatEstimate:
    framing = paragraphs(requests.system(brief), requests.sealed_task(brief, seat))
    sent = [estimate_tokens(framing + material) for material in planned.materials]
    longest, claims = reply_tokens(seat), sum(map(reply_tokens, brief.panel))
    later = [min(tokens + claims, seat.context_tokens - longest) for tokens in sent] * rounds
    sent = [] if seat.name in lent else sent

    def cost(inputs: list[int], output: int) -> float | None:
        costs = [price(seat.name, tokens, output) for tokens in inputs]
        return None if None in costs else sum(filter(None, costs))

    return SeatEstimate(
        seat=seat.name,
        model=seat.model,
        lab=seat.lab,
        input_tokens=sum(sent),
        cost=cost(sent, min(_ORDINARY_REPLY, longest)),
        most_cost=cost(sent + later, longest),
    )

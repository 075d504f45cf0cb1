"""How a subject is divided into parts, and what sending them may cost.

Every seat reads the same parts, so the smallest sets their size. A part leaves room for the reply, and for
the claims that later rounds add.
"""

from collections.abc import Callable, Collection
from typing import NamedTuple

from demur.cases.prompts import panel_warnings, paragraphs, too_small_notice
from demur.cases.protocol import SeatInfo
from demur.cases.sizing import LEAST_PART, capacity, divide
from demur.errors import DemurError
from demur.features.review.protocol import requests
from demur.features.review.protocol.brief import Brief
from demur.features.review.protocol.outcome import Coverage, Review
from demur.model import Frozen
from demur.subjects.text.fences import digest
from demur.subjects.text.parts import Part, estimate_tokens
from demur.subjects.text.subject import Skipped

_FRAMING = 400
"""Characters of fences and headings around the subject."""


class Plan(NamedTuple):
    parts: tuple[Part, ...]
    skipped: tuple[Skipped, ...]
    materials: tuple[str, ...]
    check_room: int
    warnings: tuple[str, ...]


def reply_tokens(seat: SeatInfo) -> int:
    share = 4 if seat.context_tokens < 32_000 else 2
    return min(seat.max_output_tokens, seat.context_tokens // share)


def window(seat: SeatInfo) -> int:
    """How many characters the seat can be sent."""
    return capacity(seat, reply_tokens)


def plan(brief: Brief) -> Plan:
    """Raises `DemurError` when the panel cannot read the subject."""
    smallest = min(brief.panel, key=lambda seat: _free(brief, seat))
    free = _free(brief, smallest)
    check_room = min(free // 8, 2000 * len(brief.checks))
    outline_room = min(free // 8, 6000)
    shares = (len(brief.panel) - 1 if brief.rounds else 0) + (len(brief.panel) if brief.prove else 0)
    claims_room = min(free // 4, 30_000 * shares)
    room = free - check_room - outline_room - claims_room
    if room < LEAST_PART:
        raise DemurError(
            f"seat {smallest.name} holds {smallest.context_tokens:,} tokens, which leaves no room for the "
            "subject beside the rubric. Raise its context_tokens, seat a larger model, or shorten the rubric."
        )
    advice = "Review fewer files or commits at a time, or seat models with larger context_tokens."
    made = divide(
        brief.subject, smallest, room, outline_room, called="the subject", advice=advice, note=_note
    )
    return Plan(*made, check_room, _warnings(brief, len(made.parts)))


def opening(brief: Brief, plan: Plan) -> Review:
    """All that may be said before the seats have spoken."""
    return Review(
        verdict="waiting",
        complete=False,
        title=brief.subject.title,
        notice=too_small_notice(brief.panel),
        warnings=plan.warnings,
        rubric=brief.rubric.name,
        fail_on=brief.fail_on,
        coverage=Coverage(skipped=plan.skipped, parts=len(plan.parts)),
    )


def _note(number: int, count: int) -> str | None:
    return requests.prompt("split", number=str(number), parts=str(count)) if count > 1 else None


def _free(brief: Brief, seat: SeatInfo) -> int:
    return window(seat) - len(requests.system(brief)) - len(requests.sealed_task(brief, seat)) - _FRAMING


def _warnings(brief: Brief, parts: int) -> tuple[str, ...]:
    warnings = panel_warnings(brief.panel)
    if not parts:
        warnings.append("Nothing was read: every file was skipped.")
    if parts > 1:
        warnings.append(
            f"The subject was split into {parts} parts, so no seat saw it whole. "
            "A fault that spans parts may be missed."
        )
    if masked := brief.subject.masked:
        warnings.append(f"{masked} {'secret was' if masked == 1 else 'secrets were'} masked in the subject.")
    if not brief.prove and (count := len(brief.earlier.testable)):
        findings = "1 earlier finding has a test" if count == 1 else f"{count} earlier findings have tests"
        warnings.append(f"{findings} that this review did not run. Add --prove to see what is fixed.")
    return tuple(warnings)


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

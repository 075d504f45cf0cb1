"""How a subject is divided into parts, and what sending them may cost.

Every seat reads the same parts, so the smallest sets their size. A part leaves room for the reply, and for
the claims that later rounds add.
"""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from demur.cases.prompts import listing, panel_warnings, paragraphs, too_small_notice
from demur.cases.protocol import SeatInfo
from demur.cases.sizing import LEAST_PART, capacity, divide
from demur.errors import DemurError
from demur.features.review.protocol import requests
from demur.features.review.protocol.brief import Brief, ContextItem
from demur.features.review.protocol.outcome import ContextSource, Coverage, Review
from demur.model import Frozen
from demur.subjects.text.fences import digest, fence
from demur.subjects.text.parts import Part, estimate_tokens, split_part
from demur.subjects.text.subject import Skipped

_FRAMING = 400
"""Characters of fences and headings around the subject."""


class Plan(NamedTuple):
    parts: tuple[Part, ...]
    skipped: tuple[Skipped, ...]
    materials: tuple[str, ...]
    context: tuple[ContextSource, ...]
    """What the parts show from outside the subject."""
    check_room: int
    warnings: tuple[str, ...]


def reply_tokens(seat: SeatInfo) -> int:
    share = 4 if seat.context_tokens < 32_000 else 2
    return min(seat.max_output_tokens, seat.context_tokens // share)


def window(seat: SeatInfo) -> int:
    """How many characters the seat can be sent."""
    return capacity(seat, reply_tokens)


def make_plan(brief: Brief) -> Plan:
    """Divide the subject, and give each part its context. Raises `DemurError` if the panel cannot read it."""
    smallest = min(brief.panel, key=lambda seat: _free(brief, seat))
    free = _free(brief, smallest)
    check_room = min(free // 8, 2000 * len(brief.checks))
    outline_room = min(free // 8, 6000)
    context_room = min(free // 5, sum(len(requests.show_context(item)) + 200 for item in brief.context.items))
    # A repair of quotes, and a request for tests, send the part again with the seat's own claims.
    claims_room = min(free // 5, 30_000)
    notes = "\n".join(brief.context.notes)[: free // 20]
    room = free - check_room - outline_room - context_room - claims_room - len(notes)
    if room < LEAST_PART:
        raise DemurError(
            f"seat {smallest.name} holds {smallest.context_tokens:,} tokens, which leaves no room for the "
            "subject beside the rubric. Raise its context_tokens, use a larger model, or shorten the rubric."
        )
    advice = "Review fewer files or commits at a time, or use models with larger context_tokens."
    divided = divide(
        brief.to_read, smallest, room, outline_room, called="the subject", advice=advice, note=_note
    )
    contexts = [_context_for(brief, part, context_room) for part in divided.parts]
    materials = [_with_context(*pair, notes) for pair in zip(divided.materials, contexts, strict=True)]
    sources = (ContextSource(**item.model_dump()) for items in contexts for item in items)
    return Plan(
        parts=divided.parts,
        skipped=tuple(dict.fromkeys((*brief.subject.skipped, *divided.skipped))),
        materials=tuple(materials),
        context=tuple(dict.fromkeys(sources)),
        check_room=check_room,
        warnings=_warnings(brief, len(divided.parts)),
    )


def smaller_materials(brief: Brief, part: Part, room: int) -> list[tuple[Part, str]]:
    """The part in smaller ones, each with a material of at most `room` characters. It may be empty."""
    context_room = min(room // 5, sum(len(requests.show_context(item)) + 200 for item in brief.context.items))
    text_room = room - context_room - _FRAMING
    pieces = split_part(part, text_room) if text_room >= LEAST_PART else []
    materials = []
    for number, piece in enumerate(pieces, 1):
        shown = paragraphs(
            _note(number, len(pieces)), fence(f"the subject: {brief.subject.kind}", piece.text)
        )
        materials.append((piece, _with_context(shown, _context_for(brief, piece, context_room), "")))
    return materials


def _context_for(brief: Brief, part: Part, room: int) -> list[ContextItem]:
    """The items that bear on the part's files, in order, as far as each fits whole."""
    items = []
    for item in brief.context.items:
        size = len(requests.show_context(item)) + 200
        if size <= room and (not item.for_files or set(item.for_files).intersection(part.files)):
            items.append(item)
            room -= size
    return items


def _with_context(material: str, items: Sequence[ContextItem], notes: str) -> str:
    """The rules come first, since they are the same from review to review and so can be cached."""
    rules = paragraphs(*(requests.show_context(item) for item in items if item.kind == "rule"))
    code = paragraphs(*(requests.show_context(item) for item in items if item.kind != "rule"))
    return paragraphs(
        rules and requests.prompt("rules", rules=rules),
        material,
        code and requests.prompt("context", code=code),
        notes and fence("what code found out about this change", notes),
    )


def waiting_outcome(brief: Brief, plan: Plan) -> Review:
    """All that may be said before the seats have spoken."""
    return Review(
        verdict="waiting",
        complete=False,
        title=brief.subject.title,
        notice=too_small_notice(brief.panel),
        warnings=plan.warnings,
        rubric=brief.rubric.name,
        fail_on=brief.fail_on,
        fix_with=brief.earlier.fix_with,
        follows=brief.earlier.case,
        coverage=Coverage(
            skipped=plan.skipped,
            parts=len(plan.parts),
            since=brief.earlier.since,
            context=plan.context,
            rules_cut=brief.context.rules_cut,
            intent=bool(brief.context.task or brief.context.messages),
        ),
    )


def _note(number: int, count: int) -> str | None:
    return requests.prompt("split", number=str(number), parts=str(count)) if count > 1 else None


def _free(brief: Brief, seat: SeatInfo) -> int:
    return window(seat) - len(requests.system(brief)) - len(requests.sealed_task(brief, seat)) - _FRAMING


def _warnings(brief: Brief, parts: int) -> tuple[str, ...]:
    warnings = panel_warnings(brief.panel)
    if not (parts or brief.earlier.since):
        warnings.append("Nothing was read: every file was skipped.")
    if parts > 1:
        warnings.append(
            f"The subject was split into {parts} parts, so no seat saw it whole. "
            "A fault that spans parts may be missed."
        )
    if masked := brief.subject.masked:
        warnings.append(f"{masked} {'secret was' if masked == 1 else 'secrets were'} masked in the subject.")
    tested = [finding.claim.id for finding in brief.earlier.open if finding.due and finding.claim.reproduced]
    if tested and not brief.prove:
        warnings.append(f"The tests that reproduced {listing(tested)} were not run. Add --prove to run them.")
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
    context: tuple[ContextSource, ...] = ()
    rules_cut: tuple[str, ...] = ()
    rechecks: int = 0
    """How many open findings would be rechecked."""
    since: str | None = None
    """The case that read the rest, if only later changes would be read."""
    fewest_calls: int
    most_calls: int
    warnings: tuple[str, ...] = ()


def estimate(brief: Brief, price: Price, lent: Collection[str] = ()) -> Estimate:
    """`price` takes a seat's name and one call's input and output tokens. Repair turns are not counted.

    The seats in `lent` borrow their sealed round from another case.
    """
    planned = make_plan(brief)
    # Writing tests costs what a round does: a call for each seat and part.
    rounds = (brief.rounds if len(brief.panel) > 1 else 0) + brief.prove
    calls = len(planned.parts) * len(brief.panel)
    due = sum(finding.due for finding in brief.earlier.open)
    sealed = calls - len(planned.parts) * len(lent) + (len(brief.panel) if due else 0)
    return Estimate(
        title=brief.subject.title,
        rubric=brief.rubric.name,
        parts=tuple(
            PartEstimate(files=tuple(p.files), tokens=estimate_tokens(p.text)) for p in planned.parts
        ),
        skipped=planned.skipped,
        seats=tuple(_seat_estimate(brief, planned, seat, rounds, price, lent) for seat in brief.panel),
        context=planned.context,
        rules_cut=brief.context.rules_cut,
        rechecks=due,
        since=brief.earlier.since,
        fewest_calls=sealed,
        most_calls=sealed + calls * rounds,
        warnings=tuple(filter(None, (too_small_notice(brief.panel), *planned.warnings))),
    )


def sealed_requests(brief: Brief) -> dict[str, str]:
    """By seat, a digest of its sealed round. One case can lend that round to another with the same digest."""
    shared = (requests.system(brief), *make_plan(brief).materials)
    return {seat.name: digest(seat.name, requests.sealed_task(brief, seat), *shared) for seat in brief.panel}


def _seat_estimate(
    brief: Brief, planned: Plan, seat: SeatInfo, rounds: int, price: Price, lent: Collection[str]
) -> SeatEstimate:
    framing = paragraphs(requests.system(brief), requests.sealed_task(brief, seat))
    sent = [estimate_tokens(framing + material) for material in planned.materials]
    longest, claims = reply_tokens(seat), sum(map(reply_tokens, brief.panel))
    later = [min(tokens + claims, seat.context_tokens - longest) for tokens in sent] * rounds
    sent = [] if seat.name in lent else sent
    if due := [finding for finding in brief.earlier.open if finding.due]:
        shown = "".join((*map(requests.show_open_finding, due), *brief.earlier.diffs.values()))
        sent.append(estimate_tokens(requests.basic_system(brief) + requests.prompt("recheck") + shown))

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

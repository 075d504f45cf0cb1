"""What a dry run shows. Nothing folds, since there is no case to open afterwards."""

from demur.cases.report import View, dollars, warnings
from demur.features.review.protocol.estimate import Estimate
from demur.reports.blocks import Block, Paragraph, Section, Span, Table, Text, literal, section
from demur.reports.locations import skipped
from demur.text import counted


def estimate(value: Estimate) -> list[Block]:
    sealed = total_cost([seat.cost for seat in value.seats])
    most = total_cost([seat.most_cost for seat in value.seats])
    calls = counted(value.most_calls, "call")
    if value.fewest_calls != value.most_calls:
        calls = f"{value.fewest_calls:,} to {calls}"
    cost = f"{sealed} for the sealed round; {most} with every round at its longest"
    if all(seat.cost is None for seat in value.seats):
        cost = "unknown, since no seat has a price"
    lead = [
        Paragraph(f"The review would take {calls}, repairs aside."),
        Paragraph(f"Estimated cost: {cost}."),
        Paragraph(Span(f"Subject: {value.title} ({value.rubric} rubric)", "quiet")),
    ]
    seats = [
        [
            each.seat,
            each.model or "",
            each.lab or "",
            f"{each.input_tokens:,}",
            dollars(each.cost),
            dollars(each.most_cost),
        ]
        for each in value.seats
    ]
    parts: list[list[Text]] = [
        [
            str(number),
            f"{part.tokens:,}",
            [piece for file in part.files for piece in (", ", literal(file))][1:],
        ]
        for number, part in enumerate(value.parts, 1)
    ]
    return [
        Section("DRY RUN: no seat was called", lead),
        *warnings(value.warnings),
        Section("Seats", [Table(["seat", "model", "lab", "tokens in", "sealed", "at most"], seats)]),
        Section("Parts", [Table(["part", "tokens", "files"], parts)]),
        *section("Skipped", skipped(value.skipped, View(everything=True))),
    ]


def total_cost(costs: list[float | None]) -> str:
    known = sum(cost for cost in costs if cost is not None)
    if None not in costs:
        return dollars(known)
    return f"unknown ({dollars(known)} for the seats with a price)" if known else "unknown"

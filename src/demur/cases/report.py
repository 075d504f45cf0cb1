"""The parts of a report that every kind of case has, around the part that its protocol draws.

The notice comes first. What is awaited, what failed and the warnings stand above the protocol's body,
and none of them ever folds.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from demur.cases.failures import describe_failures
from demur.cases.outcome import Exchange, Outcome, Transcript, Usage
from demur.reports.blocks import (
    Block,
    Bullets,
    Code,
    Command,
    Paragraph,
    Section,
    Span,
    Text,
    Tone,
    View,
    hides_something,
    literal,
    section,
    spans,
)
from demur.subjects.text.queries import CheckResult
from demur.subjects.text.subject import Skipped
from demur.text import counted, listed


class Report(NamedTuple):
    """A protocol's own share of the report: what `report(outcome, view)` returns in the file of its name."""

    headline: Text
    """Follows the verdict, on its line."""
    advice: Sequence[Block]
    body: Sequence[Block]
    says_how_to_answer: bool = False
    """Whether the body gives a waiting case's commands, in place of the general ones."""
    closing: Sequence[Block] | None = None
    """The commands to run next. If given, the report ends with its verdict again, and then with these."""


def framed(outcome: Outcome, report: Report, view: View) -> list[Block]:
    tones: dict[int, Tone] = {0: "good", 1: "bad"}
    verdict = Span(outcome.verdict.replace("_", " ").upper() + ":", tones.get(outcome.exit_code, "warn"))
    about: list[Block] = [Paragraph(Span(f"Subject: {outcome.title}", "quiet"))] if outcome.title else []
    if outcome.reused:
        about.append(
            Paragraph("Nothing has changed, so this is the stored result. To run again, add --fresh.")
        )
    lead = [*report.advice, *about, *([] if report.says_how_to_answer else _next_step(outcome, view))]
    blocks: list[Block] = [
        *([Paragraph(Span(outcome.notice, "warn"))] if outcome.notice else []),
        Section([verdict, " ", *spans(report.headline)], lead),
        *describe_failures(outcome, view),
        *warnings(outcome.warnings),
        *report.body,
        Paragraph(["Case ", literal(outcome.case), f": {spent(outcome.usage)}."]),
    ]
    if any(map(hides_something, blocks)):
        blocks.append(Command("To see the details:", view.command("show", outcome.case, "--all")))
    if report.closing is not None:
        blocks.append(Section([verdict, " ", *spans(report.headline)], report.closing))
    return blocks


def _next_step(outcome: Outcome, view: View) -> list[Block]:
    if outcome.running and not outcome.waiting:
        return [Command("This case is still running. To look again:", view.command("show", outcome.case))]
    if not outcome.waiting:
        resume = Command("This case is still open. To continue:", view.command("resume", outcome.case))
        return [] if outcome.closed else [resume]
    blocks: list[Block] = [
        Command(
            'To see each request and the schema of its reply, under "waiting":',
            view.command("show", outcome.case, "--format", "json"),
        ),
        Command("Or to read it as text:", view.command("show", outcome.case, "--transcript")),
    ]
    turns = Counter(pending.seat for pending in outcome.waiting)
    for pending in outcome.waiting:
        turn = ["--turn", pending.turn] if turns[pending.seat] > 1 else []
        blocks.append(
            Command(
                f"To answer for {pending.seat} ({pending.kind}), with the reply in FILE:",
                view.command("answer", outcome.case, "--seat", pending.seat, *turn, "FILE"),
            )
        )
    return blocks


def awaited(outcome: Outcome) -> str:
    return f"no answer yet from {listed(list(dict.fromkeys(pending.seat for pending in outcome.waiting)))}"


def warnings(texts: Sequence[str]) -> list[Block]:
    return section(Span("Warnings", "warn"), [Bullets(texts)] if texts else [])


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    if 0 < cost < 0.0001:
        return "under $0.0001"
    return f"${cost:.4f}" if 0 < cost < 0.01 else f"${cost:,.2f}"


def spent(*usages: Usage) -> str:
    calls = sum(usage.calls for usage in usages)
    costs = [usage.cost for usage in usages if usage.cost is not None]
    if len(costs) == len(usages) and not calls:
        return "no calls"
    about = "about " if any(usage.estimated for usage in usages) else ""
    read, written = sum(usage.input_tokens for usage in usages), sum(usage.output_tokens for usage in usages)
    cost = dollars(sum(costs) if len(costs) == len(usages) else None)
    return f"{counted(calls, 'call')}, {about}{read:,} tokens in and {written:,} out, cost {cost}"


def _lookups(exchange: Exchange) -> list[Block]:
    blocks: list[Block] = []
    for lookup in exchange.lookups:
        blocks += [Paragraph(literal(f"{lookup.tool} {lookup.arguments}")), Code(lookup.result)]
    if exchange.limit:
        blocks.append(
            Paragraph(Span(f"The seat reached its limit on {exchange.limit}, and had to answer.", "warn"))
        )
    return blocks


def transcript(value: Transcript) -> list[Block]:
    turns = counted(len(value.exchanges), "turn")
    blocks: list[Block] = [Paragraph(["Case ", literal(value.case), f": {turns}, word for word."])]
    for exchange in value.exchanges:
        reply: list[Block] = [] if exchange.reply is None else [Code(exchange.reply)]
        if exchange.problem or not reply:
            reply.append(Paragraph(Span(exchange.problem or "No reply.", "warn")))
        model = f" ({exchange.model})" if exchange.model else ""
        model += f", reused from case {exchange.borrowed_from}" if exchange.borrowed_from else ""
        parts = [
            *section("System", [Code(exchange.system)] if exchange.system else []),
            Section("Prompt", [Code(exchange.prompt)]),
            *section("Lookups", _lookups(exchange)),
            Section("Reply", reply),
        ]
        blocks.append(
            Section([literal(exchange.turn), f": {exchange.kind} by {exchange.seat}{model}"], parts)
        )
    return blocks


def count_problems(skipped: Sequence[Skipped], checks: Sequence[CheckResult]) -> dict[str, int]:
    """How many files could not be read, and how many checks failed or could not run."""
    return {
        "unread file": len({skip.file for skip in skipped if not skip.harmless}),
        "failed check": sum(check.result == "failed" for check in checks),
        "unrun check": sum(check.result == "could_not_run" for check in checks),
    }

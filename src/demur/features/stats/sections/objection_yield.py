"""Objection yield: of the objections that were sent, the share that changed the outcome.

Whether one did is the outcome's word, or a person's mark. What was parked is counted, never quoted, and is
no part of the yield.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import Any, ClassVar, Self

from demur.features.counter_read.protocol.outcome import CounterRead
from demur.features.stats.closed import ClosedCase
from demur.features.stats.periods import Period, period_for, start_of
from demur.features.stats.report import NOTHING, percent
from demur.features.stats.section import Figures
from demur.model import Frozen
from demur.reports.blocks import Block, Paragraph, Section, Span, Table, Text, literal
from demur.reports.shares import Share, share
from demur.text import counted

COLUMNS = ("cases", "sent", "changed", "parked", "yield", "95% interval")


class Tally(Frozen):
    cases: int
    sent: int
    changed: int
    parked: int
    marked: int
    """Of those sent, how many a person ruled on."""
    share: Share | None
    """The yield. None when nothing was sent."""

    def cells(self) -> list[Text]:
        counts = [f"{each:,}" for each in (self.cases, self.sent, self.changed, self.parked)]
        if self.share is None:
            return [*counts, NOTHING, NOTHING]
        interval = f"{percent(self.share.low)}-{percent(self.share.high)}"
        return [*counts, Span(percent(self.share.value), "strong"), literal(interval)]


class ReaderTally(Tally):
    reader: str
    model: str | None

    @property
    def label(self) -> str:
        return self.reader if self.model in (None, self.reader) else f"{self.reader} ({self.model})"


class PeriodTally(Tally):
    start: date


class ObjectionYield(Figures):
    protocol: ClassVar[str] = "counter-read"

    total: Tally
    by_reader: tuple[ReaderTally, ...]
    """The busiest first. A seat's name may pass to another model, which is then another reader."""
    period: Period
    by_period: tuple[PeriodTally, ...]
    """The oldest first, and only those with a case."""

    @classmethod
    def of(cls, cases: Sequence[ClosedCase]) -> Self:
        period = period_for([each.day for each in cases])
        readers: dict[tuple[str, str | None], list[CounterRead]] = defaultdict(list)
        periods: dict[date, list[CounterRead]] = defaultdict(list)
        for case in cases:
            assert isinstance(case.outcome, CounterRead)
            readers[case.outcome.reader, case.outcome.reader_model].append(case.outcome)
            periods[start_of(period, case.day)].append(case.outcome)
        by_reader = (
            ReaderTally(reader=name, model=model, **_counts(own)) for (name, model), own in readers.items()
        )
        return cls(
            total=Tally(**_counts([each for own in readers.values() for each in own])),
            by_reader=tuple(sorted(by_reader, key=lambda each: (-each.sent, each.label))),
            period=period,
            by_period=tuple(PeriodTally(start=start, **_counts(periods[start])) for start in sorted(periods)),
        )

    def blocks(self) -> list[Block]:
        readers: list[list[Text]] = [[each.label, *each.cells()] for each in self.by_reader]
        if len(readers) > 1:
            readers.append([Span("all", "strong"), *self.total.cells()])
        heading, form = ("month", "%Y-%m") if self.period == "month" else ("week of", "%Y-%m-%d")
        periods: list[list[Text]] = [
            [literal(each.start.strftime(form)), *each.cells()] for each in self.by_period
        ]
        tables = [Table(("reader", *COLUMNS), readers), Table((heading, *COLUMNS), periods)]
        return [Section("Objection yield", [Paragraph(self._headline()), *tables])]

    def _headline(self) -> str:
        total = self.total
        if not total.sent:
            return "No objection was sent, so there is no yield yet."
        marked = f" A person's mark decides {total.marked:,} of those sent." if total.marked else ""
        return f"{total.changed:,} of {counted(total.sent, 'objection')} sent changed the outcome.{marked}"


def _counts(outcomes: Sequence[CounterRead]) -> dict[str, Any]:
    sent = [objection for each in outcomes for objection in each.objections]
    changed = sum(each.changed_outcome for each in sent)
    return {
        "cases": len(outcomes),
        "sent": len(sent),
        "changed": changed,
        "parked": sum(len(each.parked) for each in outcomes),
        "marked": sum(each.mark is not None for each in sent),
        "share": share(changed, len(sent)),
    }

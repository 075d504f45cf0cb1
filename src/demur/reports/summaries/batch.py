"""What became of every row of a batch. No row is left out, and one that was not done is never a pass."""

from collections import Counter
from typing import Literal

from pydantic import Field, computed_field

from demur.evidence.frozen import Frozen
from demur.protocols.outcome import EXIT_CODES, Usage
from demur.reports.blocks import Block, Bullets, Command, Paragraph, Span, Table, Text, Tone, literal, section
from demur.reports.common import spent
from demur.wording import counted

SEVERITIES = ("blocker", "major", "minor")
TONES: dict[str, Tone] = {"pass": "good", "fail": "bad", "contested": "bad", "skipped": "quiet"}
MOST_NAMED = 5


class BatchRow(Frozen):
    id: str
    state: Literal["closed", "waiting", "failed", "skipped"]
    verdict: str | None = None
    case: str | None = None
    findings: dict[str, int] = Field(default_factory=dict)
    reason: str = ""
    reused: bool = False
    usage: Usage = Usage()

    @property
    def result(self) -> str:
        if self.state == "closed":
            return self.verdict or "closed"
        return "error" if self.state == "failed" else self.state


class Batch(Frozen):
    rows: tuple[BatchRow, ...]
    usage: Usage
    """What this run paid for."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> str:
        found = {"incomplete" if each.state == "failed" else each.verdict for each in self.rows}
        return next(
            (each for each in ("waiting", "fail", "contested", "incomplete") if each in found), "pass"
        )

    @computed_field  # type: ignore[prop-decorator]
    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(each.result for each in self.rows).most_common())

    @property
    def exit_code(self) -> int:
        if not self.usage.calls and all(each.state == "failed" for each in self.rows):
            return 2
        return EXIT_CODES.get(self.verdict, 1)

    def blocks(self, flags: str = "") -> list[Block]:
        counts = ", ".join(f"{count:,} {result}" for result, count in self.counts.items())
        verdict = Span(f"{self.verdict.upper()}:", TONES.get(self.verdict, "warn"))
        reused = sum(each.reused for each in self.rows)
        stored = f" {counted(reused, 'row')} came from the store." if reused else ""
        blocks: list[Block] = [
            Paragraph([verdict, f" {counted(len(self.rows), 'row')}: {counts}."]),
            Table(("row", "result", "findings", "case"), [_cells(each) for each in self.rows]),
            *section(Span("Not done in full", "warn"), self._reasons()),
            Paragraph(Span(f"This run: {spent(self.usage)}.{stored}", "quiet")),
        ]
        if any(each.state == "failed" or (each.reason and each.verdict) for each in self.rows):
            blocks.append(Paragraph("Run the same command again to do only what is missing."))
        if self.verdict == "waiting":
            blocks.append(
                Paragraph("To answer in bulk, run it with --requests DIR, reply there, and repeat.")
            )
        notable = sorted((each for each in self.rows if each.case), key=lambda each: not each.findings)
        if notable:
            blocks.append(Command("To read a review:", f"demur show {notable[0].case}{flags}"))
        return blocks

    def _reasons(self) -> list[Block]:
        """Rows that stopped for the same reason are one item."""
        rows: dict[str, list[str]] = {}
        for each in self.rows:
            if each.reason:
                rows.setdefault(each.reason, []).append(each.id)
        items = [f"{_some(ids)}: {reason}" for reason, ids in rows.items()]
        return [Bullets(items)] if items else []


def _some(ids: list[str]) -> str:
    more = f" and {len(ids) - MOST_NAMED:,} more" if len(ids) > MOST_NAMED else ""
    return ", ".join(ids[:MOST_NAMED]) + more


def _cells(row: BatchRow) -> list[Text]:
    findings = ", ".join(f"{row.findings[each]} {each}" for each in SEVERITIES if each in row.findings)
    return [row.id, Span(row.result, TONES.get(row.result, "warn")), findings, literal(row.case or "")]

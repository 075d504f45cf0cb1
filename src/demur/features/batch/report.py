"""What became of every row of a batch. No row is left out, and one that was not done is never a pass."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import Field, computed_field

from demur.cases.outcome import EXIT_CODES, Usage
from demur.cases.report import spent
from demur.model import Frozen
from demur.reports.blocks import Block, Bullets, Command, Paragraph, Span, Table, Text, Tone, literal, section
from demur.text import counted

SEVERITIES = ("blocker", "major", "minor")
TONES: dict[str, Tone] = {
    "pass": "good",
    "fail": "bad",
    "contested": "bad",
    "skipped": "quiet",
    "nothing_to_review": "quiet",
}
MOST_NAMED = 5


class BatchRow(Frozen):
    id: str
    subject: str = ""
    """The first line of the commit's message, for a row of a range."""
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
        found = {"incomplete" if row.state == "failed" else row.verdict for row in self.rows}
        order = ("waiting", "fail", "contested", "incomplete", "pass")
        return next((verdict for verdict in order if verdict in found), "nothing_to_review")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def counts(self) -> dict[str, int]:
        return dict(Counter(row.result for row in self.rows).most_common())

    @property
    def exit_code(self) -> int:
        if not self.usage.calls and all(row.state == "failed" for row in self.rows):
            return 2
        return EXIT_CODES.get(self.verdict, 1)

    def blocks(self, flags: str = "") -> list[Block]:
        counts = ", ".join(f"{count:,} {result}" for result, count in self.counts.items())
        verdict = Span(f"{self.verdict.replace('_', ' ').upper()}:", TONES.get(self.verdict, "warn"))
        reused = sum(row.reused for row in self.rows)
        stored = f" {counted(reused, 'row')} came from the store." if reused else ""
        reasons = by_reason((row.id, row.reason) for row in self.rows)
        blocks: list[Block] = [
            Paragraph([verdict, f" {counted(len(self.rows), 'row')}: {counts}."]),
            _table(self.rows),
            *section(Span("Not done in full", "warn"), [Bullets(reasons)] if reasons else []),
            Paragraph(Span(f"This run: {spent(self.usage)}.{stored}", "quiet")),
        ]
        if any(row.state == "failed" or (row.reason and row.verdict) for row in self.rows):
            blocks.append(Paragraph("Run the same command again to do only what is missing."))
        if self.verdict == "waiting":
            blocks.append(
                Paragraph("To answer in bulk, run it with --requests DIR, reply there, and repeat.")
            )
        notable = sorted((row for row in self.rows if row.case), key=lambda row: not row.findings)
        if notable:
            blocks.append(Command("To read a review:", f"demur show {notable[0].case}{flags}"))
        return blocks


def by_reason(reasons: Iterable[tuple[str, str]]) -> list[str]:
    """From ids and their reasons. Rows with the same reason are one item."""
    rows: dict[str, list[str]] = {}
    for row, reason in reasons:
        if reason:
            rows.setdefault(reason, []).append(row)
    return [f"{_some(ids)}: {reason}" for reason, ids in rows.items()]


def _some(ids: list[str]) -> str:
    more = f" and {len(ids) - MOST_NAMED:,} more" if len(ids) > MOST_NAMED else ""
    return ", ".join(ids[:MOST_NAMED]) + more


def _table(rows: Sequence[BatchRow]) -> Table:
    """Only the last column wraps, so subjects share it with the findings and the table fits 80 columns."""
    has_subjects = any(row.subject for row in rows)
    cells: list[list[Text]] = []
    for row in rows:
        findings = ", ".join(
            f"{row.findings[severity]} {severity}" for severity in SEVERITIES if severity in row.findings
        )
        result, case = Span(row.result, TONES.get(row.result, "warn")), literal(row.case or "")
        said: Text = [Span(f"[{findings}] " if findings else "", "strong"), row.subject]
        cells.append([row.id, result, case, said] if has_subjects else [row.id, result, findings, case])
    return Table(
        ("row", "result", *(("case", "findings and subject") if has_subjects else ("findings", "case"))),
        cells,
    )

"""What `demur answer --requests` did, and what to do next."""

import shlex
from collections.abc import Sequence

from demur.cases.outcome import Outcome
from demur.reports.blocks import Block, Command, Paragraph, Table, Text, literal
from demur.text import counted


def blocks(recorded: int, outcomes: Sequence[Outcome], waiting: int, folder: str, flags: str) -> list[Block]:
    report: list[Block] = [Paragraph(f"Recorded {recorded:,} {'reply' if recorded == 1 else 'replies'}.")]
    if outcomes:
        rows: list[list[Text]] = [[literal(each.case), each.verdict, each.title] for each in outcomes]
        report.append(Table(("case", "verdict", "title"), rows))
    if not waiting:
        return [*report, Paragraph("No request waits.")]
    lead = (
        f"Waiting in {folder}: {counted(waiting, 'request')}. Write the reply that each .md names, then run:"
    )
    return [*report, Command(lead, f"demur answer --requests {shlex.quote(folder)}{flags}")]

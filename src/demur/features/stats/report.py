"""The report of `demur stats`: the number of cases, the sections, and the cases that were left out."""

import shlex
from collections.abc import Mapping, Sequence
from datetime import date

from demur.reports.blocks import Block, Command, Paragraph, Section, Span, Table, Text, literal
from demur.text import counted, listed

NOTHING = Span("-", "quiet")
MOST_NAMED = 10


def stats_blocks(
    sections: Sequence[Block],
    *,
    cases: int,
    protocols: Sequence[str],
    since: date | None,
    left_out: Mapping[str, str],
    flags: str,
) -> list[Block]:
    kind = f"closed {listed(protocols, 'or')} case"
    span = f" since {since}" if since else ""
    opening: Block
    if cases:
        opening = Paragraph(f"From {counted(cases, kind)}{span}.")
    elif since:
        opening = Command(f"No {kind}{span}. For all of them, run:", f"demur stats{flags}")
    else:
        opening = Command(f"No {kind} yet. Run:", f"demur {protocols[0]}{flags}")
    return [opening, *sections, *_left_out(left_out, since, flags)]


def _left_out(cases: Mapping[str, str], since: date | None, flags: str) -> list[Block]:
    if not cases:
        return []
    # Open cases will count in time, and must not crowd out those that never will.
    named = sorted(cases, key=lambda case: cases[case] not in ("damaged", "unreadable"))[:MOST_NAMED]
    rows: list[list[Text]] = [[literal(case), Span(cases[case], "warn")] for case in named]
    blocks: list[Block] = [Table(("case", "why"), rows)]
    if more := len(cases) - len(named):
        again = f"demur stats{f' --since {since}' if since else ''} --format json{flags}"
        blocks.append(Command(f"For the other {more:,}, run:", again))
    if damaged := next((case for case in named if cases[case] == "damaged"), None):
        blocks.append(Command("To see the damage, run:", f"demur verify {shlex.quote(damaged)}{flags}"))
    return [Section(f"Left out: {counted(len(cases), 'case')}", blocks)]

"""Blocks as text for a terminal or a pipe.

A narrow width never loses text: prose and code wrap, and tables and sides stack. A command, a literal or
a long word overruns the width instead of breaking, so that it can be copied. Colour adds no meaning.
"""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import assert_never

from rich.cells import cell_len, chop_cells

from demur.reports.blocks import (
    Block,
    Bullets,
    Code,
    Command,
    Fold,
    Paragraph,
    Section,
    Sides,
    Span,
    Table,
    Text,
    Tone,
    spans,
)
from demur.reports.text import defused, one_line, plain

Row = list[Span]
"""One line of the screen, already made safe."""

NARROWEST = 20
PROSE = 100
"""Longer lines are hard to read, however wide the window."""
SIDE = 48
GAP = 3
_COLORS = {"strong": "1", "quiet": "2", "good": "1;32", "warn": "1;33", "bad": "1;31"}
_WORDS = re.compile(r"\n|[^\S\n]+|\S+")


def draw(blocks: Sequence[Block], width: int, color: bool) -> str:
    rows = _stacked(blocks, max(width, NARROWEST), 0)
    return defused("".join(_painted(row, color) + "\n" for row in rows))


def _painted(row: Row, color: bool) -> str:
    runs: Row = []
    for span in row:
        if runs and runs[-1][1:] == span[1:]:
            runs[-1] = Span(runs[-1].text + span.text, span.tone, span.literal)
        else:
            runs.append(span)
    while runs and not runs[-1].text.strip():
        runs.pop()
    if runs:
        runs[-1] = runs[-1]._replace(text=runs[-1].text.rstrip())
    return "".join(_colored(run) if color else run.text for run in runs)


def _colored(span: Span) -> str:
    code = _COLORS.get(span.tone, "36" if span.literal else None)
    return f"\x1b[{code}m{span.text}\x1b[0m" if code else span.text


def _stacked(blocks: Sequence[Block], width: int, depth: int) -> list[Row]:
    rows: list[Row] = []
    after_gap = False
    for block in blocks:
        wants_gap = isinstance(block, Section | Sides) or (depth < 2 and isinstance(block, Table | Command))
        drawn = _drawn(block, width, depth)
        if rows and drawn and (wants_gap or after_gap):
            rows.append([])
        rows += drawn
        after_gap = wants_gap or (isinstance(block, Fold) and block.opened)
    return rows


def _drawn(block: Block, width: int, depth: int) -> list[Row]:
    match block:
        case Paragraph():
            return _wrapped(block.text, width)
        case Command():
            return [*_wrapped(block.lead, width), [Span("  "), Span(one_line(block.line), literal=True)]]
        case Code():
            return _code(block, width)
        case Bullets():
            return [row for item in block.items for row in _hung("- ", _wrapped(item, width - 2))]
        case Table():
            return _table(block, width)
        case Section():
            title = _wrapped(_toned(block.title, "strong"), width)
            return [*title, *_hung("  ", _stacked(block.blocks, width - 2, depth + 1))]
        case Sides():
            return _sides(block, width, depth)
        case Fold():
            inside = _stacked(block.blocks, width - 2, depth + 1) if block.opened else []
            return [*_wrapped(block.summary, width), *_hung("  ", inside)]
    assert_never(block)


def _toned(text: Text, tone: Tone) -> Text:
    return [span._replace(tone=tone) if span.tone == "plain" else span for span in spans(text)]


def _hung(mark: str, rows: list[Row]) -> list[Row]:
    first, rest = Span(mark), Span(" " * len(mark))
    return [[rest if index else first, *row] for index, row in enumerate(rows)]


def _cells(text: str) -> int:
    if text.isascii():
        return len(text)
    return cell_len(text)


def _length(row: Row) -> int:
    return sum(_cells(span.text) for span in row)


def _chopped(text: str, width: int) -> list[str]:
    width = max(width, 8)
    if _cells(text) <= width:
        return [text]
    if text.isascii():
        # After a space in the second half of the line where there is one, so that names stay whole.
        return re.findall(rf".{{1,{width}}}$|.{{{width // 2},{width - 1}}} |.{{{width}}}", text)
    return chop_cells(text, width)


def _words(text: Text, width: int) -> list[Row]:
    """Runs that must stay on one line. An empty one is a line break."""
    words: list[Row] = []
    joined = False
    for span in spans(text):
        for piece in [one_line(span.text)] if span.literal else _WORDS.findall(plain(span.text)):
            if not span.literal and piece.isspace():
                words += [[]] if piece == "\n" else []
                joined = False
            elif not span.literal and _cells(piece) > max(width, len(piece)):
                # Scripts with wide characters put no spaces between words.
                words += [[Span(part, span.tone)] for part in _chopped(piece, width)]
                joined = False
            elif joined:
                words[-1].append(Span(piece, span.tone, span.literal))
            else:
                words.append([Span(piece, span.tone, span.literal)])
                joined = True
    return words


def _wrapped(text: Text, width: int) -> list[Row]:
    width = min(width, PROSE)
    rows: list[Row] = [[]]
    used = 0
    for word in _words(text, width):
        size = _length(word)
        if not word or (used and used + 1 + size > width):
            rows.append([])
            used = 0
        if used:
            last = rows[-1][-1]
            rows[-1].append(Span(" ", last.tone if last.tone == word[0].tone else "plain"))
            used += 1
        rows[-1] += word
        used += size
    while rows and not rows[-1]:
        rows.pop()
    return rows


def _code(code: Code, width: int) -> list[Row]:
    lines = plain(code.text).expandtabs(4).removesuffix("\n").split("\n")
    first = code.first_line
    digits = 0 if first is None else len(str(first + len(lines) - 1)) + 1
    rows: list[Row] = []
    for index, line in enumerate(lines):
        gutter = "│ " if first is None else f"{first + index} │ "
        for part in _chopped(line.rstrip(), width - digits - 2):
            rows.append([Span(gutter.rjust(digits + 2), "quiet"), Span(part)])
            gutter = "┆ "
    return rows


def _beside(columns: Sequence[list[Row]], widths: Sequence[int]) -> list[Row]:
    rows: list[Row] = []
    for cells in zip_longest(*columns):
        rows.append([])
        for cell, width in zip(cells, widths, strict=False):
            rows[-1] += [*(cell or []), Span(" " * (width + GAP - _length(cell or [])))]
    return rows


def _sides(sides: Sides, width: int, depth: int) -> list[Row]:
    half = min((width - GAP) // 2, PROSE)
    if half >= SIDE:
        columns = [_drawn(side, half, depth) for side in sides]
        if all(_length(row) <= half for column in columns for row in column):
            return _beside(columns, [half, half])
    return _stacked([sides.left, sides.right], width, depth)


def _table(table: Table, width: int) -> list[Row]:
    if not table.rows:
        return []
    lines: list[Sequence[Text]] = [[Span(name, "quiet") for name in table.header], *table.rows]
    widths = [
        max((_length(row) for cell in column for row in _wrapped(cell, PROSE)), default=0)
        for column in zip_longest(*lines, fillvalue="")
    ]
    room = width - sum(widths[:-1]) - GAP * (len(widths) - 1)
    if room >= min(widths[-1], NARROWEST):
        widths[-1] = room
        return [row for line in lines for row in _beside(list(map(_wrapped, line, widths)), widths)]
    rows: list[Row] = []
    for first, *rest in table.rows:
        rows += _wrapped(_toned(first, "strong"), width)
        for name, cell in zip(table.header[1:], rest, strict=False):
            if any(span.text for span in spans(cell)):
                rows += _hung("  ", _wrapped([Span(f"{name}: ", "quiet"), *spans(cell)], width - 2))
    return rows

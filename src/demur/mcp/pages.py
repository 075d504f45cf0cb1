"""A report for an agent's context: unadorned text, in pages of bounded size.

Nothing is shortened or summed up. What does not fit is on a later page, and a finding is cut across pages
only when it is larger than one. Shell commands are left out, since the host names its own next step.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import assert_never

from demur.cases.outcome import Outcome
from demur.cases.protocol import find_protocol
from demur.cases.report import Report, framed
from demur.reports.blocks import (
    Block,
    Bullets,
    Code,
    Command,
    Fold,
    Paragraph,
    Section,
    Sides,
    Table,
    Text,
    View,
    spans,
)
from demur.reports.text import one_line, plain


def pieces(outcome: Outcome, *, everything: bool = False, body: bool = True) -> list[str]:
    """The report in pieces that each belong on one page. Without `body`, only what it must own up to."""
    view = View(everything, for_agent=True)
    report = _report(outcome, view)
    found: list[str] = []
    for block in framed(outcome, report if body else report._replace(body=()), view):
        if isinstance(block, Section) and block.blocks:
            first, *rest = block.blocks
            found += [_drawn(block._replace(blocks=[first]), 1), *(_drawn(item, 2) for item in rest)]
        else:
            found.append(_drawn(block, 1))
    return list(filter(None, found))


def item(outcome: Outcome, name: str) -> str | None:
    """All that was said about the claim or proposal whose heading starts with this id."""
    for section in _sections(_report(outcome, View(everything=True, for_agent=True)).body):
        if _line(section.title).casefold().split()[:1] == [name.strip().casefold()]:
            return _drawn(section, 2)
    return None


def paged(texts: Iterable[str], size: int) -> list[str]:
    """Pages of at most `size` bytes, which follow a model's tokens more closely than characters do."""
    pages, room = [""], size
    for text in texts:
        for part in _fitted(text, size):
            if (length := len(part.encode())) > room:
                pages.append("")
                room = size
            pages[-1] += part
            room -= length
    return pages


def _fitted(text: str, size: int) -> Iterator[str]:
    if len(text.encode()) <= size:
        yield text
        return
    for line in text.splitlines(keepends=True):
        while line:
            part = line[:size].encode()[:size].decode(errors="ignore")
            yield part
            line = line[len(part) :]


def _report(outcome: Outcome, view: View) -> Report:
    return find_protocol(outcome.protocol).report(outcome, view)


def _sections(blocks: Sequence[Block]) -> Iterator[Section]:
    for block in blocks:
        if isinstance(block, Section):
            yield block
        if isinstance(block, Section | Fold):
            yield from _sections(block.blocks)


def _drawn(block: Block, level: int) -> str:
    match block:
        case Paragraph():
            return _line(block.text) + "\n"
        case Command():
            return ""
        case Code():
            return "".join(f"    {line}\n" for line in plain(block.text).rstrip("\n").split("\n"))
        case Bullets():
            return "".join(f"- {_line(item)}\n" for item in block.items)
        case Table():
            return "".join(" | ".join(map(_line, row)) + "\n" for row in (block.header, *block.rows))
        case Section():
            return f"\n{'#' * level} {_line(block.title)}\n{_stacked(block.blocks, level + 1)}"
        case Sides():
            return _stacked([block.left, block.right], level) + "\n"
        case Fold():
            return _stacked([Paragraph(block.summary), *(block.blocks if block.opened else ())], level)
    assert_never(block)


def _stacked(blocks: Sequence[Block], level: int) -> str:
    return "".join(_drawn(block, level) for block in blocks)


def _line(text: Text) -> str:
    """One line, so that nobody's words can pass for a heading."""
    parts = (
        one_line(span.text) if span.literal else plain(span.text).replace("\n", " ") for span in spans(text)
    )
    line = "".join(parts).strip()
    return "\\" + line if line.startswith("#") else line

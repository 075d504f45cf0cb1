"""What a report is made of, whatever its protocol and its format.

Every string here is plain text and may be hostile. Only a format escapes, and it escapes everything.
"""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import Literal, NamedTuple

Tone = Literal["plain", "strong", "quiet", "good", "warn", "bad"]


class Span(NamedTuple):
    text: str
    tone: Tone = "plain"
    literal: bool = False
    """Something to copy, such as `file:line` or an id: it keeps its spaces and is never broken."""


Text = str | Span | list[str | Span]


class Paragraph(NamedTuple):
    text: Text


class Command(NamedTuple):
    """A line for a shell, already quoted, under the words that introduce it."""

    lead: Text
    line: str


class Code(NamedTuple):
    text: str
    first_line: int | None = None
    svg: str | None = None
    """The same as a picture, for a page. It is shown as an image, in which nothing can run."""


class Bullets(NamedTuple):
    items: Sequence[Text]


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[Text]]


class Section(NamedTuple):
    """A heading and what stands under it. Its level is its depth in the tree."""

    title: Text
    blocks: Sequence[Block]


class Sides(NamedTuple):
    """Two positions of equal weight: next to each other where there is room, and never merged."""

    left: Section
    right: Section


class Fold(NamedTuple):
    """The summary is always shown, and so must count what the blocks hold."""

    summary: Text
    blocks: Sequence[Block]
    opened: bool = False


Block = Paragraph | Command | Code | Bullets | Table | Section | Sides | Fold


def literal(text: str, tone: Tone = "plain") -> Span:
    return Span(text, tone, literal=True)


def spans(text: Text) -> list[Span]:
    parts = text if isinstance(text, list) else [text]
    return [Span(part) if isinstance(part, str) else part for part in parts]


def section(title: Text, blocks: Sequence[Block]) -> list[Block]:
    """A section, or nothing when it would be empty."""
    return [Section(title, blocks)] if blocks else []


def hides_something(block: Block) -> bool:
    if isinstance(block, Fold) and not block.opened:
        return True
    if isinstance(block, Sides):
        return hides_something(block.left) or hides_something(block.right)
    return isinstance(block, Section | Fold) and any(map(hides_something, block.blocks))


class View(NamedTuple):
    """How the reader asked to see a case."""

    everything: bool = False
    flags: str = ""
    for_agent: bool = False
    """An agent host is never shown what is for the owner alone, even with `everything`."""

    def command(self, *words: str) -> str:
        return f"{shlex.join(['demur', *words])} {self.flags.strip()}".rstrip()

    def fold(self, summary: Text, blocks: Sequence[Block]) -> Fold:
        return Fold(summary, blocks, self.everything)

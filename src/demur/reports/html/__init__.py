"""A report as one HTML file, which asks the network for nothing and can be read without script."""

from collections.abc import Sequence

from demur.cases.outcome import Outcome, Transcript
from demur.reports.blocks import Block
from demur.reports.html import document, layout, markup, turns
from demur.reports.render import PageData


def draw(blocks: Sequence[Block], width: int, color: bool) -> str:
    """The browser chooses the width and the colours."""
    return document.whole("demur", [document.Part("report", "", markup.drawn(blocks))])


def page(value: Outcome | Transcript, background: PageData | None, everything: bool, flags: str) -> str:
    if isinstance(value, Transcript):
        return document.whole(f"Transcript of case {value.case}", turns.parts(value, opened=everything))
    title = ": ".join(filter(None, [value.verdict.replace("_", " ").upper(), value.title]))
    parts = layout.parts(value, background or PageData(), everything, flags)
    return document.whole(f"{title} (demur {value.protocol})", parts)

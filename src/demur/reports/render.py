"""The one way to a report. A protocol's file and a format's file are each imported when first used."""

import json
import re
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from pydantic_core import PydanticSerializationError, to_json

from demur.cases.protocol import find_protocol
from demur.errors import DemurError
from demur.reports import actions, sarif
from demur.reports.annotations import Annotations, of_outcome
from demur.reports.blocks import Block
from demur.reports.text import INLINE_COMMAND
from demur.subjects.text.subject import Subject

if TYPE_CHECKING:
    from demur.cases.outcome import Outcome, Transcript
    from demur.features.review.protocol.plan import Estimate

FORMATS = ("text", "markdown", "json", "html", "sarif", "github")
FOR_TOOLS = ("sarif", "github")
_DRAWN_BY = {"text": "terminal", "markdown": "markdown", "html": "html"}


class PageData(NamedTuple):
    """What only the HTML page shows beside an outcome."""

    subject: "Subject | None" = None
    transcript: "Transcript | None" = None


def render(
    value: "Outcome | Transcript | Estimate",
    format: str,  # noqa: A002
    *,
    everything: bool = False,
    width: int = 100,
    color: bool = False,
    flags: str = "",
    background: PageData | None = None,
) -> str:
    """The whole report, ending in a newline. `flags` is added to every command that it suggests."""
    if format not in FORMATS:
        raise DemurError(f"there is no format named {format!r}. Use one of: {', '.join(FORMATS)}.")
    if format == "json":
        return render_json(value.model_dump(mode="json"))
    if format in FOR_TOOLS:
        from demur.cases.outcome import Outcome

        if not isinstance(value, Outcome):
            raise DemurError(f"only a case's outcome can be shown as {format}. Use text, markdown or json.")
        return render_remarks(of_outcome(value), format)
    if format == "html":
        from demur.cases.outcome import Outcome, Transcript
        from demur.reports.html import page

        if isinstance(value, Outcome | Transcript):
            return page(value, background, everything, flags)
    return render_blocks(_blocks(value, everything, flags), format, width, color)


def render_remarks(found: "Annotations", format: str) -> str:  # noqa: A002
    return render_json(sarif.log(found)) if format == "sarif" else actions.draw(found)


def render_json(data: object) -> str:
    """Printable ASCII only, so that no encoding, terminal or CI runner can read anything else into it."""
    try:
        # `json` indents many times more slowly.
        text = to_json(data, indent=2).decode()
    except PydanticSerializationError:
        # It alone takes a lone surrogate, as in a file's name that is not UTF-8.
        text = json.dumps(data, indent=2)
    if not text.isascii() or "\x7f" in text:
        text = re.sub(r"[^\n -~]+", lambda found: json.dumps(found[0])[1:-1], text)
    return INLINE_COMMAND.sub(r"\1\\u005b", text) + "\n"


def render_blocks(
    blocks: "Sequence[Block]",
    format: str,  # noqa: A002
    width: int = 100,
    color: bool = False,
) -> str:
    if format not in _DRAWN_BY:
        raise DemurError(f"this cannot be shown as {format!r}. Use one of: {', '.join(_DRAWN_BY)}.")
    drawn: str = import_module(f"demur.reports.{_DRAWN_BY[format]}").draw(blocks, width, color)
    return drawn


def _blocks(value: "Outcome | Transcript | Estimate", everything: bool, flags: str) -> "list[Block]":
    from demur.cases import report
    from demur.cases.outcome import Outcome, Transcript

    view = report.View(everything, flags)
    if isinstance(value, Transcript):
        return report.transcript(value)
    if isinstance(value, Outcome):
        protocol = find_protocol(value.protocol)
        return report.framed(value, protocol.report(value, view), view)
    from demur.features.review.report import estimate

    return estimate(value)

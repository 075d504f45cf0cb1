"""The output formats, and the functions that turn blocks, annotations or plain data into each."""

import json
import re
from collections.abc import Sequence

from pydantic_core import PydanticSerializationError, to_json

from demur.errors import DemurError
from demur.reports import actions, code_quality, markdown, sarif, terminal
from demur.reports.annotations import Annotations
from demur.reports.blocks import Block
from demur.reports.html.markup import Part, drawn, whole
from demur.reports.text import INLINE_COMMAND

FORMATS = {
    "text": ".txt",
    "markdown": ".md",
    "json": ".json",
    "html": ".html",
    "sarif": ".sarif",
    "github": None,
    "codequality": None,
}
"""Each format, with the file suffix that implies it."""
FOR_TOOLS = ("sarif", "github", "codequality")


def render_annotations(found: Annotations, format: str) -> str:  # noqa: A002
    if format == "github":
        return actions.draw(found)
    return render_json(sarif.log(found) if format == "sarif" else code_quality.list_issues(found))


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
    blocks: Sequence[Block],
    format: str,  # noqa: A002
    width: int = 100,
    color: bool = False,
) -> str:
    if format == "text":
        return terminal.draw(blocks, width, color)
    if format == "markdown":
        return markdown.draw(blocks, width, color)
    if format == "html":
        return whole("demur", [Part("report", "", drawn(blocks))])
    raise DemurError(f"this cannot be shown as {format!r}. Use one of: text, markdown, html.")

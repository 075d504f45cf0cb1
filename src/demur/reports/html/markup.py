"""Blocks as HTML. All text goes through `escaped` or `name`. No model's text becomes an id or a link.

The page's policy allows its own style and script, by hash, and nothing else. The file is ASCII, so no
encoding can garble it, and it holds nothing that a CI runner would obey in a log.
"""

import re
from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from html import escape
from importlib.resources import files
from typing import NamedTuple, assert_never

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
    View,
    spans,
)
from demur.reports.text import one_line, plain

_TICKED = re.compile(r"(?<!`)`([^`\n]+)`(?!`)")


class FoldedView(View):
    """A view whose folds start closed. A page holds everything, since its reader may not have demur."""

    def fold(self, summary: Text, blocks: Sequence[Block]) -> Fold:
        return Fold(summary, blocks)


def escaped(text: str) -> str:
    return escape(plain(text))


def name(text: str) -> str:
    return escape(one_line(text))


def inline(text: Text) -> str:
    return "".join(map(_span, spans(text)))


def drawn(blocks: Sequence[Block], level: int = 2) -> str:
    return "\n".join(_block(block, level) for block in blocks)


def heading(html: str, level: int) -> str:
    return f"<h{min(level, 6)}>{html}</h{min(level, 6)}>"


def details(summary: str, inside: str, *, opened: bool = False, kind: str = "fold", file: str = "") -> str:
    """`file` is the path by which the page's filter shows or hides it."""
    attributes = " open" * opened + (file and f' data-file="{name(file)}"')
    return f'<details class="{kind}"{attributes}><summary>{summary}</summary>{inside}</details>'


def _span(span: Span) -> str:
    if span.literal:
        html = f"<code>{name(span.text)}</code>"
    else:
        html = _TICKED.sub(r'<code class="ticked">\1</code>', escaped(span.text))
    return html if span.tone == "plain" else f'<span class="{span.tone}">{html}</span>'


def _block(block: Block, level: int) -> str:
    match block:
        case Paragraph():
            return f"<p>{inline(block.text)}</p>"
        case Command():
            return f'<p>{inline(block.lead)}</p><pre class="command"><code>{name(block.line)}</code></pre>'
        case Code():
            return _code(block)
        case Bullets():
            return f"<ul>{''.join(f'<li>{inline(item)}</li>' for item in block.items)}</ul>"
        case Table():
            return _table(block)
        case Section():
            title = heading(inline(block.title), level)
            return f'<section class="depth-{level}">{title}{drawn(block.blocks, level + 1)}</section>'
        case Sides():
            return f'<div class="sides">{drawn([block.left, block.right], level)}</div>'
        case Fold():
            return details(inline(block.summary), drawn(block.blocks, level), opened=block.opened)
    assert_never(block)


def _code(code: Code) -> str:
    text = escaped(code.text).removesuffix("\n")
    if code.svg:
        picture = b64encode(code.svg.encode()).decode()
        return f'<img class="plot" alt="{text}" src="data:image/svg+xml;base64,{picture}">'
    if code.first_line is None:
        return f"<pre><code>{text}</code></pre>"
    lines = enumerate(text.split("\n"), code.first_line)
    rows = "".join(f'<span data-n="{number}">{line}\n</span>' for number, line in lines)
    return f'<pre class="numbered"><code>{rows}</code></pre>'


def _table(table: Table) -> str:
    if not table.rows:
        return ""
    header = "".join(f'<th scope="col">{escaped(cell)}</th>' for cell in table.header)
    rows = "".join(f"<tr>{''.join(f'<td>{inline(cell)}</td>' for cell in row)}</tr>" for row in table.rows)
    return f'<div class="table"><table><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table></div>'


_RUNNER = re.compile(r":(?=:)|(?<=##)\[|(?<=##vso)\[", re.IGNORECASE)


class Part(NamedTuple):
    id: str
    label: str
    """Its link in the bar at the top, if it has one."""
    html: str


def whole(title: str, parts: Sequence[Part]) -> str:
    style, script = (files(__package__).joinpath(file).read_text("ascii") for file in ("page.css", "page.js"))
    policy = (
        f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )
    shown = [part for part in parts if part.html]
    links = "".join(f'<a href="#{part.id}">{part.label}</a>' for part in shown if part.label)
    main = "\n".join(f'<div class="part" id="{part.id}">{part.html}</div>' for part in shown)
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>{_inert(name(title))}</title>
<link rel="icon" href="data:,">
<style>{style}</style>
</head>
<body>
<header class="bar"><b>demur</b><nav aria-label="Parts of this page">{links}</nav>
<button id="theme" type="button" aria-label="Switch between light and dark" hidden>&#9680;</button></header>
<main>
{_inert(main)}
</main>
<script>{script}</script>
</body>
</html>
"""


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"


def _inert(html: str) -> str:
    return _RUNNER.sub(lambda mark: f"&#{ord(mark[0])};", html).encode("ascii", "xmlcharrefreplace").decode()

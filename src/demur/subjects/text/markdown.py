"""The structure of a Markdown text, as markdown-it-py reads it. Lines count from 0, and end at LF only."""

import re
from typing import NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block
from markdown_it.token import Token

_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


class Heading(NamedTuple):
    title: str
    level: int
    lines: range
    """More than one when the title is underlined."""


class Fence(NamedTuple):
    """A fenced code block."""

    language: str
    """In lower case, or empty."""
    lines: range
    """With the opening and closing lines."""
    code: range
    """Without them."""


class Outline(NamedTuple):
    headings: list[Heading]
    """Without those that follow a quote's or a list item's marker."""
    fences: list[Fence]


def scan_markdown(text: str) -> Outline:
    """Find the headings and the fenced code blocks."""
    lines = text.split("\n")
    tokens = _parse(_BLOCK_PARSER, text)
    outline = Outline([], [])
    for index, token in enumerate(tokens):
        if token.map is None:
            continue
        start, end = token.map
        if token.type == "heading_open" and (token.level == 0 or lines[start].lstrip().startswith("#")):
            outline.headings.append(Heading(tokens[index + 1].content, int(token.tag[1]), range(start, end)))
        elif token.type == "fence":
            language = re.split(r"[^\w-]", token.info.strip().lower())[0]
            length = len(token.content.removesuffix("\n").split("\n")) if token.content else 0
            outline.fences.append(Fence(language, range(start, end), range(start + 1, start + 1 + length)))
    return outline


def without_code(text: str) -> str:
    """The text without fenced code, code spans and comments. Links and escapes stay as they were written."""
    blocks = []
    for token in _parse(_SPAN_PARSER, text):
        if token.type == "inline":
            blocks.append("".join(" " if _is_hidden(span) else span.content for span in token.children or ()))
        elif token.type in ("html_block", "code_block"):
            blocks.append(_COMMENT.sub(" ", token.content))
    return "\n\n".join(blocks)


def _is_hidden(span: Token) -> bool:
    return span.type == "code_inline" or (span.type == "html_inline" and span.content.startswith("<!--"))


def _parse(parser: MarkdownIt, text: str) -> list[Token]:
    # The parser would end a line at a lone CR, and git does not.
    return parser.parse(text.replace("\r", " "))


def _comment_block(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """The parser's rule for HTML, for comments only: people write Markdown inside tags such as `<rules>`."""
    is_comment = state.src.startswith("<!--", state.bMarks[start] + state.tShift[start])
    return is_comment and html_block(state, start, end, silent)


def _build_parser(disabled: list[str]) -> MarkdownIt:
    parser = MarkdownIt("commonmark").disable(["reference", *disabled])
    parser.block.ruler.at("html_block", _comment_block, {"alt": ["paragraph", "blockquote"]})
    return parser


_BLOCK_PARSER = _build_parser(["inline"])
_SPAN_PARSER = _build_parser(["newline", "escape", "emphasis", "link", "image", "autolink", "entity"])

"""Blocks as GitHub-flavoured Markdown, with no HTML.

No text can become markup. A backslash stops Markdown's own, but GitHub and GitLab find mentions, references
and addresses after they have parsed, and pass over only code. So any word that might be one is set as code.
"""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import assert_never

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
    spans,
)
from demur.reports.text import defused, one_line, plain

MOST_PUNCTUATION = 8
_MARKUP = re.compile(r"[\\`*\[\]<>&#~$]|(?<![^\W_])_|_(?![^\W_])")
_OPENER = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=:]))")
_LIVE = re.compile(
    r"@|#\w|!\d|%[\w\"]|gh-\d|//|www\.|\S\.[^\W\d_]{2}|\d\.\d+\.\d+\.\d|:[\w+-]+:|mailto:|[0-9a-f]{7}", re.I
)
_ENCLOSED = re.compile(r"""\((?:[^()]|\([^()]*\))*\)|"[^"]*"|'[^']*'""")
_PIECES = re.compile(r"(?<!`)`([^`]+)`(?!`)|(?:(?<=\w)\([^()`]{1,80}\)|[^\s`])+|.")


def draw(blocks: Sequence[Block], width: int, color: bool) -> str:
    """Whatever shows the Markdown chooses its width and colours."""
    return defused(_stacked(blocks, 2) + "\n") if blocks else ""


def _stacked(blocks: Sequence[Block], level: int) -> str:
    return "\n\n".join(filter(None, (_drawn(block, level) for block in blocks)))


def _drawn(block: Block, level: int) -> str:
    match block:
        case Paragraph():
            return _inline(block.text)
        case Command():
            return f"{_inline(block.lead)}\n\n{_fenced(one_line(block.line), 'sh')}"
        case Code():
            return _code(block)
        case Bullets():
            return "\n".join(f"- {_inline(item)}" for item in block.items)
        case Table():
            return _table(block)
        case Section():
            title = _inline([span._replace(tone="plain") for span in spans(block.title)])
            return f"{'#' * min(level, 6)} {title}\n\n{_stacked(block.blocks, level + 1)}".rstrip()
        case Sides():
            return _stacked([block.left, block.right], level)
        case Fold():
            return _stacked([Paragraph(block.summary), *(block.blocks if block.opened else ())], level)
    assert_never(block)


def _inline(text: Text) -> str:
    """Always one line, so that nothing in it can open a block."""
    written = ""
    for bold, run in groupby(spans(text), lambda span: span.tone not in ("plain", "quiet")):
        # Neighbours are escaped together: apart, two harmless halves could join into one address.
        pieces = [piece for span in _joined(list(run)) for piece in _pieces(span)]
        part = "".join(
            (_backticked if code else _escaped)("".join(words for words, _ in same))
            for code, same in groupby((piece for piece in pieces if piece[0]), lambda piece: piece[1])
        )
        core = part.strip()
        written += part.replace(core, f"**{core}**", 1) if bold and core else part
    return _OPENER.sub(r"\1\\", written.strip())


def _joined(run: list[Span]) -> list[Span]:
    return [
        Span("".join(span.text for span in same), literal=is_literal)
        for is_literal, same in groupby(run, lambda span: span.literal)
    ]


def _pieces(span: Span) -> list[tuple[str, bool]]:
    """Each stretch of the text, and whether it is to be set as code."""
    if span.literal:
        return [(one_line(span.text), True)]
    pieces = []
    for match in _PIECES.finditer(re.sub(r"\s+", " ", plain(span.text))):
        if match[1]:
            pieces.append((match[1], True))
        elif _LIVE.search(word := match[0]):
            core = _without_punctuation(word)
            before, _, after = word.partition(core) if core else ("", "", word)
            pieces += [(before, False), (core, True), (after, False)]
        else:
            pieces.append((word, False))
    return pieces


def _without_punctuation(word: str) -> str:
    """The word without the sentence's punctuation around it. Brackets and quotes that it opens stay in it."""
    for _ in range(min(len(word) - 1, MOST_PUNCTUATION)):
        first, last = word[0], word[-1]
        if last in ".,;:!?" or (last != "(" and _is_unpaired(last, word)):
            word = word[:-1]
        elif _is_unpaired(first, word) or _ENCLOSED.fullmatch(word):
            word = word[1:]
        else:
            break
    return word


def _is_unpaired(mark: str, word: str) -> bool:
    if mark in "\"'":
        return word.count(mark) % 2 == 1
    return mark in "()" and word.count(mark) > word.count(")" if mark == "(" else "(")


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def _ticks(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])


def _backticked(text: str) -> str:
    ticks = _ticks(text, 1)
    pad = " " if "`" in text or text != text.strip() else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def _fenced(text: str, language: str) -> str:
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}"


def _code(code: Code) -> str:
    lines = plain(code.text).removesuffix("\n").split("\n")
    if code.first_line is not None:
        digits = len(str(code.first_line + len(lines) - 1))
        lines = [f"{number:>{digits}} │ {line}" for number, line in enumerate(lines, code.first_line)]
    return _fenced("\n".join(line.rstrip() for line in lines), "text")


def _table(table: Table) -> str:
    if not table.rows:
        return ""
    header, *rows = ([_cell(cell) for cell in row] for row in (table.header, *table.rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def _cell(text: Text) -> str:
    # A bar ends a cell even inside code, and the table takes one backslash from before each.
    return _inline(text).replace("|", "\\|")

"""Where the lines that an earlier claim quoted stand now.

Line numbers and whitespace may change. Where a text has copies, its surroundings tell them apart, so that a
finding never passes from one copy to another.
"""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from demur.subjects.text.quotes import Haystack, between_elisions, squash, unwrapped

Span = tuple[int, int]
"""The first and the last line."""
_NEAR = 5
_FURTHEST_HEADING = 300
_LONGEST_CODE = 200
_CODE = re.compile(r"\s*\w[^#\"']*(?:=|\w\()[^#\"']*")


class _Surroundings(NamedTuple):
    headings: list[str]
    """The lines that it stands under, by indentation or as Markdown headings."""
    before: list[str]
    after: list[str]

    def likeness(self, other: "_Surroundings") -> tuple[int, int, int]:
        sides = (self.before, other.before), (self.after, other.after)
        return (
            len(set(self.headings) & set(other.headings)),
            sum(one[:n] == two[:n] for one, two in sides for n in range(1, min(len(one), len(two)) + 1)),
            sum(len(set(one) & set(two)) for one, two in sides),
        )


class Lines:
    """One file's lines by number: all of them, or those that a diff shows."""

    def __init__(self, lines: Mapping[int, str]) -> None:
        self.numbered = lines
        self._numbers = [number for number in sorted(lines) if lines[number].strip()]
        self._index = {number: at for at, number in enumerate(self._numbers)}
        self.squashed = [squash(lines[number]) for number in self._numbers]

    @cached_property
    def _haystack(self) -> Haystack:
        return Haystack(self.squashed)

    def text(self, span: Span) -> str:
        return "\n".join(self.numbered.get(number, "") for number in range(span[0], span[1] + 1))

    def code_near(self, line: int) -> str:
        """Without comments and prose, which may describe the very fault."""
        near = self.text((line - _NEAR, line + _NEAR)).split("\n")
        return "\n".join(each for each in near if len(each) < _LONGEST_CODE and _CODE.fullmatch(each))

    def copies(self, text: str) -> list[Span]:
        quote = unwrapped(text)
        for pieces in ([quote], between_elisions(quote)):
            needles = [squashed for each in pieces if (squashed := squash(each))]
            if spans := needles and self._haystack.spans(needles):
                at, numbers = self._haystack.line_at, self._numbers
                return list(dict.fromkeys((numbers[at(start)], numbers[at(end - 1)]) for start, end in spans))
        return []

    def around(self, span: Span) -> _Surroundings:
        first, last = self._index[span[0]], self._index[span[1]]
        headings, depth = [], _depth(self.numbered[span[0]])
        for at in range(first - 1, max(first - _FURTHEST_HEADING, 0) - 1, -1):
            if (outer := _depth(self.numbered[self._numbers[at]])) < depth:
                headings.append(self.squashed[at])
                depth = outer
        before = self.squashed[max(first - _NEAR, 0) : first][::-1]
        return _Surroundings(headings, before, self.squashed[last + 1 : last + 1 + _NEAR])


def trace(old: Lines, span: Span, text: str, new: Lines) -> Span | None:
    """The copy of `text` in `new` that is the one which `old` has at `span`."""
    olds, news = old.copies(text), new.copies(text)
    mine = next((each for each in olds if span[0] <= each[0] and each[1] <= span[1]), None)
    if mine is None or not news:
        return None
    was = old.around(mine)
    found = _likest(was, olds.index(mine), new, news)
    now = new.around(found)
    if _likest(now, news.index(found), old, olds) != mine:
        return None
    # Its function or section is still there, and this copy is in another.
    left = set(was.headings) - set(now.headings)
    stayed = left and left <= set(new.squashed) and set(now.headings) - set(was.headings)
    neighbours = (was.before[:1], was.after[:1]) == (now.before[:1], now.after[:1])
    return None if stayed and not neighbours else found


def _likest(wanted: _Surroundings, order: int, lines: Lines, copies: list[Span]) -> Span:
    ranks = ((wanted.likeness(lines.around(each)), -abs(at - order), each) for at, each in enumerate(copies))
    return max(ranks)[2]


def _depth(line: str) -> int:
    return -1 if re.match(r"#{2,6} ", line) else len(line) - len(line.lstrip())

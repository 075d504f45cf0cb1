"""The lines of the subject that claims are about. Later rounds are sent these, and not the whole subject."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from demur.features.review.protocol.claims import OpenClaim
from demur.features.review.protocol.queries import LineRange
from demur.subjects.text.diff import Hunk, Line, parse_diff
from demur.subjects.text.names import is_compound, names_in
from demur.subjects.text.queries import Place
from demur.subjects.text.subject import Subject

AROUND = (12, 6, 2)
"""Lines shown on each side of a quote: the first of these that fits the seat, or else the last."""
_AROUND_MENTION = 2
_MOST_MENTIONS = 3
_SMALL_DIFF = 2000
_SMALL_DOCUMENTS = 12_000
"""Characters. A smaller subject is shown whole. Any part of a document may answer a claim about another."""
_LONGEST_LINE = 1000


class _Row(NamedTuple):
    file: str
    hunk: int
    line: Line


class Excerpts:
    """One subject's lines, from which those around any claims can be picked."""

    def __init__(self, subject: Subject) -> None:
        self._rows: list[_Row] = []
        self._is_diff = subject.kind == "diff"
        for change in parse_diff(subject.diff):
            for number, hunk in enumerate(change.hunks):
                self._rows += [_Row(change.path, number, line) for line in hunk.lines]
        for document in subject.documents:
            texts = enumerate(document.text.removesuffix("\n").split("\n"), 1)
            self._rows += [_Row(document.path, 0, Line(" ", text, number, number)) for number, text in texts]
        self._by_file: dict[str, list[int]] = defaultdict(list)
        for index, row in enumerate(self._rows):
            self._by_file[row.file].append(index)
        size = sum(len(row.line.text) + 2 for row in self._rows)
        self._is_small = size <= (_SMALL_DIFF if self._is_diff else _SMALL_DOCUMENTS)

    def text(self, claims: Sequence[OpenClaim], around: int, to_match: Collection[OpenClaim] = ()) -> str:
        """The lines for these claims, as a diff or as parts of documents. Those `to_match` get only a few."""
        picked = {index for claim in claims for index in self._pick(claim, around)}
        for claim in to_match:
            for index in self._quoted(claim.place):
                picked.update(self._near(index, min(around, _AROUND_MENTION)))
        return "".join(self._render(rows) for rows in self._runs(picked))

    def ranges(self, claim: OpenClaim) -> tuple[LineRange, ...]:
        """The lines of the new files that are shown for one claim."""
        ranges = []
        for rows in self._runs(self._pick(claim, AROUND[0])):
            if numbers := [row.line.new for row in rows if row.line.marker != "-"]:
                ranges.append(LineRange(file=rows[0].file, first=numbers[0], last=numbers[-1]))
        return tuple(ranges)

    def _pick(self, claim: OpenClaim, around: int) -> set[int]:
        if self._is_small and around == AROUND[0]:
            return set(range(len(self._rows)))
        picked: set[int] = set()
        for position in claim.positions:
            reach = around if position.stance == "claim" else min(around, AROUND[1])
            for index in self._quoted(position.place):
                picked.update(self._near(index, reach))
        for index in self._mentions(claim, picked):
            picked.update(self._near(index, _AROUND_MENTION))
        return picked

    def _quoted(self, place: Place | None) -> Iterator[int]:
        if place is None or place.line is None:
            return
        for index in self._by_file.get(place.file, ()):
            line = self._rows[index].line
            number, absent = (line.old, "+") if place.side == "old" else (line.new, "-")
            if line.marker != absent and place.line <= number <= (place.end_line or place.line):
                yield index

    def _near(self, index: int, reach: int) -> list[int]:
        nearby = range(max(index - reach, 0), min(index + reach + 1, len(self._rows)))
        return [other for other in nearby if self._rows[other][:2] == self._rows[index][:2]]

    def _mentions(self, claim: OpenClaim, picked: set[int]) -> list[int]:
        """Other changed lines that have a name from which the claim argues, the rarest name's first."""
        names = dict.fromkeys(filter(is_compound, names_in(f"{claim.reply.title}\n{claim.reply.reason}")))
        by_name = [[index for index in self._changed_with(name) if index not in picked] for name in names]
        return [index for indexes in sorted(by_name, key=len) for index in indexes][:_MOST_MENTIONS]

    def _changed_with(self, name: str) -> Iterator[int]:
        word = re.compile(rf"\b{re.escape(name)}\b")
        for index, (_, _, line) in enumerate(self._rows):
            if name in line.text and line.marker != " " and word.search(line.text):
                yield index

    def _runs(self, picked: set[int]) -> Iterator[list[_Row]]:
        """The picked rows, grouped where they follow one another in one hunk."""

        def run_of(pair: tuple[int, int]) -> tuple[int, str, int]:
            count, index = pair
            return index - count, *self._rows[index][:2]

        for _, pairs in groupby(enumerate(sorted(picked)), run_of):
            yield [self._rows[index] for _, index in pairs]

    def _render(self, rows: Sequence[_Row]) -> str:
        lines = tuple(_shortened(row.line) for row in rows)
        name = " ".join(rows[0].file.splitlines())
        if self._is_diff:
            return f"=== {name}\n{Hunk(lines).text}"
        return f"=== {name} (lines {lines[0].new}-{lines[-1].new})\n" + "".join(
            f"{line.text}\n" for line in lines
        )


def _shortened(line: Line) -> Line:
    if len(line.text) <= _LONGEST_LINE:
        return line
    return line._replace(text=f"{line.text[:_LONGEST_LINE]} [cut]")

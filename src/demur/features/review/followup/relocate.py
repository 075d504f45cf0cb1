"""Where the lines that an earlier finding quoted stand now.

Line numbers and whitespace may change. Where a text has copies, its surroundings tell them apart, so that a
finding never passes from one copy to another.
"""

import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from demur.features.review.protocol.outcome import Claim
from demur.subjects.repo.lookup import FrozenTree
from demur.subjects.repo.snapshots import SnapshotStore
from demur.subjects.text.diff import FileChange, Hunk, parse_diff
from demur.subjects.text.intake import paths_of
from demur.subjects.text.queries import Place, Quote
from demur.subjects.text.quotes import Haystack, Locator, between_elisions, squash, unwrapped
from demur.subjects.text.subject import Subject
from demur.system.environment import secret_values
from demur.system.git import GitError

Span = tuple[int, int]
"""The first and the last line."""
Edit = tuple[str, str, str]
"""The file, marker and text of a line that a change adds or removes."""
_NEAR = 5
_FURTHEST_HEADING = 300
_CONTAINER = re.compile(r"\s*(\w+ )*(class|struct|impl|interface|trait|namespace|module|object)\b")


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


class FileLines:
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

    def nearest(self, text: str, line: int | None) -> int | None:
        """The first line of the copy of this text that is nearest to `line`."""
        return min(
            (first for first, _ in self.copies(text)),
            key=lambda first: abs(first - (line or 0)),
            default=None,
        )

    def function_at(self, line: int) -> list[str]:
        """The outermost indented block around a line, other than a class or a module. Empty if none."""
        numbers = self._numbers
        start = bisect_right(numbers, line) - 1
        if start < 0:
            return []
        depth, head = _depth(self.numbered[numbers[start]]), None
        for index in range(start - 1, -1, -1):
            text = self.numbered[numbers[index]]
            if _depth(text) < depth and not text.lstrip().startswith((")", "{", "}")):
                depth = _depth(text)
                if _CONTAINER.match(text):
                    break
                head = index
        if head is None:
            return []
        inner = _depth(self.numbered[numbers[head]])
        end = next(
            (i for i in range(start + 1, len(numbers)) if _depth(self.numbered[numbers[i]]) <= inner), None
        )
        return [self.numbered[number].strip() for number in numbers[head:end]]

    def copies(self, text: str) -> list[Span]:
        quote = unwrapped(text)
        for pieces in ([quote], between_elisions(quote)):
            needles = [squashed for piece in pieces if (squashed := squash(piece))]
            if spans := needles and self._haystack.spans(needles):
                at, numbers = self._haystack.line_at, self._numbers
                return list(dict.fromkeys((numbers[at(start)], numbers[at(end - 1)]) for start, end in spans))
        return []

    def beside(self, span: Span) -> tuple[str, str]:
        """The nearest line of text before the span, and the nearest after it. Empty where there is none."""
        before, after = bisect_right(self._numbers, span[0] - 1), bisect_right(self._numbers, span[1])
        return "".join(self.squashed[:before][-1:]), "".join(self.squashed[after : after + 1])

    def around(self, span: Span) -> _Surroundings:
        first, last = self._index[span[0]], self._index[span[1]]
        headings, depth = [], _depth(self.numbered[span[0]])
        for at in range(first - 1, max(first - _FURTHEST_HEADING, 0) - 1, -1):
            if (outer := _depth(self.numbered[self._numbers[at]])) < depth:
                headings.append(self.squashed[at])
                depth = outer
        before = self.squashed[max(first - _NEAR, 0) : first][::-1]
        return _Surroundings(headings, before, self.squashed[last + 1 : last + 1 + _NEAR])


def trace(old: FileLines, span: Span, text: str, new: FileLines) -> Span | None:
    """The copy of `text` in `new` that is the one which `old` has at `span`."""
    olds, news = old.copies(text), new.copies(text)
    mine = next((old for old in olds if span[0] <= old[0] and old[1] <= span[1]), None)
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


def _likest(wanted: _Surroundings, order: int, lines: FileLines, copies: list[Span]) -> Span:
    ranks = ((wanted.likeness(lines.around(each)), -abs(at - order), each) for at, each in enumerate(copies))
    return max(ranks)[2]


def _depth(line: str) -> int:
    return -1 if re.match(r"#{2,6} ", line) else len(line) - len(line.lstrip())


def edits_in(file: str, hunk: Hunk, names: Set[str] | None = None) -> set[Edit]:
    """The hunk's edits. With `names`, only those that have one of them."""
    return {
        (file, line.marker, squash(line.text))
        for line in hunk.lines
        if line.marker in "+-"
        and line.text.strip()
        and (names is None or not names.isdisjoint(re.findall(r"\w+", line.text)))
    }


class Files:
    """One subject's files: whole where they were frozen, and else as far as its diff shows them."""

    def __init__(self, snapshots: Path, key_names: Sequence[str], subject: Subject) -> None:
        self.subject, self.snapshots, self._key_names = subject, snapshots, key_names
        self.secrets = secret_values(key_names)
        self.documents = {document.path: document.text for document in subject.documents}
        self._lines: dict[str, FileLines | None] = {}

    @cached_property
    def changes(self) -> dict[str, FileChange]:
        return {change.path: change for change in parse_diff(self.subject.diff)}

    @cached_property
    def tree(self) -> FrozenTree | None:
        snapshot = self.subject.snapshot
        return FrozenTree(self.snapshots, snapshot, self._key_names) if snapshot else None

    @cached_property
    def _committed(self) -> Mapping[str, str]:
        snapshot = self.subject.snapshot
        with suppress(GitError):
            if snapshot and snapshot.commit:
                return SnapshotStore.holding(self.snapshots, snapshot).files(snapshot.commit)
        return {}

    @cached_property
    def edits(self) -> set[Edit]:
        hunks = ((path, hunk) for path, change in self.changes.items() for hunk in change.hunks)
        return {edit for path, hunk in hunks for edit in edits_in(path, hunk)}

    def is_committed(self, file: str) -> bool:
        """Whether the file had no uncommitted edit."""
        return bool(self.tree) and self._committed.get(file) == (self.tree and self.tree.files.get(file))

    def is_in_subject(self, file: str) -> bool:
        return file in self.changes or file in self.documents

    def is_tracked(self, file: str) -> bool:
        """Whether it is under review or committed. The user never chose to send any other file."""
        return self.is_in_subject(file) or file in self._committed

    def whole(self, file: str) -> FileLines | None:
        if file not in self._lines:
            text = self.documents.get(file, self.tree.read(file) if self.tree else None)
            self._lines[file] = None if text is None else FileLines(dict(enumerate(text.split("\n"), 1)))
        return self._lines[file]

    def shown(self, file: str, markers: str) -> FileLines:
        hunks = self.changes[file].hunks if file in self.changes else ()
        lines = (line for hunk in hunks for line in hunk.lines if line.marker in markers)
        return FileLines({line.old if "-" in markers else line.new: line.text for line in lines})

    def side(self, file: str, side: str) -> FileLines:
        return self.shown(file, " -") if side == "old" else self.whole(file) or self.shown(file, " +")

    def lacks(self, file: str) -> bool:
        """Whether the file is known not to exist. One that was left out of the snapshot may."""
        if file in self.documents or any(skip.file == file for skip in self.subject.skipped):
            return False
        if self.subject.excludes(file):
            return False
        if file in self.changes:
            return self.changes[file].status == "deleted"
        return bool(self.tree and self.tree.files and file not in self.tree.files)


def relocate(claim: Claim, old: Files | None, new: Files) -> Place | None:
    """Where the lines that the claim quoted in `old` stand in `new`, or None if they are not there."""
    was = claim.place
    if was is None:
        return None
    if was.line is None or was.end_line is None:
        place = Locator(new.subject).locate(Quote(text=claim.quote, file=was.file))
        return place if place == was else None
    span = (was.line, was.end_line)
    before = old.side(was.file, was.side) if old else None
    if before is None or squash(was.excerpt) not in squash(before.text(span)):
        # That version of the file is not at hand, so only the quoted lines are known.
        before = FileLines(dict(enumerate(was.excerpt.split("\n"), was.line)))
    renamed = list(filter(old.lacks, paths_of(new.subject))) if old and new.lacks(was.file) else []
    for file in (was.file, *renamed):
        after = new.side(file, was.side)
        if found := trace(before, span, before.text(span), after) or trace(before, span, claim.quote, after):
            return _place(file, found, was, new)
    return None


def is_changed_alike(claim: Claim, old: Files, new: Files) -> bool:
    """Whether `new` also adds or removes the lines that the claim quoted in `old`, beside the same line."""
    was, place = claim.place, relocate(claim, old, new)
    if not (was and was.line and place and place.line and place.end_line):
        return False
    changed = new.shown(place.file, "-" if place.side == "old" else "+").numbered
    if changed.keys().isdisjoint(range(place.line, place.end_line + 1)):
        return False
    before = old.side(was.file, was.side).beside((was.line, was.end_line or was.line))
    after = new.side(place.file, place.side).beside((place.line, place.end_line))
    return before == after or any(one and one == other for one, other in zip(before, after, strict=True))


def _place(file: str, span: Span, was: Place, new: Files) -> Place:
    shown = new.shown(file, " -" if was.side == "old" else " +").numbered
    within = "subject" if file in new.documents or span[0] in shown or span[1] in shown else "repository"
    return was.model_copy(update={"file": file, "line": span[0], "end_line": span[1], "within": within})

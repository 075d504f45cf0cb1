"""Where a quote stands, decided by code.

Whitespace, diff markers, elisions and a wrapping fence are forgiven; a changed token never is. A seat's
file and line only choose among the true occurrences.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain, groupby, islice
from typing import Literal, NamedTuple

from demur.subjects.text.diff import NO_NEWLINE, FileChange, Line, parse_diff
from demur.subjects.text.echoes import adds_evidence
from demur.subjects.text.headers import unquote
from demur.subjects.text.matching import JOINER, Haystack, Sieve, between_elisions, squash, unwrapped
from demur.subjects.text.queries import Place, Quote
from demur.subjects.text.subject import Subject

__all__ = ["Locator", "adds_evidence", "locate_in_file"]

_HEADER = "@"
_NOTE = "\\"
_REMOVED = "\x01"
"""Stands for a diff's `-` marker, so that it can never be taken for a minus sign."""
_LONGEST_LINE = 400
_MOST_LINES = 40


class _View(NamedTuple):
    """One way to read a diff from top to bottom."""

    markers: str
    marks_removed: bool = False


_NEW, _OLD, _BOTH = _View("@ +"), _View("@ -"), _View("@ +-\\")
_OLD_MARKED, _BOTH_MARKED = _View("@ -", True), _View("@ +-", True)


class _Reading(NamedTuple):
    """One thing that a quote may mean."""

    needles: list[str]
    views: tuple[_View, ...]
    starts_line: bool = False
    rare_word: str = ""
    """A file that lacks this need not be indexed or searched."""

    @property
    def longest(self) -> str:
        return max(self.needles, key=len)

    def of(self, needles: list[str]) -> "_Reading":
        words = re.findall(r"[A-Za-z0-9_]+", " ".join(needles))
        return self._replace(needles=needles, rare_word=max(words, key=len, default=""))


class _Hit:
    def __init__(self, path: str, lines: Sequence[Line], column: int) -> None:
        self.path, self.lines = path, lines
        self.column = column
        """How many characters other than spaces come before the quote on its first line."""
        markers = {line.marker for line in self.lines}
        self.changed = bool(markers & {"+", "-"})
        self.old = "-" in markers and "+" not in markers
        self.shown = [line for line in self.lines if line.marker in (" -" if self.old else " +")]
        ends = self.shown[:1] + self.shown[-1:]
        self.numbers = [line.old if self.old else line.new for line in ends]

    def rank(self, hint: int | None) -> tuple[int, ...]:
        if not self.numbers:
            return (1,)
        first, last = self.numbers
        distance = 0 if hint is None else max(first - hint, hint - last, 0)
        return 0, distance, not self.changed, self.old, last - first

    def place(self, within: Literal["subject", "repository"]) -> Place:
        shown = self.shown or self.lines
        texts = [_cut(line.text, self.column if line is self.lines[0] else 0) for line in shown]
        if len(texts) > _MOST_LINES:
            texts[_MOST_LINES // 2 : -_MOST_LINES // 2] = ["…"]
        return Place(
            file=self.path,
            line=self.numbers[0] if self.numbers else None,
            end_line=self.numbers[1] if self.numbers else None,
            side="old" if self.old else "new",
            within=within,
            excerpt="\n".join(texts),
        )


class _File:
    def __init__(self, path: str, lines: list[Line], *, is_diff: bool) -> None:
        self.path, self.lines, self.is_diff = path, lines, is_diff
        self._text = "\n".join(line.text for line in lines).replace(JOINER, "")
        self._views: dict[_View, tuple[list[Line], Haystack]] = {}

    @cached_property
    def _squashed(self) -> list[str]:
        return [squash(line.text) for line in self.lines]

    def _view(self, view: _View) -> tuple[list[Line], Haystack]:
        if view not in self._views:
            pairs = zip(self.lines, self._squashed, strict=True)
            rows = [(line, text) for line, text in pairs if line.marker in view.markers]
            marked = "-" if view.marks_removed else None
            texts = [_REMOVED + text if text and line.marker == marked else text for line, text in rows]
            self._views[view] = [line for line, _ in rows], Haystack(texts)
        return self._views[view]

    def hits(self, reading: _Reading) -> Iterator[_Hit]:
        if reading.rare_word not in self._text:
            return
        for view in reading.views:
            if view != _NEW and not self.is_diff:
                continue
            lines, haystack = self._view(view)
            seen = None
            for start, end in haystack.spans(reading.needles):
                first, last = haystack.line_at(start), haystack.line_at(end - 1)
                line_start = haystack.starts[first]
                if (first, last) != seen and (start == line_start or not reading.starts_line):
                    seen = first, last
                    column = start - line_start - haystack.text.count(" ", line_start, start)
                    yield _Hit(self.path, lines[first : last + 1], column)


class Locator:
    """Finds quotes in one subject. A file is indexed when it is first searched."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._sieves: dict[str, Sieve] = {}

    @cached_property
    def _files(self) -> list[_File]:
        changes = parse_diff(self._subject.diff)
        documents = self._subject.documents
        return [*map(_changed_file, changes), *(_whole_file(each.path, each.text) for each in documents)]

    @cached_property
    def _by_name(self) -> dict[str, list[_File]]:
        named: dict[str, list[_File]] = {}
        for file in self._files:
            named.setdefault(_name(file.path), []).append(file)
        return named

    @cached_property
    def _generated(self) -> list[_File]:
        return [_changed_file(change) for change in parse_diff(self._subject.generated)]

    def locate(self, quote: Quote, prefer: Collection[str] = ()) -> Place | None:
        """The quote's place, or None. Files in `prefer` come next after the one that the quote names."""
        favoured, rounds = set(prefer), _readings(quote.text)
        hint = unquote((quote.file or "").strip().strip("`")).replace("\\", "/")
        hint = re.sub(r":\d+(?:[-:]\d+)?$", "", hint).removeprefix("./")

        def rank(file: _File) -> tuple[int, bool]:
            return _unlikeness(hint, file.path), file.path not in favoured

        def tiers() -> Iterator[list[_File]]:
            # Most quotes are in the file that they name, and then the others need not even be ranked.
            name = _name(hint)
            named = self._by_name.get(name, [])
            for files in (named, (file for file in self._likely(rounds) if _name(file.path) != name)):
                yield from (list(tier) for _, tier in groupby(sorted(files, key=rank), key=rank))

        generated = ([file] for file in sorted(self._generated, key=rank))
        hit = _best(chain(tiers(), generated), rounds, quote.line)
        return hit.place("subject") if hit else None

    def _likely(self, rounds: list[list[_Reading]]) -> Iterator[_File]:
        """In order, the files that could hold the quote, so that an absent one has none indexed."""
        numbers: set[int] = set()
        for markers, needle in {(v.markers, each.longest) for each in chain(*rounds) for v in each.views}:
            if markers not in self._sieves:
                texts = ("".join([x.text for x in f.lines if x.marker in markers]) for f in self._files)
                self._sieves[markers] = Sieve(texts, ignored=_REMOVED)
            numbers.update(self._sieves[markers].holders(needle))
        yield from (self._files[number] for number in sorted(numbers))


def locate_in_file(path: str, text: str, quote: Quote) -> Place | None:
    """The quote's place in one file of the repository."""
    rounds, sieve = _readings(quote.text), Sieve([text], ignored=_REMOVED)
    if not any(list(sieve.holders(reading.longest)) for reading in chain(*rounds)):
        return None
    hit = _best([[_whole_file(path, text)]], rounds, quote.line)
    return hit.place("repository") if hit else None


def _whole_file(path: str, text: str) -> _File:
    lines = [Line(" ", line, number, number) for number, line in enumerate(text.split("\n"), 1)]
    return _File(path, lines, is_diff=False)


def _changed_file(change: FileChange) -> _File:
    """A hunk's header stands between it and the one before, so no match runs on across the gap."""
    lines = [Line(_HEADER, text, 0, 0) for text in change.header.rstrip("\n").split("\n")]
    for hunk in change.hunks:
        lines.append(Line(_HEADER, hunk.header, 0, 0))
        for line in hunk.lines:
            lines += [line, Line(_NOTE, NO_NEWLINE, 0, 0)] if line.no_newline else [line]
    return _File(change.path, lines, is_diff=True)


def _name(path: str) -> str:
    return path.rpartition("/")[2].lower()


def _unlikeness(hint: str, path: str) -> int:
    if _name(path) != _name(hint):
        return 4
    tests = (
        path == hint,
        path == re.sub(r"^[ab]/", "", hint),
        path.endswith(f"/{hint}") or hint.endswith(f"/{path}"),
        True,
    )
    return tests.index(True)


def _best(tiers: Iterable[list[_File]], rounds: list[list[_Reading]], line: int | None) -> _Hit | None:
    """In each tier of files, the quote as written comes before the quote with its dots as gaps."""
    for files in tiers:
        for readings in rounds:
            hits = (hit for file in files for reading in readings for hit in file.hits(reading))
            if best := min(hits, key=lambda hit: hit.rank(line), default=None):
                return best
    return None


@lru_cache(maxsize=1)
def _readings(quote: str) -> list[list[_Reading]]:
    """Remembered, since one quote is tried on many files of the repository in turn."""
    inner = unwrapped(quote)
    if not between_elisions(re.sub(r"(?m)^[-+](?![-+])", "", inner)):
        return []
    exact, elided = [], []
    for text in dict.fromkeys((quote, inner)):
        for reading in (_Reading([text], (_NEW, _OLD, _BOTH)), *_as_diff_lines(text)):
            exact.append(reading.of([squash(reading.needles[0])]))
            pieces = [squash(piece) for piece in between_elisions(reading.needles[0])]
            if pieces and pieces != exact[-1].needles:
                elided.append(reading.of(pieces))
    return [exact, elided]


def _as_diff_lines(quote: str) -> Iterator[_Reading]:
    """The quote with its leading `+` and `-` taken as markers: at the margin, then also when indented."""
    # Parts renumber their hunks, so a quoted header says no more than that lines were passed over.
    text = re.sub(r"(?m)^(?:@@ -\d.*|diff --git .*|index \w+\.\..*|(?:---|\+\+\+) \"?[ab/].*)$", "...", quote)
    text = text.replace(NO_NEWLINE, "")
    seen = {quote}
    for indent in ("", "[ \t]*"):
        bare = re.sub(rf"(?m)^{indent}(?:\+|-(?=[ \t]*(?:\.\.\.|…|$))|(-))", _unmarked, text)
        if bare not in seen and between_elisions(bare):
            seen.add(bare)
            views = (_OLD_MARKED, _BOTH_MARKED) if _REMOVED in bare else (_NEW,)
            yield _Reading([bare], views, starts_line=bool(re.match(r"\s*\+(?![ \t]*[.…])", text)))


def _unmarked(marker: re.Match[str]) -> str:
    return _REMOVED if marker[1] else ""


def _cut(line: str, column: int) -> str:
    if len(line) <= _LONGEST_LINE:
        return line
    at = next(islice(re.finditer(r"\S", line), column, None), None)
    start = max(0, at.start() - _LONGEST_LINE // 5) if at else 0
    end = start + _LONGEST_LINE
    return ("…" if start else "") + line[start:end] + ("…" if end < len(line) else "")

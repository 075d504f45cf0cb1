"""Finding a quote in the subject, and deciding whether it adds evidence to a claim.

Whitespace, diff markers, elisions and a wrapping fence are ignored; a changed token never is. To compare two
texts, both are squashed: a space is kept only where its loss would join two tokens into one. A match is then
a substring that neither starts nor ends inside a token. A seat's file and line only choose among the matches.

A response's quote adds no evidence if it only repeats the claim's quote or a piece of it, perhaps with
punctuation or the rest of its lines. In prose, another sentence counts as another line.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, chain, groupby, islice
from typing import Literal, NamedTuple

from demur.subjects.text.diff import NO_NEWLINE, FileChange, Line, parse_diff, unquote
from demur.subjects.text.queries import Place, Quote
from demur.subjects.text.subject import Subject

_UNSPACED = (range(0x0E00, 0x0F00), range(0x2E80, 0xA000), range(0xF900, 0xFB00))
"""Scripts that are written without spaces have no word boundaries to respect."""
_OPERATORS = "<= >= == != += -= *= /= %= &= |= ^= := => -> && || ++ -- << >> ** // ?? ::".split()  # noqa: SIM905
_IN_NUMBER = re.compile(r"(?<=\d)\.\d|(?<=\d\.)\d")
_NEGATED = re.compile(r"(?:!|(?:[(\[,=<>:*/]|return)-)\Z")
_ELISION = re.compile(
    r"^[ \t]*(?:#|//|/\*|\[)[ \t]*(?:\.{3}|…)[ \t]*(?:\*/|\])?[ \t]*$|\.{3,}|…", re.MULTILINE
)
_FENCE = re.compile(r"(`{3,}+|~{3,}+)[^\n`]*\n")
_LONG_NAME = re.compile(r"(?:[A-Z][a-z]+){3,}")
_NO_SPACES = dict.fromkeys(code for code in range(128) if chr(code).isspace())
JOINER = "\u200d"
"""Invisible, and ignored: the local seat puts it into chat-template tokens, and models copy it back."""


def squash(text: str) -> str:
    pieces, last = [], ""
    for word in text.replace(JOINER, "").split():
        pieces.append(_between(last + word[0]) + word)
        last = word[-1]
    return "".join(pieces)


def _gap(before: str, after: str) -> str:
    return _between(before[-1:] + after[:1])


@lru_cache(maxsize=4096)
def _between(pair: str) -> str:
    """A space, if these two characters would otherwise be of one token."""
    return " " if pair in _OPERATORS or (len(pair) == 2 and all(map(_is_letter, pair))) else ""


def _is_letter(character: str) -> bool:
    return (character.isalnum() or character == "_") and not any(
        ord(character) in script for script in _UNSPACED
    )


def unwrapped(quote: str) -> str:
    """Without the code fence or the backticks around it."""
    quote = quote.replace(JOINER, "")
    text = quote.strip()
    if (fence := _FENCE.match(text)) and text.endswith(fence[1]):
        return text[fence.end() : -len(fence[1])]
    return text.strip("`") if text.startswith("`") and text.endswith("`") else quote


def between_elisions(quote: str) -> list[str]:
    return [piece for piece in _ELISION.split(quote) if piece.replace(JOINER, "").strip()]


class Sieve:
    """Texts without any space, joined, so that one search tells which of thousands could hold a needle."""

    def __init__(self, texts: Iterable[str], ignored: str) -> None:
        self._ignored = ignored
        bare = [self._bare(text) for text in texts]
        self._starts = [0, *accumulate(len(text) + 1 for text in bare)]
        self._text = "\n".join(bare)

    def _bare(self, text: str) -> str:
        text = text.replace(JOINER, "").replace(self._ignored, "")
        return text.translate(_NO_SPACES) if text.isascii() else "".join(text.split())

    def holders(self, needle: str) -> Iterator[int]:
        """The numbers of the texts that may hold it. No other does."""
        bare, start = self._bare(needle), 0
        while (at := self._text.find(bare, start)) >= 0 and len(self._starts) > 1:
            number = bisect_right(self._starts, at) - 1
            yield number
            start = self._starts[number + 1]


class Haystack:
    """Lines, squashed into one string to search."""

    def __init__(self, lines: Sequence[str]) -> None:
        """Each line is already squashed."""
        self.starts: list[int] = []
        pieces, last, size = [], "", 0
        for line in lines:
            gap = _gap(last, line)
            self.starts.append(size + len(gap))
            pieces.append(gap + line)
            size += len(gap) + len(line)
            last = line or last
        self.text = "".join(pieces)

    def line_at(self, offset: int) -> int:
        return bisect_right(self.starts, offset) - 1

    def spans(self, needles: Sequence[str]) -> list[tuple[int, int]]:
        """Where the needles stand in order; of the stretches with one end, only the shortest."""
        if not all(needle and needle in self.text for needle in needles):
            return []
        spans = [(start, start + len(needles[0])) for start in self._offsets(needles[0])]
        for needle in needles[1:]:
            offsets = list(self._offsets(needle))
            latest = {bisect_left(offsets, end): start for start, end in spans}
            spans = [(start, offsets[at] + len(needle)) for at, start in latest.items() if at < len(offsets)]
        return spans

    def _offsets(self, needle: str) -> Iterator[int]:
        start = self.text.find(needle)
        # Only a long needle that repeats itself can use this up, by matching at every step within a token.
        tries = 100 * (len(self.text) + 10_000) // len(needle)
        while start >= 0 and tries:
            whole = self._opens(start, needle) and self._closes(start + len(needle))
            if whole:
                yield start
            tries -= 1
            start = self.text.find(needle, start + (len(needle) if whole else 1))

    def _opens(self, start: int, needle: str) -> bool:
        before = self.text[max(0, start - 7) : start]
        if self.starts[self.line_at(start)] == start or before.endswith(("\\n", "\\t")):
            return True
        if self._inside_token(start):
            # People call `setDefaultRetryLimit` by its tail, and three words are too many to be chance.
            return bool(_LONG_NAME.fullmatch(needle)) and before[-1].islower()
        # A lone name is only mentioned; an expression without its sign says the opposite. In prose,
        # `!` ends the sentence before.
        is_prose = re.search(r"[^\W\d]!\Z", before) and re.match(r"\w+[ ,]", needle)
        return needle.isidentifier() or bool(is_prose) or not _NEGATED.search(before)

    def _closes(self, end: int) -> bool:
        # A type's closing bracket and an emphasis mark stand next to their like without being operators.
        if self.text[end - 1 : end + 1] in (">>", "**") or self.starts[self.line_at(end)] == end:
            return True
        return not self._inside_token(end)

    def _inside_token(self, at: int) -> bool:
        return bool(_between(self.text[at - 1 : at + 1]) or _IN_NUMBER.match(self.text, at))


_TOKEN = re.compile(r"[\u2e80-\u9fff]|\w+|\S")
_WORD = re.compile(r"\w")
_SENTENCE_END = r"(?<=[\w)\"'][.!?])\s+(?=[^\Wa-z]|[\"'`*\[])|(?<=\u3002)"


def adds_evidence(quote: str, place: Place | None, own: Iterable[tuple[str, Place | None]]) -> bool:
    """True when the quote was found, is not trivial, and echoes none of the claim's own quotes."""
    pieces = _pieces(quote)
    solid = "".join("".join(pieces).split())
    if place is None or len(solid) < 4 or not _WORD.search(solid):
        return False
    return not any(_echoes(pieces, place, _pieces(text), where) for text, where in own)


def _pieces(quote: str) -> list[str]:
    return between_elisions(re.sub(r"(?m)^[ \t]*[-+]+", "", unwrapped(quote)))


def _spaced(tokens: Iterable[str]) -> str:
    return f" {' '.join(tokens)} "


def _echoes(pieces: list[str], place: Place, own_pieces: list[str], own_place: Place | None) -> bool:
    own = [_TOKEN.findall(piece) for piece in own_pieces]
    whole = _spaced(token for tokens in own for token in tokens)
    if all(_spaced(_TOKEN.findall(piece)) in whole for piece in pieces):
        return True
    same_lines = own_place is not None and _lies_within(place, own_place)
    units = re.split(_SENTENCE_END if same_lines else rf"\n|{_SENTENCE_END}", "\n".join(pieces))
    numbered = [(number, token) for number, unit in enumerate(units) for token in _TOKEN.findall(unit)]
    tokens = [token for _, token in numbered]
    repeated = {at for part in own for at in _repeated(tokens, part, at_edges=same_lines)}
    touched = {numbered[at][0] for at in repeated}
    added = {unit for at, (unit, token) in enumerate(numbered) if at not in repeated and _WORD.match(token)}
    # A quote can run several lines together; its place then shows that it reaches further.
    reaches_further = len(units) == 1 and own_place is not None and _height(place) > _height(own_place)
    return added <= touched and not (added and reaches_further)


def _height(place: Place) -> int:
    return sum(bool(_WORD.search(line)) for line in place.excerpt.split("\n"))


def _lies_within(place: Place, other: Place) -> bool:
    if (place.file, place.side) != (other.file, other.side) or place.line is None or other.line is None:
        return False
    return other.line <= place.line and (place.end_line or place.line) <= (other.end_line or other.line)


def _repeated(tokens: list[str], own: list[str], *, at_edges: bool) -> range:
    """Which tokens repeat `own`: all of it, or with `at_edges` its end or its start."""
    text = _spaced(tokens)
    if (at := text.find(_spaced(own))) >= 0:
        first = text.count(" ", 0, at)
        return range(first, first + len(own))
    for size in range(min(len(tokens), len(own)) if at_edges else 0, 0, -1):
        if tokens[:size] == own[-size:] and _WORD.search("".join(own[-size:])):
            return range(size)
        if tokens[-size:] == own[:size] and _WORD.search("".join(own[:size])):
            return range(len(tokens) - size, len(tokens))
    return range(0)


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
        return [
            *map(_changed_file, changes),
            *(_whole_file(document.path, document.text) for document in documents),
        ]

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
        for markers, needle in {
            (view.markers, reading.longest) for reading in chain(*rounds) for view in reading.views
        }:
            if markers not in self._sieves:
                texts = (
                    "".join([line.text for line in file.lines if line.marker in markers])
                    for file in self._files
                )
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

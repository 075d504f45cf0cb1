"""The subject's diff or documents, with notes under the lines that they are about. No note is ever lost.

A lexer may colour text, but if it would change any, the text goes uncoloured.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from html import escape
from posixpath import basename, splitext
from typing import NamedTuple

from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class, find_lexer_class_for_filename, get_all_lexers
from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String

from demur.reports.html.markup import details, escaped, name
from demur.reports.text import plain
from demur.subjects.text.diff import NO_NEWLINE, FileChange, Hunk, parse_diff
from demur.subjects.text.queries import Place
from demur.subjects.text.subject import Document, Subject
from demur.text import counted

LONGEST_LINE = 500
"""Some lexers take quadratic time on a long line, so such a line goes uncoloured."""

_CLASSES = (
    (Comment, "c"),
    (String, "s"),
    (Number, "n"),
    (Keyword, "k"),
    (Operator.Word, "k"),
    (Name.Tag, "k"),
    (Name.Function, "f"),
    (Name.Class, "f"),
    (Name.Decorator, "f"),
    (Name.Builtin, "n"),
    (Name.Attribute, "n"),
    (Generic.Heading, "f"),
    (Generic.Subheading, "f"),
)


Paint = Callable[[str, Sequence[str]], list[str]]


def uncoloured(_path: str, lines: Sequence[str]) -> list[str]:
    return [escape(plain(line)) for line in lines]


def highlighted(path: str, lines: Sequence[str]) -> list[str]:
    """The HTML of each line."""
    texts = [plain(line) for line in lines]
    suffix = splitext(path)[1]
    lexer = _lexer(f"file{suffix}" if suffix else basename(path))
    if lexer is None:
        return [escape(text) for text in texts]
    source = "".join(f"{text if len(text) <= LONGEST_LINE else ''}\n" for text in texts)
    tokens = list(lexer.get_tokens(source))
    if "".join(text for _, text in tokens) != source:
        return [escape(text) for text in texts]
    html = "".join(_coloured(_class_of(kind), escape(text)) for kind, text in tokens)
    return [row or escape(text) for row, text in zip(html.split("\n"), texts, strict=False)]


def _coloured(kind: str, html: str) -> str:
    if not kind:
        return html
    return "\n".join(piece and f'<i class="{kind}">{piece}</i>' for piece in html.split("\n"))


@cache
def _class_of(kind: tuple[str, ...]) -> str:
    return next((short for family, short in _CLASSES if kind[: len(family)] == family), "")


@cache
def _lexer(file: str) -> Lexer | None:
    # Asking by file name compiles every lexer's patterns, so it is kept for when the suffix leaves doubt.
    pattern = f"*{splitext(file)[1]}"
    names = [name for name, _, patterns, _ in get_all_lexers(plugins=False) if pattern in patterns]
    found = find_lexer_class(names[0]) if len(names) == 1 else find_lexer_class_for_filename(file)
    return found(stripnl=False) if found else None


OPEN_LINES = 400
"""In a subject longer than this, a file with no note starts folded."""
COLOURED_LINES = 1000
"""Colouring takes most of a page's time. After this many lines, only a file with a note is coloured."""
SHORT_QUOTE_LINES, SHORT_QUOTE_CHARACTERS = 6, 400
"""A quote within both limits fits on a phone's screen together with the start of its note."""
_KINDS = {"+": " added", "-": " removed", " ": ""}


class Note(NamedTuple):
    """A finding to show at its place."""

    id: str
    place: Place | None
    is_open: bool
    without_code: str
    """Its HTML for directly under the lines that it quotes."""
    with_code: str

    def draw_alone(self) -> str:
        return f'<div class="anchor" id="{name(self.id)}">{self.with_code}</div>'

    def draw_under(self, lines: str) -> str:
        """The lines are inside the link's target, so that following the link shows them too."""
        return f'<div class="anchor" id="{name(self.id)}">{lines}{self.without_code}</div>'


class _Row(NamedTuple):
    """A line with no number on either side is a hunk's header, or a remark of git's."""

    html: str
    text: str = ""
    marker: str = " "
    old: int | None = None
    new: int | None = None


class _File(NamedTuple):
    path: str
    old_path: str
    about: str
    rows: list[_Row]
    kind: str


def annotated(subject: Subject | None, notes: Sequence[Note] = ()) -> tuple[str, list[Note]]:
    """The files, and the notes that belong in none of them."""
    if subject is None:
        return "", list(notes)
    changes = parse_diff(subject.diff) if subject.diff else []
    noted = {note.place.file for note in notes if note.place}
    files, lines = [], 0
    shown: list[FileChange | Document] = [*changes, *subject.documents]
    for file in shown:
        paint = highlighted if lines < COLOURED_LINES or file.path in noted else uncoloured
        files.append(_document(file, paint) if isinstance(file, Document) else _changed(file, paint))
        lines += len(files[-1].rows)
    short = lines <= OPEN_LINES
    spots = _spots(files)
    placed: list[list[tuple[int, int, Note]]] = [[] for _ in files]
    left = []
    for note in notes:
        if found := _find(note.place, files, spots):
            placed[found[0]].append((found[1], found[2], note))
        else:
            left.append(note)
    return "\n".join(_drawn(file, own, short) for file, own in zip(files, placed, strict=True)), left


_Spots = dict[tuple[str, str, int | None], list[tuple[int, int]]]


def _spots(files: Sequence[_File]) -> _Spots:
    """By path, side and line: each file and row that shows it. Two commits may touch one file."""
    spots: _Spots = defaultdict(list)
    for number, file in enumerate(files):
        for path in {file.path, file.old_path}:
            spots[path, "header", None].append((number, -1))
            for at, row in enumerate(file.rows):
                for side, line in (("old", row.old), ("new", row.new)):
                    if line is not None:
                        spots[path, side, line].append((number, at))
    return spots


def _find(place: Place | None, files: Sequence[_File], spots: _Spots) -> tuple[int, int, int] | None:
    """The file, and the first and last row of the quote. Row -1 is the file's header."""
    if place is None or place.within != "subject":
        return None
    starts = spots.get((place.file, "header" if place.line is None else place.side, place.line))
    if not starts:
        return None
    opening = place.excerpt.split("\n")[0]
    alike = (spot for spot in starts if spot[1] >= 0 and opening in files[spot[0]].rows[spot[1]].text)
    number, first = next(alike, starts[0])
    ends = spots.get((place.file, place.side, place.end_line), [])
    return number, first, next((at for file, at in ends if file == number and at >= first), first)


def _drawn(file: _File, notes: Sequence[tuple[int, int, Note]], short: bool) -> str:
    under, quoted = defaultdict(list), set()
    for first, last, note in notes:
        under[last].append((first, note))
        other = "+" if note.place and note.place.side == "old" else "-"
        quoted |= {at for at in range(max(first, 0), last + 1) if file.rows[at].marker != other}
    html = [note.draw_alone() for _, note in under.get(-1, ())]
    previous = -1
    for at, row in enumerate(file.rows):
        html.append(_row(row, at in quoted))
        for first, note in under.get(at, ()):
            # A note repeats its quote when another note, or the quote's length, parts it from its first line.
            if first > previous and _is_short_quote(note, file.rows[first : at + 1]):
                lines = first - at - 1
                html[lines:] = [note.draw_under("\n".join(html[lines:]))]
            else:
                html.append(note.draw_alone())
            previous = at
    still_open = sum(note.is_open for _, _, note in notes)
    count = f'<span class="count">{still_open} open</span>' if still_open else ""
    summary = f"<code>{name(file.path)}</code> {file.about} {count}"
    opened = short or bool(notes)
    return details(summary, "\n".join(html), opened=opened, kind=f"file {file.kind}", file=file.path)


def _is_short_quote(note: Note, rows: Sequence[_Row]) -> bool:
    """Whether the rows are few and hold the note's quote. An earlier finding's lines may have changed."""
    opening = note.place.excerpt.split("\n")[0] if note.place else ""
    characters = sum(len(row.text) for row in rows)
    return opening in rows[0].text and len(rows) <= SHORT_QUOTE_LINES and characters <= SHORT_QUOTE_CHARACTERS


def _row(row: _Row, quoted: bool) -> str:
    if row.old is None and row.new is None:
        return f'<div class="hunk">{row.html}</div>'
    kind = _KINDS[row.marker] + " quoted" * quoted
    numbers = f'data-old="{row.old or ""}" data-new="{row.new or ""}"'
    return f'<div class="line{kind}" {numbers}><code>{row.html}</code></div>'


def _changed(change: FileChange, paint: Paint) -> _File:
    status = change.status + (f" from {name(change.old_path)}" if change.old_path != change.path else "")
    about = f'<span class="quiet">{status}</span>'
    if change.hunks:
        about += f' <span class="good">+{change.added}</span> <span class="bad">-{change.removed}</span>'
    told = ("old mode", "new mode") if change.hunks else ("",)
    rows = [_Row(escaped(line)) for line in change.header.split("\n") if line and line.startswith(told)]
    rows += [row for hunk in change.hunks for row in _hunk(change.path, hunk, paint)]
    return _File(change.path, change.old_path, about, rows, "diff")


def _hunk(path: str, hunk: Hunk, paint: Paint) -> Iterator[_Row]:
    """Each side is coloured as a text of its own, so that a removed quote mark cannot tint added lines."""
    yield _Row(escaped(hunk.header))
    new = iter(paint(path, [line.text for line in hunk.lines if line.marker != "-"]))
    before = [line for line in hunk.lines if line.marker != "+"]
    removes = any(line.marker == "-" for line in before)
    coloured = paint(path, [line.text for line in before]) if removes else []
    old = (html for line, html in zip(before, coloured, strict=False) if line.marker == "-")
    for line in hunk.lines:
        added, removed = line.marker == "+", line.marker == "-"
        html = next(old if removed else new)
        yield _Row(html, line.text, line.marker, None if added else line.old, None if removed else line.new)
        if line.no_newline:
            yield _Row(NO_NEWLINE)


def _document(document: Document, paint: Paint) -> _File:
    lines = document.text.removesuffix("\n").split("\n")
    coloured = zip(paint(document.path, lines), lines, strict=True)
    rows = [_Row(html, text, new=number) for number, (html, text) in enumerate(coloured, 1)]
    about = f'<span class="quiet">{counted(len(lines), "line")}</span>'
    return _File(document.path, document.path, about, rows, "document")

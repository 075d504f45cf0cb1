"""Dividing a subject into parts that the smallest seat can read, and a large file into pieces.

No part is longer than the room for it, and files keep their order. Every changed line is in exactly one
piece, or is named in a Skipped. The number of parts is set with three lines of context; enclosing functions
then take what room is left.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from demur.subjects.text.diff import FileChange, Hunk, Line, parse_diff
from demur.subjects.text.names import is_code, preamble_length
from demur.subjects.text.queries import Place
from demur.subjects.text.subject import Document, Skipped, Subject

NARROW = 3
WIDE = 50
_LONGEST_HEADING = 80
_TITLE = re.compile(r"=== .* \(lines (?P<first>\d+)-\d+ of (?P<total>\d+)\) ===")
_BREAKS = ("\n#", "\n\n", "\n", ". ", " ")


class Stretch(NamedTuple):
    """Lines that a piece shows."""

    side: Literal["new", "old"]
    numbers: range


class Piece(NamedTuple):
    path: str
    text: str
    stretches: tuple[Stretch, ...]
    wider: "Piece | None" = None
    """The same changes with more context, for a part that has room to spare."""


def pieces_of_change(change: FileChange, room: int) -> tuple[list[Piece], list[Skipped]]:
    trimmed = trim_context(change, NARROW)
    narrow = _piece(change, trimmed)
    if len(narrow.text) <= room:
        whole = sum(len(hunk.lines) for hunk in trimmed) == sum(len(hunk.lines) for hunk in change.hunks)
        return [narrow._replace(wider=narrow if whole else _piece(change, wide_hunks(change)))], []
    space = room - len(change.header)
    hunks: list[Hunk] = []
    too_long: list[Line] = []
    for hunk in trimmed:
        hunks += [hunk] if len(hunk.text) <= space else _slices(hunk, space, too_long)
    if not hunks or any(len(hunk.text) > space for hunk in hunks):
        return [], [_no_room(change.path, room)]
    groups = fill([len(hunk.text) for hunk in hunks], space)
    pieces = [_piece(change, hunks[group]) for group in groups]
    return pieces, [_left_out(change.path, too_long, room)] if too_long else []


def pieces_of_document(document: Document, room: int) -> tuple[list[Piece], list[Skipped]]:
    text = document.text.removesuffix("\n") + "\n"
    return _pieces_of_text(document.path, text, 1, text.count("\n"), room)


def _pieces_of_text(
    path: str, text: str, first: int, total: int, room: int
) -> tuple[list[Piece], list[Skipped]]:
    """The pieces of a text that starts at line `first` of a document with `total` lines."""
    space = room - len(_title(path, total, total, total)) - 1
    if space < 1:
        return [], [_no_room(path, room)]
    pieces, start = [], 0
    while start < len(text):
        end = _break(text, start, start + space)
        body = text[start:end].removesuffix("\n")
        last = first + body.count("\n")
        shown = f"{_title(path, first, last, total)}{body}\n"
        pieces.append(Piece(path, shown, (Stretch("new", range(first, last + 1)),)))
        first += text.count("\n", start, end)
        start = end
    return pieces, []


def fill(sizes: Sequence[int], room: int) -> Iterator[slice]:
    """The fewest runs of these sizes, in order, that each fit the room."""
    start = used = 0
    for at, size in enumerate(sizes):
        if at > start and used + size > room:
            yield slice(start, at)
            start, used = at, 0
        used += size
    if sizes:
        yield slice(start, len(sizes))


def _title(path: str, first: int, last: int, total: int) -> str:
    return f"=== {' '.join(path.splitlines())} (lines {first}-{last} of {total}) ===\n"


def _break(text: str, start: int, limit: int) -> int:
    """The best place to stop: the largest kind of break that leaves the piece at least a third full."""
    if limit >= len(text):
        return len(text)
    for mark in _BREAKS:
        earliest = start if mark == "\n" else start + (limit - start) // 3
        if (at := text.rfind(mark, earliest, limit)) >= 0:
            return at + len(mark.removesuffix("#"))
    return limit


def _piece(change: FileChange, hunks: Sequence[Hunk]) -> Piece:
    stretches = [
        stretch for hunk in hunks for stretch in (Stretch("old", hunk.old), Stretch("new", hunk.new))
    ]
    return Piece(change.path, change.header + "".join(hunk.text for hunk in hunks), tuple(stretches))


def trim_context(change: FileChange, context: int) -> list[Hunk]:
    """The hunks with at most this much context around each change."""
    hunks = []
    for hunk in change.hunks:
        markers, heading, done = "".join([line.marker for line in hunk.lines]), hunk.heading, 0
        # Changes whose context would meet are one run.
        for run in re.finditer(rf"[-+]++(?: {{1,{2 * context}}}+[-+]++)*+", markers):
            start = max(0, run.start() - context)
            heading, done = _heading_after(hunk.lines[done:start], heading), start
            hunks.append(Hunk(hunk.lines[start : run.end() + context], heading))
    return hunks


def wide_hunks(change: FileChange) -> list[Hunk]:
    """The hunks with their functions, but without a licence or imports that are not next to a change."""
    hunks = []
    for hunk in trim_context(change, WIDE):
        unchanged = next(at for at, line in enumerate(hunk.lines) if line.marker != " ")
        lead = [line.text for line in hunk.lines[:unchanged]]
        padding = preamble_length(lead) if hunk.lines[0].new == 1 and is_code(change.path) else 0
        hunks.append(hunk._replace(lines=hunk.lines[max(0, min(padding, unchanged - NARROW)) :]))
    return hunks


def _heading_after(lines: Sequence[Line], earlier: str) -> str:
    """As in git: the last line that starts at the margin with a name."""
    for line in reversed(lines):
        if line.marker != "-" and re.match(r"[A-Za-z_$]", line.text):
            whole = len(line.text) <= _LONGEST_HEADING
            return (line.text if whole else line.text[:_LONGEST_HEADING].rsplit(" ", 1)[0]).rstrip()
    return earlier


def _slices(hunk: Hunk, space: int, too_long: list[Line]) -> Iterator[Hunk]:
    """An oversize hunk as smaller ones. Changed lines that cannot fit are added to `too_long`."""
    most = max(hunk.lines[-1].old, hunk.lines[-1].new, len(hunk.lines))
    body = space - len(f"@@ -{most},{most} +{most},{most} @@\n")
    lines = []
    for line in hunk.lines:
        fits = len(line.rendered) <= body
        lines.append(line if fits else line._replace(text=f"[line left out: {len(line.text)} characters]"))
        if not fits and line.marker != " ":
            too_long.append(line)
    heading = hunk.heading
    for group in fill([len(line.rendered) for line in lines], body):
        run = tuple(lines[group])
        if any(line.marker != " " for line in run):
            headed = Hunk(run, heading)
            yield headed if len(headed.text) <= space else Hunk(run)
        heading = _heading_after(run, heading)


def _no_room(path: str, room: int) -> Skipped:
    return Skipped(file=path, reason=f"none of it fits the {room} characters that a seat has room for")


def _left_out(path: str, lines: list[Line], room: int) -> Skipped:
    names = [f"line {line.new}" if line.marker == "+" else f"removed line {line.old}" for line in lines]
    listed = ", ".join(names[:20]) + (f" and {len(names) - 20} more" if len(names) > 20 else "")
    return Skipped(file=path, reason=f"{listed}: too long for the {room} characters that a seat has room for")


CHARS_PER_TOKEN = 3
"""Low for prose and about right for dense code, so estimates err on the safe side."""


class Part(NamedTuple):
    number: int
    pieces: tuple[Piece, ...]

    @property
    def text(self) -> str:
        return "".join(piece.text for piece in self.pieces)

    @property
    def files(self) -> list[str]:
        return list(dict.fromkeys(piece.path for piece in self.pieces))

    def holds(self, place: Place) -> bool:
        """Whether this part shows the place's first line, or its file when it has no line."""
        return any(
            place.line is None
            or any(side == place.side and place.line in numbers for side, numbers in piece.stretches)
            for piece in self.pieces
            if piece.path == place.file
        )


class Division(NamedTuple):
    parts: list[Part]
    skipped: list[Skipped]
    """What did not fit, beyond what the subject already lists as skipped."""


def estimate_tokens(text: str) -> int:
    return -(-len(text) // CHARS_PER_TOKEN)


def split(subject: Subject, room: int) -> Division:
    """Parts of at most `room` characters: by file, then by hunk, then by line."""
    files = list(_pieces_of_diff(subject.diff, room))
    files += [pieces_of_document(document, room) for document in subject.documents]
    pieces = [piece for some, _ in files for piece in some]
    groups = fill([len(piece.text) for piece in pieces], room)
    parts = [Part(number, _widened(pieces[group], room)) for number, group in enumerate(groups, 1)]
    return Division(parts, [skip for _, skipped in files for skip in skipped])


def split_part(part: Part, room: int) -> list[Part]:
    """The same lines in parts of at most `room` characters. Empty if some line would not fit."""
    pieces: list[Piece] = []
    for piece in part.pieces:
        title, _, body = piece.text.partition("\n")
        if lines := _TITLE.fullmatch(title):
            divided = [_pieces_of_text(piece.path, body, int(lines["first"]), int(lines["total"]), room)]
        else:
            divided = [pieces_of_change(change, room) for change in parse_diff(piece.text)]
        if not divided or any(skipped for _, skipped in divided):
            return []
        pieces += [smaller for some, _ in divided for smaller in some]
    groups = fill([len(piece.text) for piece in pieces], room)
    return [Part(part.number, tuple(pieces[group])) for group in groups]


@lru_cache(maxsize=1)
def _pieces_of_diff(diff: str, room: int) -> tuple[tuple[list[Piece], list[Skipped]], ...]:
    """A case is planned twice: to refuse it before it opens, and then to run it."""
    return tuple(pieces_of_change(change, room) for change in parse_diff(diff))


def _widened(pieces: list[Piece], room: int) -> tuple[Piece, ...]:
    """The cheapest first, so that as many files as possible show their functions."""
    spare = room - sum(len(piece.text) for piece in pieces)
    costs = [len((piece.wider or piece).text) - len(piece.text) for piece in pieces]
    for cost, at in sorted((cost, at) for at, cost in enumerate(costs)):
        if cost <= spare:
            spare -= cost
            pieces[at] = pieces[at].wider or pieces[at]
    return tuple(pieces)


def outline(subject: Subject, room: int) -> str:
    """One line for each file of the whole subject, in at most `room` characters."""
    entries = [(_summary(change), _headings(change)) for change in parse_diff(subject.diff)]
    entries += [
        (f"{document.path} ({len(document.text.splitlines())} lines)", "") for document in subject.documents
    ]
    entries += [
        (f"{skip.file} (skipped: {skip.reason})", "") for skip in subject.skipped if not skip.is_excluded
    ]
    lines = [" ".join(summary.splitlines()) for summary, _ in entries]
    spare = room - len("\n".join(lines))
    if spare < 0:
        return _shortened(lines, room)
    for at, (_, headings) in enumerate(entries):
        if len(headings) <= spare:
            lines[at] += headings
            spare -= len(headings)
    return "\n".join(lines)


def _summary(change: FileChange) -> str:
    origin = f" from {change.old_path}" if change.status in ("renamed", "copied") else ""
    return f"{change.path} ({change.status}{origin}, +{change.added} -{change.removed})"


def _headings(change: FileChange) -> str:
    return "".join(dict.fromkeys(f"\n  @@ {hunk.heading}" for hunk in change.hunks if hunk.heading))


def _shortened(lines: list[str], room: int) -> str:
    ending = "and {} more files, not listed"
    spare = room - len(ending.format(len(lines)))
    kept = []
    for line in lines:
        spare -= len(line) + 1
        if spare < 0:
            break
        kept.append(line)
    return "\n".join([*kept, ending.format(len(lines) - len(kept))])[: max(room, 0)]

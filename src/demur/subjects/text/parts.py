"""A subject, divided so that the smallest seat can read each part.

No part is longer than the room, files keep their order, and nothing is cut off silently. The number of
parts is set with three lines of context; enclosing functions then take what room is left.
"""

from functools import lru_cache
from typing import NamedTuple

from demur.subjects.text.diff import FileChange, parse_diff
from demur.subjects.text.pieces import Piece, fill, pieces_of_change, pieces_of_document
from demur.subjects.text.queries import Place
from demur.subjects.text.subject import Skipped, Subject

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
    entries += [(f"{each.path} ({len(each.text.splitlines())} lines)", "") for each in subject.documents]
    entries += [(f"{skip.file} (skipped: {skip.reason})", "") for skip in subject.skipped]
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

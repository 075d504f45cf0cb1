"""Where in a pull request's diff a comment can go."""

from collections.abc import Sequence

from demur.forges.forge import Anchor, Line
from demur.subjects.text.diff import FileChange
from demur.subjects.text.queries import Place


def anchor_on_lines(place: Place | None, changes: Sequence[FileChange]) -> Anchor | None:
    """The anchor for these lines. None unless the first and the last are in one hunk."""
    if place is None or place.line is None:
        return None
    first, last = place.line, place.end_line or place.line
    for change in _changes_of(place, changes):
        for hunk in change.hunks:
            lines: dict[int | None, Line] = {}
            for line in hunk.lines:
                if line.marker == " ":
                    # An unchanged line is addressed on the new side, even in a quote of the old one.
                    lines[line.old if place.side == "old" else line.new] = Line(line.new, "new", line.old)
                elif line.marker == "-" and place.side == "old":
                    lines[line.old] = Line(line.old, "old")
                elif line.marker == "+" and place.side == "new":
                    lines[line.new] = Line(line.new, "new")
            if first in lines and last in lines:
                return Anchor(change.path, change.old_path, lines[first], lines[last])
    return None


def anchor_on_file(place: Place | None, changes: Sequence[FileChange]) -> Anchor | None:
    """The anchor for the place's file, or if that is unchanged, for the first changed file."""
    candidates = [*(_changes_of(place, changes) if place else ()), *changes]
    return Anchor(candidates[0].path, candidates[0].old_path) if candidates else None


def _changes_of(place: Place, changes: Sequence[FileChange]) -> list[FileChange]:
    matching = [change for change in changes if change.path == place.file]
    if not matching and place.side == "old":
        matching = [change for change in changes if change.old_path == place.file]
    return matching
